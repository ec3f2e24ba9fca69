"""The section of `pick`."""

import polars as pl

from boxsift.analyses.picking.results import Pick
from boxsift.dataset.model import Dataset
from boxsift.report.frame import Section, section
from boxsift.report.gallery import ACROSS, gallery

_MOST_ROWS, _PICTURED = 120, 2 * ACROSS


def pick_section(result: Pick, dataset: Dataset) -> Section:
    export, examples = result.dataset(), []
    for image in result.images[:_PICTURED]:
        for strip in gallery(export.filter(pl.col("image") == image), [], 0):
            examples += strip.examples
    contents = result.worth_showing(_MOST_ROWS)
    longest = max([2.0, *(min(each.picked / each.at_random, 4) for each in contents)])
    return section(
        "pick", "Picked images", dataset.root, result=result, examples=examples, contents=contents,
        longest=longest,
    )  # fmt: skip
