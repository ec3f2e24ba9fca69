"""The section of a page that shows each measured condition by example images."""

import base64
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from boxsift.analyses.conditions import conditions, images_by_condition
from boxsift.analyses.measured import FROM_BOXES, kind_of
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.images import stable_order
from boxsift.report.evidence import jpeg
from boxsift.report.frame import Section, section

_SIDE, _ACROSS, _MOST_PICTURES, _MOST_BOXES = 160, 6, 90, 60
_ABOUT = {
    "brightness": "The mean lightness of the pixels, from 0 (black) to 100 (white).",
    "blur": "The share of the edges' strength that survives more blurring, from 0 to 1.",
    "crowding": "The number of labelled objects.",
    "object_size": "The side of the image's median box, as a share of the image's longer side.",
    "season": "From the month and the hemisphere. Images from the tropics have none.",
    "place": "Clusters of the GPS positions, named by their centres.",
    "cluster": "Images that look alike to the backbone. What they share is for you to see.",
}


@dataclass(frozen=True)
class _Picture:
    image: str
    jpeg: str  # in base64
    size_wh: tuple[int, int]
    boxes: str  # an SVG path, in the image's pixels


def measured_section(dataset: Dataset, unmeasured: Mapping[str, str] | None = None) -> Section:
    """`dataset` is from `with_measured`. `unmeasured` says why others were left out."""
    untested = dataset.filter(pl.col("split").ne_missing("test"))
    dataset = untested if len(untested) else dataset
    columns = {name: conditions(dataset, name) for name in dataset.measured}
    counts = {name: images_by_condition(column) for name, column in columns.items()}
    values = [(name, value) for name in counts for value in counts[name]]
    wanted = min(_ACROSS, _MOST_PICTURES // max(len(values), 1))
    order, groups = stable_order(dataset), dataset.group_codes()

    def examples(name: str, value: str) -> list[_Picture]:
        rows = order[(columns[name] == value).fill_null(False).to_numpy()[order]]
        is_repeat = ~pl.Series(groups[rows]).is_first_distinct().to_numpy()
        pictures: list[_Picture] = []
        for row in rows[np.argsort(is_repeat, kind="stable")][: 2 * wanted].tolist():
            if len(pictures) < wanted:
                with suppress(BoxsiftError):
                    pictures.append(_picture(dataset, row, kind_of(dataset, name) in FROM_BOXES))
        return pictures

    with ThreadPoolExecutor() as threads:
        pictures = dict(zip(values, threads.map(lambda v: examples(*v), values), strict=True))
    return section(
        "measured",
        "Measured conditions",
        dataset.root,
        counts=counts,
        meanings=dataset.measured,
        about={name: _ABOUT[str(kind_of(dataset, name))] for name in counts},
        pictures=pictures,
        unmeasured=unmeasured or {},
    )


def _picture(dataset: Dataset, row: int, with_boxes: bool) -> _Picture:
    image_id, image, width, height = dataset.images["image_id", "image", "width", "height"].row(row)
    text = base64.b64encode(jpeg(dataset.root / image, (width, height), _SIDE, quality=60)).decode()
    path = ""
    if with_boxes:
        boxes = dataset.boxes.filter(image_id=image_id, ignore=False).head(_MOST_BOXES)
        corners = boxes.select(pl.col("x1", "y1", "x2", "y2").round().cast(pl.Int64)).rows()
        path = "".join(f"M{x1} {y1}H{x2}V{y2}H{x1}Z" for x1, y1, x2, y2 in corners)
    return _Picture(image, text, (width, height), path)
