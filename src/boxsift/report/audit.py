"""An audit as a section of a page: what was found, the first few of each kind, and what ran."""

import base64
from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl

from boxsift.analyses.auditing.findings import KINDS, AnyFinding, WrongBox, images_of
from boxsift.analyses.auditing.results import NOUNS, Audit
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.errors import BoxsiftError
from boxsift.report.evidence import Region, jpeg, pictured, title, zoom_region
from boxsift.report.frame import Section, page, section

_EXAMPLES, _RULES, _PROBLEMS = 6, 12, 20  # the most of each kind that are shown
_SIDE, _SIDE_IN_PAIRS = 400, 280
_MOST_PIXELS = 64_000_000  # a larger image takes seconds to decode


@dataclass(frozen=True)
class _Picture:
    image: str
    split: str | None
    jpeg: str  # in base64
    region: Region


@dataclass(frozen=True)
class _Example:
    finding: AnyFinding
    title: str
    pictures: list[_Picture]


def audit_page(result: Audit, dataset: Dataset) -> str:
    facts = f"{counted(result.images, 'image')} · {counted(len(result.findings), 'finding')}"
    sections = [audit_section(result, dataset, alone=True)]
    return page("audit", dataset.root.absolute().name, facts, dataset.root, sections)


def audit_section(result: Audit, dataset: Dataset, *, alone: bool = False) -> Section:
    """Rejected findings are only counted. `alone` adds the advice and the files' problems."""
    kinds = {kind: _kind(result, kind, dataset) for kind in KINDS}
    return section(
        "audit",
        "Audit",
        dataset.root,
        result=result,
        kinds=kinds,
        rejected=list(result.states).count("rejected"),
        advice=result.advice() if alone else [],
        problems=result.problems if alone else (),
        most_problems=_PROBLEMS,
    )


def _kind(result: Audit, kind: str, dataset: Dataset) -> dict[str, Any]:
    findings = result.standing(kind)
    rules = Counter(finding.rule for finding in findings).most_common(_RULES)
    # The first of each rule, then the second of each, so that one rule does not fill the page.
    turns = [[each for each in findings if each.rule == rule][:_EXAMPLES] for rule, _ in rules]
    chosen = [own[turn] for turn in range(_EXAMPLES) for own in turns if turn < len(own)]
    return {
        "noun": NOUNS[kind],
        "checked": bool(findings) or result.was_checked(kind),
        "count": len(findings),
        "images": len({image for finding in findings for image in images_of(finding)}),
        "rules": rules,
        "examples": [
            _Example(finding, title(finding), _pictures(finding, dataset))
            for finding in chosen[:_EXAMPLES]
        ],
    }


def _pictures(finding: AnyFinding, dataset: Dataset) -> list[_Picture]:
    names, pictures = pictured(finding, 2), []
    for name in names:
        row = dataset.images.filter(pl.col("image") == name).row(0, named=True)
        width, height = size = row["width"] or 0, row["height"] or 0
        if width * height > _MOST_PIXELS:
            continue
        region = zoom_region(finding, size) if isinstance(finding, WrongBox) else None
        side = _SIDE if len(names) == 1 else _SIDE_IN_PAIRS
        try:
            encoded = base64.b64encode(jpeg(dataset.root / name, size, side, region, quality=65))
        except BoxsiftError:
            continue
        pictures.append(
            _Picture(name, row["split"], encoded.decode(), region or (0, 0, width, height))
        )
    return pictures
