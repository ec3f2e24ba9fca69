"""The study's report: one HTML file that needs no network and no script."""

import platform
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from typing import Any

from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.stats import Stats
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.report import effects, gallery
from boxsift.report.advice import advise, headline
from boxsift.report.distributions import distributions
from boxsift.report.frame import Section, page, section

_PACKAGES = ("boxsift", "torch", "timm", "numpy", "scipy", "polars", "pillow")


def study_page(
    dataset: Dataset, stats: Stats, relevance: Relevance | None, *, title: str,
    skipped: Mapping[str, str], advice: Sequence[tuple[str, str]] = (),
    before: Sequence[Section] = (), after: Sequence[Section] = (),
) -> str:  # fmt: skip
    """The whole page. The same arguments give the same text.

    `stats` is `count(dataset)`. `advice` and `skipped` are by step. The sections of other steps
    stand `before` and `after` those of `relevance`.
    """
    findings = relevance.results if relevance else []
    labelled = [each for each in findings if each.attribute in dataset.attributes]
    pictured = effects.foremost(labelled, gallery.MOST_IMAGES)  # measured ones have their own
    seed = relevance.settings.seed if relevance else 0
    with ThreadPoolExecutor(1) as pool:  # images decode while Matplotlib draws
        strips = pool.submit(gallery.gallery, dataset, pictured, seed)
        charts = [(chart, chart.svg()) for chart in distributions(dataset, stats)]
    problems = dict.fromkeys([*stats.problems, *(relevance.problems if relevance else ())])
    known = set(stats.problems)
    values = dict(
        stats=stats,
        relevance=relevance,
        charts=charts,
        strips=strips.result(),
        # Images that the test left out come first, since they bear on its answer.
        problems=sorted(problems, key=known.__contains__),
        left_out=len(problems) - len(known),
        versions=_versions(),
        tested=sum(finding.own is not None for finding in findings),
        **(_results(relevance, stats) if relevance else {"shown": []}),
    )

    def made(name: str, heading: str, **more: Any) -> Section:
        return section(name, heading, dataset.root, **values, **more)

    sections = [
        *before,
        *([made("findings", "Conditions")] if relevance else []),
        *([made("effects", "Effects")] if values["shown"] else []),
        *([made("cross", "Cross-table")] if values.get("cross_grids") else []),
        *after,
        *(made(name, name.capitalize()) for name in ("examples", "dataset", "method")),
    ]
    headings = {each.id: each.heading for each in sections}
    anchors = [("findings" if step == "relevance" else step, text) for step, text in advice]
    actions = [(anchor, headings[anchor], text) for anchor, text in anchors]
    sections.insert(0, made("advice", "What to do", actions=actions, skipped=skipped))
    counts = stats.images, stats.boxes, len(stats.classes), len(stats.attributes)
    facts = " · ".join(map(counted, counts, ("image", "box", "class", "attribute")))
    return page("study", title, facts, dataset.root, sections)


def _results(relevance: Relevance, stats: Stats) -> dict[str, Any]:
    shown = effects.foremost(relevance.results, effects.MOST_ROWS)
    trainable = stats.images - stats.splits.get("test", 0) or stats.images
    return {
        "settings": relevance.settings,
        "headline": headline(relevance.results),
        "advice": advise(relevance, trainable),
        "shown": shown,
        "axis": effects.Axis.spanning(shown, relevance.settings.margin),
        "class_grid": effects.class_grid(shown, stats.classes),
        "cross_grids": effects.cross_grids(shown),
    }


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions | {"Python": platform.python_version()}
