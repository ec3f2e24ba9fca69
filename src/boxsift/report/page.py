"""The study's report: one HTML file that needs no network and no script."""

import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from boxsift.analyses.confirming.results import Confirmations
from boxsift.analyses.domains.results import Finding, Relevance
from boxsift.analyses.stats import Stats
from boxsift.dataset.model import Dataset
from boxsift.report import effects, gallery
from boxsift.report.advice import advise, confirmation_of, headline
from boxsift.report.confirm import confirm_section
from boxsift.report.distributions import distributions
from boxsift.report.frame import Section, page, section
from boxsift.sampling.balancing import TOLERANCE
from boxsift.wording import counted

_PACKAGES = ("boxsift", "torch", "timm", "numpy", "scipy", "polars", "pillow")


def study_page(
    dataset: Dataset, stats: Stats, relevance: Relevance | None, *, title: str,
    skipped: Mapping[str, str], advice: Sequence[tuple[str, str]] = (),
    before: Sequence[Section] = (), after: Sequence[Section] = (),
    confirmations: Confirmations | None = None,
) -> str:  # fmt: skip
    """The whole page. The same arguments give the same text.

    `stats` is `count(dataset)`. `advice` and `skipped` are by step. The sections of other steps
    stand `before` and `after` those of `relevance`. `confirmations` are those of every step.
    """
    root = dataset.root
    shown = effects.foremost(relevance.results, effects.MOST_ROWS) if relevance else []
    known = set(stats.problems)
    # Images that the test left out come first, since they bear on its answer.
    left_out = [each for each in (relevance.problems if relevance else ()) if each not in known]
    problems = list(dict.fromkeys([*left_out, *stats.problems]))
    charts = distributions(dataset, stats)
    sections = [
        *([confirm_section(confirmations, root)] if confirmations else []),
        *before,
        *(_relevance_sections(relevance, shown, stats, root) if relevance else []),
        *after,
        _examples_section(dataset, relevance),
        section("dataset", "Dataset", root, stats=stats, charts=charts, problems=problems),
        section(
            "method", "Method", root, relevance=relevance, shown=shown, tolerance=TOLERANCE,
            versions=_versions(),
        ),
    ]  # fmt: skip
    by_step = {"relevance" if each.id == "findings" else each.id: each for each in sections}
    first = section(
        "advice", "What to do", root, actions=[(text, by_step[step]) for step, text in advice],
        skipped=skipped, problems=len(problems), left_out=len(left_out),
    )  # fmt: skip
    counts = stats.images, stats.boxes, len(stats.classes), len(stats.attributes)
    facts = " · ".join(map(counted, counts, ("image", "box", "class", "attribute")))
    return page("study", title, facts, root, [first, *sections])


def _relevance_sections(
    relevance: Relevance, shown: list[Finding], stats: Stats, root: Path
) -> list[Section]:
    settings = relevance.settings
    shared: dict[str, Any] = {
        "trainer": settings.trainer if shown else None,
        "relevance": relevance,
        "settings": settings,
        "shown": shown,
        "confirmation_of": partial(confirmation_of, relevance),
        "shade": partial(effects.shade, margin=settings.margin),
    }
    trainable = stats.images - stats.splits.get("test", 0) or stats.images
    advice = advise(relevance, relevance.images or trainable)
    sections = [
        section(
            "findings", "Conditions", root, headline=headline(relevance), advice=advice, **shared
        )
    ]
    if shown:
        measured = [finding.measurement for finding in shown if finding.measurement]
        plotted = [e for m in measured for e in (m.own, m.rest, m.balanced_only) if e]
        values: dict[str, Any] = {
            "axis": effects.axis_for(plotted, settings.margin),
            "tested": sum(finding.own is not None for finding in relevance.results),
            "by_attribute": effects.by_attribute,
            "class_grid": effects.class_grid(shown, stats.classes),
            "tolerance": TOLERANCE,
        }
        sections.append(section("effects", "Effects", root, **values, **shared))
    if grids := effects.cross_grids(shown):
        sections.append(section("cross", "Cross-table", root, grids=grids, **shared))
    return sections


def _examples_section(dataset: Dataset, relevance: Relevance | None) -> Section:
    findings = relevance.results if relevance else []
    # Measured conditions have their own section.
    tested = [each for each in findings if each.own and each.attribute in dataset.attributes]
    pictured = effects.foremost(tested, gallery.MOST_IMAGES)
    strips = gallery.gallery(dataset, pictured, relevance.settings.seed if relevance else 0)
    return section(
        "examples", "Examples", dataset.root, strips=strips, tested=len(tested),
        confirmation_of=partial(confirmation_of, relevance),
    )  # fmt: skip


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions | {"Python": platform.python_version()}
