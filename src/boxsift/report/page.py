"""The study's report: one HTML file that needs no network and no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.stats import Stats
from boxsift.dataset.model import Dataset


def study_page(
    dataset: Dataset, stats: Stats, relevance: Relevance | None, *, title: str, skipped: str = ""
) -> str:
    """The whole page. `stats` is `count(dataset)`; without `relevance`, `skipped` says why."""
    environment = Environment(
        loader=PackageLoader("boxsift.report"), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("study.html").render(
        title=title, skipped=skipped, results=[relevance, stats] if relevance else [stats]
    )
