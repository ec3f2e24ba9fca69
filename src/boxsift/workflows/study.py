"""`study`: the main job. Runs the analyses on a dataset and writes one report."""

import os
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from boxsift.analyses.domains.questions import NO_ATTRIBUTES
from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.relevance import RelevanceOptions, relevance
from boxsift.analyses.result import Result, Table
from boxsift.analyses.saving import claim_folder, save_results
from boxsift.analyses.stats import Stats, count, problem_tables
from boxsift.dataset.model import Dataset
from boxsift.files import atomic_file, contains
from boxsift.formats.loading import ReadOptions, load
from boxsift.report.page import study_page

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Study(Result):
    """`relevance` is None for a dataset without attributes."""

    report: Path
    stats: Stats = field(repr=False)
    relevance: Relevance | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        values = {"report": str(self.report), "stats": self.stats.to_dict()}
        if self.relevance is None:
            return values | {"skipped": {"relevance": NO_ATTRIBUTES}}
        return values | {"relevance": self.relevance.to_dict()}

    def tables(self) -> list[Table]:
        if self.relevance is None:
            skipped = Table("No conditions were tested", [], [], NO_ATTRIBUTES)
            found = [skipped, *problem_tables(self.stats.problems)]
        else:
            found = self.relevance.tables()
        return [*found, Table("Report", [], [], str(self.report))]


def study(
    data: Dataset | str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    **options: Unpack[RelevanceOptions],
) -> Study:
    """Find out what to train on, and write `report.html` and `results.json` to `out`.

    By default `out` is `boxsift-NAME` in the working directory, or beside the dataset when that
    would be inside it. The options are those of `relevance`.

    >>> study("bdd100k").report.name  # doctest: +SKIP
    'report.html'
    """
    given: dict[str, Any] = dict(options)
    reading = {name: given.pop(name, None) for name in ReadOptions.__annotations__}
    dataset = load(data, **reading)
    root = Path(os.path.abspath(dataset.root))  # noqa: PTH100 (a link keeps its own name)
    if out is None:
        out = (root.parent if contains(root, Path.cwd()) else Path.cwd()) / f"boxsift-{root.name}"
    folder = Path(out).expanduser().absolute()
    claim_folder(folder, root, also=[REPORT_FILE])

    found = None
    if dataset.attributes or given.get("by"):
        found = relevance(dataset, split=reading["split"], **given)
    result = Study(folder / REPORT_FILE, count(dataset), found)
    page = study_page(dataset, result.stats, found, title=root.name, skipped=NO_ATTRIBUTES)
    save_results(folder, result)
    with atomic_file(result.report) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return result
