"""The section of a page that shows each measured condition by example images."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from boxsift.analyses.conditions import conditions, images_by_condition
from boxsift.analyses.measured import FROM_BOXES, kind_of
from boxsift.dataset.model import Dataset
from boxsift.report.frame import Section, section
from boxsift.report.gallery import Example, first_examples
from boxsift.report.pictures import in_threads, is_repeat

_FRAME_WH, _ACROSS, _MOST_PICTURES = (160, 160), 6, 90
_ABOUT = {
    "brightness": "The mean lightness of the pixels, from 0 (black) to 100 (white).",
    "blur": "The share of the edges' strength that survives more blurring, from 0 to 1.",
    "crowding": "The number of labelled objects.",
    "object_size": "The side of the image's median box, as a share of the image's longer side.",
    "season": "From the month and the hemisphere. Images from the tropics have none.",
    "place": "Clusters of the GPS positions, named by their centres.",
    "cluster": "Images that look alike to the backbone. What they share is for you to see.",
}


def measured_section(dataset: Dataset, unmeasured: Mapping[str, str] | None = None) -> Section:
    """`dataset` is from `with_measured`. `unmeasured` says why others were left out."""
    untested = dataset.filter(pl.Series(dataset.outside_test))
    dataset = untested if len(untested) else dataset
    columns = {name: conditions(dataset, name) for name in dataset.measured}
    counts = {name: images_by_condition(column) for name, column in columns.items()}
    values = [(name, value) for name in counts for value in counts[name]]
    wanted = min(_ACROSS, _MOST_PICTURES // max(len(values), 1))
    order, groups = np.random.default_rng(0).permutation(len(dataset)), dataset.group_codes()

    def examples(condition: tuple[str, str]) -> list[Example]:
        name, value = condition
        rows = order[(columns[name] == value).fill_null(False).to_numpy()[order]]
        rows = rows[np.argsort(is_repeat(groups[rows]), kind="stable")]
        return first_examples(dataset, rows[: 2 * wanted].tolist(), wanted, _FRAME_WH)

    return section(
        "measured",
        "Measured conditions",
        dataset.root,
        counts=counts,
        meanings=dataset.measured,
        about={name: _ABOUT[str(kind_of(dataset, name))] for name in counts},
        from_boxes={name for name in counts if kind_of(dataset, name) in FROM_BOXES},
        examples=dict(zip(values, in_threads(examples, values), strict=True)),
        unmeasured=unmeasured or {},
    )
