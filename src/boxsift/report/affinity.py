"""`affinity` on a page: shares, the table of training sets, and boxes coloured by source."""

import base64
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from boxsift.analyses.sources.results import EXPECTED_UNFAMILIAR, Affinity, Explained, Neighbour
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.errors import BoxsiftError
from boxsift.report import style
from boxsift.report.evidence import Region, jpeg
from boxsift.report.frame import Section, page, section

_SCENES, _CLOSE_UPS, _MOST_BOXES, _MOST_COLUMNS = 9, 8, 60, 8
_SCENE_SIDE, _CLOSE_UP_SIDE, _CONTEXT = 480, 144, 1.6
_DASHES = ("none", "6 3", "2 2")
_THREADS = 4


@dataclass(frozen=True)
class Mark:
    """How a source is drawn. Colours and dashes run out, so each has a number as well."""

    number: int
    colour: str
    dashes: str


@dataclass(frozen=True)
class Picture:
    image: str
    jpeg: str  # in base64
    region: Region  # of the image, in its own pixels
    boxes: Sequence[Explained | Neighbour]


def affinity_page(result: Affinity, dataset: Dataset) -> str:
    """The report of `affinity` alone. `dataset` is the pool."""
    title = f"{dataset.root.absolute().name} for {result.target_root.absolute().name}"
    facts = f"{counted(len(result.sources), 'source')} · {result.target_images:,} target images"
    return page("affinity", title, facts, dataset.root, [affinity_section(result, dataset)])


def affinity_section(result: Affinity, dataset: Dataset) -> Section:
    """`dataset` is the pool. Pictures that can no longer be read are left out."""
    colours = len(style.PALETTE)
    marks = {
        source.name: Mark(n + 1, style.PALETTE[n % colours], _DASHES[n // colours % len(_DASHES)])
        for n, source in enumerate(result.sources)
    }
    random = np.random.default_rng(result.settings.seed)
    shuffled = [result.detections[n] for n in random.permutation(len(result.detections))]
    by_image: dict[str, list[Explained]] = {}
    for box in shuffled:
        by_image.setdefault(box.image, []).append(box)
    images = random.permutation(sorted(by_image))[:_SCENES].tolist()

    def close_ups(box: Explained) -> list[Picture | None]:
        near = [_close_up(dataset.root, each) for each in box.nearest]
        return [_close_up(result.target_root, box), *near]

    with ThreadPoolExecutor(_THREADS) as pool:
        scenes = pool.map(lambda image: _scene(result.target_root, by_image[image]), images)
        rows = pool.map(close_ups, _varied(shuffled))
    return section(
        "affinity",
        "Sources",
        dataset.root,
        result=result,
        marks=marks,
        columns=list(marks)[:_MOST_COLUMNS],
        scenes=list(filter(None, scenes)),
        close_ups=[row for row in rows if all(row)],
        expected=EXPECTED_UNFAMILIAR,
        most_boxes=_MOST_BOXES,
    )


def _varied(boxes: list[Explained]) -> list[Explained]:
    """A few, taking turns between the unfamiliar and those of each source."""
    kinds: dict[str | None, list[Explained]] = {}
    for box in boxes:
        if box.is_unfamiliar or box.source:
            kinds.setdefault(None if box.is_unfamiliar else box.source, []).append(box)
    turns = zip_longest(*(kind[:_CLOSE_UPS] for kind in sorted(kinds.values(), key=len)[::-1]))
    return [box for turn in turns for box in turn if box][:_CLOSE_UPS]


def _scene(root: Path, boxes: list[Explained]) -> Picture | None:
    width, height = boxes[0].size_wh
    likeliest = sorted(boxes, key=lambda box: -(box.score or 0))[:_MOST_BOXES]
    return _picture(root, likeliest[::-1], (0, 0, width, height), _SCENE_SIDE)


def _close_up(root: Path, box: Explained | Neighbour) -> Picture | None:
    near, far, size = np.array(box.xyxy[:2]), np.array(box.xyxy[2:]), np.array(box.size_wh)
    sides = np.minimum(np.ceil(max(_CONTEXT * (far - near).max(), 24)), size)
    corner = np.rint((near + far - sides) / 2).clip(0, size - sides)
    region = tuple(np.r_[corner, corner + sides].astype(int).tolist())
    return _picture(root, [box], region, _CLOSE_UP_SIDE)


def _picture(
    root: Path, boxes: Sequence[Explained | Neighbour], region: Region, side: int
) -> Picture | None:
    image, (width, height) = boxes[0].image, boxes[0].size_wh
    try:
        encoded = jpeg(root / image, (width, height), side, region, quality=65)
    except BoxsiftError:
        return None
    return Picture(image, base64.b64encode(encoded).decode(), region, boxes)
