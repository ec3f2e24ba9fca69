"""Example images for a page: small JPEGs, and their boxes in the same frame."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from boxsift.analyses.conditions import condition_values
from boxsift.analyses.domains.results import Finding
from boxsift.dataset.model import Dataset
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError
from boxsift.report.style import label, text_width

FRAME_WH = (480, 360)
MOST_IMAGES, MOST_BOXES, ACROSS = 60, 100, 3
_TRIES = 12  # images for each strip, so that a dataset without its images costs little
_MOST_PIXELS = 64_000_000  # a larger image takes seconds to decode
_MOST_TAGS, _LETTER, _TAG_HEIGHT = 8, 7.2, 17  # a tag's size is in the frame's pixels
_THREADS = 4


@dataclass(frozen=True)
class Box:
    name: str
    is_ignored: bool
    xywh: tuple[float, ...]  # in the frame


@dataclass(frozen=True)
class Example:
    image: str
    jpeg: str  # in base64
    width: int  # in the frame
    height: int
    boxes: list[Box]  # the largest first
    tags: list[Box]  # names for some of the boxes, placed so that none covers another
    counts: list[tuple[str, int]]  # objects by class


@dataclass(frozen=True)
class Strip:
    """The examples of one finding or, without one, of the whole dataset."""

    finding: Finding | None
    examples: list[Example]


def gallery(dataset: Dataset, findings: Sequence[Finding], seed: int) -> list[Strip]:
    """Random images with boxes, each of a strip from another group, and none from a test split."""
    # Numbers must fall in the same bins as in the test, which also left that split out.
    dataset = dataset.filter(pl.col("split").ne_missing("test"))
    with_objects = dataset.boxes.filter(~pl.col("ignore"))["image_id"].implode()
    is_fit = pl.col("width").cast(pl.Int64) * pl.col("height") <= _MOST_PIXELS
    if findings or dataset.boxes.height:
        is_fit &= pl.col("image_id").is_in(with_objects)
    fit = np.flatnonzero(dataset.images.select(is_fit.fill_null(False)).to_series())
    order, groups = np.random.default_rng(seed).permutation(fit), dataset.group_codes()
    columns = {
        name: condition_values(dataset, name).gather(order)
        for name in {finding.attribute for finding in findings}
    }
    wanted = max(1, min(ACROSS, MOST_IMAGES // max(len(findings), 1)))
    subjects: Sequence[Finding | None] = findings[:MOST_IMAGES] or [None]
    taken, candidates = np.zeros(len(dataset), bool), []
    for finding in subjects:
        rows = order
        if finding:
            rows = rows[(columns[finding.attribute] == finding.value).fill_null(False).to_numpy()]
        is_repeat = np.ones(len(rows), bool)
        is_repeat[np.unique(groups[rows], return_index=True)[1]] = False
        rows = rows[np.lexsort((taken[rows], is_repeat))][:_TRIES]
        taken[rows[:wanted]] = True
        candidates.append(rows.tolist())

    with ThreadPoolExecutor(_THREADS) as pool:
        examples = pool.map(lambda rows: _readable(dataset, rows, wanted), candidates)
        return [Strip(*pair) for pair in zip(subjects, examples, strict=True) if pair[1]]


def _readable(dataset: Dataset, rows: list[int], wanted: int) -> list[Example]:
    examples: list[Example] = []
    for row in rows:
        try:
            examples.append(_example(dataset, dataset.images.row(row, named=True)))
        except BoxsiftError:
            continue
        if len(examples) == wanted:
            break
    return examples


def _example(dataset: Dataset, image: dict[str, Any]) -> Example:
    size = image["width"], image["height"]
    scale = min(room / side for room, side in zip(FRAME_WH, size, strict=True))
    width, height = (max(1, round(side * scale)) for side in size)
    pixels = read_pixels(dataset.root / image["image"], (width, height) if scale < 1 else size)
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=70)

    ids = dataset.boxes["image_id"]
    start, stop = (ids.search_sorted(image["image_id"], side) for side in ("left", "right"))
    rows = dataset.boxes[start:stop].select("class", "ignore", "x1", "y1", "x2", "y2").rows()
    boxes = [
        Box(name or "", ignore, tuple(round(scale * v, 1) for v in (x1, y1, x2 - x1, y2 - y1)))
        for name, ignore, x1, y1, x2, y2 in rows
    ]
    boxes.sort(key=lambda box: -box.xywh[2] * box.xywh[3])
    counts = Counter(box.name for box in boxes if not box.is_ignored).most_common()
    shown, text = boxes[:MOST_BOXES], base64.b64encode(jpeg.getvalue()).decode()
    tags = _tags(shown, (width, height))
    return Example(image["image"], text, width, height, shown, tags, counts)


def _tags(boxes: list[Box], frame_wh: tuple[int, int]) -> list[Box]:
    """Above or below their boxes, where they hide no other tag and no small object."""
    objects = [box for box in boxes if not box.is_ignored]
    in_the_way = [box.xywh for box in objects if box.xywh[3] < 2 * _TAG_HEIGHT]
    tags, named = [], set()
    for box in objects:
        name, (left, top, box_width, box_height) = label(box.name, 18), box.xywh
        width = round(_LETTER * text_width(name) + 8, 1)
        if name in named and box_width < width:
            continue
        x = round(max(0, min(left - 1, frame_wh[0] - width)), 1)
        for y in (max(0, top - _TAG_HEIGHT), min(top + box_height, frame_wh[1] - _TAG_HEIGHT)):
            place = (x, round(y, 1), width, _TAG_HEIGHT)
            if not any(_overlap(place, other) for other in in_the_way):
                tags.append(Box(name, False, place))
                in_the_way.append(place)
                named.add(name)
                break
        if len(tags) == _MOST_TAGS:
            break
    return tags


def _overlap(first: Sequence[float], second: Sequence[float]) -> bool:
    """By more than a line's width."""
    return all(
        min(first[at] + first[at + 2], second[at] + second[at + 2]) - max(first[at], second[at]) > 1
        for at in (0, 1)
    )
