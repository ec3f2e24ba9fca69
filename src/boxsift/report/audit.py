"""An audit as a section of a page: what was found, the first few of each kind, and what ran."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from boxsift.analyses.auditing.findings import KINDS, AnyFinding, WrongBox, images_of
from boxsift.analyses.auditing.results import NOUNS, Audit
from boxsift.dataset.model import Dataset
from boxsift.report.evidence import pictured, title, zoom_region
from boxsift.report.frame import Section, page, section
from boxsift.report.pictures import Picture, in_threads, in_turn, picture
from boxsift.wording import counted

_EXAMPLES, _RULES = 6, 12  # the most of each kind that are shown
_SIDE, _SIDE_IN_PAIRS = 400, 280


@dataclass(frozen=True)
class _Example:
    finding: AnyFinding
    title: str
    pictures: list[tuple[Picture, str | None]]  # each with its split


@dataclass(frozen=True)
class _Kind:
    noun: str
    was_checked: bool
    count: int
    images: int
    rules: list[tuple[str, int]]
    examples: list[_Example]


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
    )


def _kind(result: Audit, kind: str, dataset: Dataset) -> _Kind:
    findings = result.standing(kind)
    rules = Counter(finding.rule for finding in findings).most_common(_RULES)
    # The first of each rule, then the second of each, so that one rule does not fill the page.
    by_rule = [[each for each in findings if each.rule == rule][:_EXAMPLES] for rule, _ in rules]
    chosen = in_turn(by_rule)[:_EXAMPLES]
    return _Kind(
        NOUNS[kind],
        bool(findings) or result.was_checked(kind),
        len(findings),
        len({image for finding in findings for image in images_of(finding)}),
        rules,
        in_threads(lambda finding: _example(finding, dataset), chosen),
    )


def _example(finding: AnyFinding, dataset: Dataset) -> _Example:
    names, pictures = pictured(finding, 2), []
    side = _SIDE if len(names) == 1 else _SIDE_IN_PAIRS
    images = dataset.images["image", "split", "width", "height"]
    for name in names:
        # An earlier audit in the same folder may have seen images that this one leaves out.
        for _, split, width, height in images.filter(pl.col("image") == name).rows():
            size = width, height
            region = zoom_region(finding, size) if isinstance(finding, WrongBox) else None
            if shown := picture(dataset.root, name, size, side, region):
                pictures.append((shown, split))
    return _Example(finding, title(finding), pictures)
