"""Example images for a page, with their boxes and as many of the boxes' names as fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from boxsift.analyses.conditions import conditions
from boxsift.analyses.domains.results import Finding
from boxsift.dataset.model import Dataset
from boxsift.report.pictures import Picture, in_threads, is_repeat, picture
from boxsift.report.text import label, text_width

MOST_IMAGES, MOST_BOXES, ACROSS = 60, 100, 3
_FRAME_WH = (480, 360)
_TRIES = 12  # images for each strip, so that a dataset without its images costs little
_MOST_TAGS, _LETTER, _TAG_HEIGHT = 8, 8.0, 19  # a tag's size is in the frame's pixels


@dataclass(frozen=True)
class Box:
    name: str
    is_ignored: bool
    xywh: tuple[float, ...]  # in the frame


@dataclass(frozen=True)
class Example:
    picture: Picture
    frame_wh: tuple[int, int]  # the image, scaled so that a tag is as large on every one
    boxes: list[Box]  # the largest first
    counts: list[tuple[str, int]]  # objects by class

    @property
    def tags(self) -> list[Box]:
        """Names for some of the boxes, placed so that none covers another."""
        return _tags(self.boxes, self.frame_wh)


@dataclass(frozen=True)
class Strip:
    """The examples of one finding or, without one, of the whole dataset."""

    finding: Finding | None
    examples: list[Example]


def gallery(dataset: Dataset, findings: Sequence[Finding], seed: int) -> list[Strip]:
    """Random images with boxes, each of a strip from another group, and none from a test split."""
    # Numbers must fall in the same bins as in the test, which also left that split out.
    dataset = dataset.filter(pl.Series(dataset.outside_test))
    order, groups = np.random.default_rng(seed).permutation(len(dataset)), dataset.group_codes()
    if findings or dataset.boxes.height:
        with_objects = dataset.boxes["image_id"].filter(~dataset.boxes["ignore"]).unique()
        order = order[dataset.images["image_id"].is_in(with_objects.implode()).to_numpy()[order]]
    columns = {
        name: conditions(dataset, name).gather(order)
        for name in {finding.attribute for finding in findings}
    }
    wanted = max(1, min(ACROSS, MOST_IMAGES // max(len(findings), 1)))
    subjects: Sequence[Finding | None] = findings[:MOST_IMAGES] or [None]
    taken, candidates = np.zeros(len(dataset), bool), []
    for finding in subjects:
        rows = order
        if finding:
            has_value = columns[finding.attribute].cast(pl.String) == finding.value
            rows = rows[has_value.fill_null(False).to_numpy()]
        rows = rows[np.lexsort((taken[rows], is_repeat(groups[rows])))][:_TRIES]
        taken[rows[:wanted]] = True
        candidates.append(rows.tolist())

    examples = in_threads(lambda rows: first_examples(dataset, rows, wanted), candidates)
    return [Strip(*pair) for pair in zip(subjects, examples, strict=True) if pair[1]]


def first_examples(
    dataset: Dataset, rows: Sequence[int], wanted: int, frame_wh: tuple[int, int] = _FRAME_WH
) -> list[Example]:
    """Of the first of these rows that can be shown."""
    return list(islice(filter(None, (_example(dataset, row, frame_wh) for row in rows)), wanted))


def _example(dataset: Dataset, row: int, room_wh: tuple[int, int]) -> Example | None:
    image_id, image, width, height = dataset.images["image_id", "image", "width", "height"].row(row)
    if not (width and height):
        return None
    scale = min(room_wh[0] / width, room_wh[1] / height)
    frame_wh = max(1, round(width * scale)), max(1, round(height * scale))
    if not (shown := picture(dataset.root, image, (width, height), max(frame_wh))):
        return None
    ids = dataset.boxes["image_id"]
    start, stop = (ids.search_sorted(image_id, side) for side in ("left", "right"))
    rows = dataset.boxes[start:stop]["class", "ignore", "x1", "y1", "x2", "y2"].rows()
    boxes = [
        Box(name or "", ignore, tuple(round(scale * v, 1) for v in (x1, y1, x2 - x1, y2 - y1)))
        for name, ignore, x1, y1, x2, y2 in rows
    ]
    boxes.sort(key=lambda box: -box.xywh[2] * box.xywh[3])
    counts = Counter(box.name for box in boxes if not box.is_ignored).most_common()
    return Example(shown, frame_wh, boxes[:MOST_BOXES], counts)


def _tags(boxes: list[Box], frame_wh: tuple[int, int]) -> list[Box]:
    """Above or below their boxes, where they hide no other tag and no small object."""
    objects = [box for box in boxes if not box.is_ignored]
    in_the_way = [box.xywh for box in objects if box.xywh[3] < 2 * _TAG_HEIGHT]
    tags, named = [], set()
    for box in objects:
        name, (left, top, box_width, box_height) = label(box.name, 18), box.xywh
        wide_letters = sum(letter.isupper() or letter in "mw" for letter in name)
        width = round(_LETTER * (text_width(name) + wide_letters / 2) + 8)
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
