"""The study's report: one HTML file that needs no network and no script."""

import platform
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.stats import Stats
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.report import effects, gallery, numbers, paths, style
from boxsift.report.advice import advise, headline
from boxsift.report.distributions import distributions
from boxsift.sampling.balancing import TOLERANCE

_PACKAGES = ("boxsift", "torch", "timm", "numpy", "scipy", "polars", "pillow")
_LONGEST_NAME, _LONGEST_TEXT = 80, 600


def study_page(
    dataset: Dataset, stats: Stats, relevance: Relevance | None, *, title: str, skipped: str = ""
) -> str:
    """The whole page. `stats` is `count(dataset)`; without `relevance`, `skipped` says why.

    The same arguments give the same text.
    """
    findings = relevance.results if relevance else []
    pictured = effects.foremost(findings, gallery.MOST_IMAGES)
    seed = relevance.settings.seed if relevance else 0
    with ThreadPoolExecutor(1) as pool:  # images decode while Matplotlib draws
        strips = pool.submit(gallery.gallery, dataset, pictured, seed)
        charts = [(chart, chart.svg()) for chart in distributions(dataset, stats)]
    problems = dict.fromkeys([*stats.problems, *(relevance.problems if relevance else ())])
    known = set(stats.problems)
    page = _environment(dataset.root).get_template("study.html")
    return page.render(
        title=title,
        skipped=skipped,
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


def _environment(root: Path) -> Environment:
    environment = Environment(
        loader=PackageLoader("boxsift.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"style": style, "gallery": gallery, "tolerance": TOLERANCE}
    # Whatever a user wrote goes through `name`, `text` or `file`, which bound its length.
    environment.filters |= {
        "name": lru_cache(None)(partial(style.label, length=_LONGEST_NAME)),
        "text": lambda text: style.label(paths.without_folders(text, root), _LONGEST_TEXT),
        "file": lambda path: style.label(paths.file_name(path, root), 2 * _LONGEST_NAME),
        "counted": counted,
        "shade": effects.shade,
        "by_attribute": effects.by_attribute,
        "points": numbers.points,
        "plain": numbers.plain,
        "interval": numbers.interval,
        "percent": numbers.percent,
        "p_value": numbers.p_value,
        "thousands": numbers.thousands,
    }
    return environment


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions | {"Python": platform.python_version()}
