"""`stats`: count a dataset, query its label database, and draw its distributions."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from boxsift.analyses.result import Table
from boxsift.analyses.stats import Stats, count
from boxsift.dataset import database
from boxsift.dataset.model import Dataset
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.wording import counted

_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Description(Stats):
    """The counts, with the `answer` to a query and the `files` written, if either was asked for."""

    answer: pl.DataFrame | None = field(compare=False)
    files: tuple[Path, ...]

    def to_dict(self) -> dict[str, Any]:
        values = super().to_dict()
        if self.answer is not None:
            values |= {"columns": self.answer.columns, "rows": self.answer.to_dicts()}
        return values | ({"files": list(map(str, self.files))} if self.files else {})

    def tables(self) -> list[Table]:
        tables = super().tables() if self.answer is None else [_answer_table(self.answer)]
        if self.files:
            names = ", ".join(file.name for file in self.files)
            tables.append(Table(f"Written to {self.files[0].parent}", [], [], names))
        return tables


def stats(
    data: Dataset | str | PathLike[str],
    *,
    sql: str | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Description:
    """Count the images, boxes, classes and attributes of a dataset. Reads no pixels.

    `sql` is one read-only query over the tables `images` and `boxes`. `out` is a folder for those
    tables, as Parquet, and for plots of the distributions.

    >>> stats("bdd100k", sql="SELECT weather, avg(car) FROM images GROUP BY 1").answer
    """
    dataset = load(data, **reading)
    counts = count(dataset)
    answer = None if sql is None else database.query(dataset, sql)
    files = () if out is None else _write(dataset, counts, Path(out), overwrite)
    return Description(**vars(counts), answer=answer, files=files)


def _write(dataset: Dataset, counts: Stats, out: Path, overwrite: bool) -> tuple[Path, ...]:
    from boxsift.formats.writers import parquet
    from boxsift.formats.writers.job import Job
    from boxsift.report.distributions import distributions

    with atomic_folder(out, sources=[dataset.root], overwrite=overwrite) as folder:
        parquet.write(Job(replace(dataset, root=folder), "parquet"))
        for chart in distributions(dataset, counts):
            (folder / f"{chart.name}.svg").write_text(chart.svg(), encoding="utf-8")
        return tuple(out / file.name for file in sorted(folder.iterdir()))


def _answer_table(answer: pl.DataFrame) -> Table:
    def cell(value: object) -> str:
        return "" if value is None else str(round(value, 6) if isinstance(value, float) else value)

    rows = [list(map(cell, row)) for row in answer.head(_ROWS_SHOWN).iter_rows()]
    more = answer.height - len(rows)
    note = f"And {more:,} more; --json lists them all." if more else ""
    return Table(counted(answer.height, "row"), answer.columns, rows, note)
