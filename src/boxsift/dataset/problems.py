"""Turns tables of faulty rows into a list of problems that a person can read."""

import polars as pl

from boxsift.dataset.model import Problem
from boxsift.wording import counted

MOST_FILES_LISTED = 100  # for each kind of fault; the rest are summed in one more problem


def summarise(faults: pl.DataFrame, noun: str, outcome: str) -> list[Problem]:
    """A problem for each `file` of `faults`, such as `2 boxes without area: dropped (line 3)`.

    The column `place`, if there is one, says where in its file each fault is.
    """
    if faults.is_empty():
        return []
    place = pl.col("place").first() if "place" in faults.columns else pl.lit(None)
    files = faults.group_by("file", maintain_order=True).agg(count=pl.len(), place=place)
    problems = []
    for file, count, first in files.head(MOST_FILES_LISTED).iter_rows():
        where = f" ({'first: ' if count > 1 else ''}{first})" if first else ""
        problems.append(Problem(file, f"{counted(count, noun)} {outcome}{where}"))
    rest = files.slice(MOST_FILES_LISTED)
    if rest.height:
        total = counted(int(rest["count"].sum()), noun)
        problems.append(Problem(".", f"{total} {outcome} (in {counted(rest.height, 'more file')})"))
    return problems
