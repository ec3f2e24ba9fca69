"""`affinity` on a page: shares, the table of training sets, and boxes coloured by source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boxsift.analyses.sources.results import EXPECTED_UNFAMILIAR, Affinity, Explained, Neighbour
from boxsift.dataset.model import Dataset
from boxsift.report.axis import Axis
from boxsift.report.confirm import confirm_sections
from boxsift.report.frame import Section, page, section
from boxsift.report.pictures import Picture, in_threads, in_turn, picture
from boxsift.report.style import PALETTE
from boxsift.wording import counted

_SCENES, _CLOSE_UPS, _MOST_BOXES, _MOST_COLUMNS = 9, 8, 60, 8
_SCENE_SIDE, _CLOSE_UP_SIDE, _CONTEXT = 480, 144, 1.6
_DASHES = ("none", "6 3", "2 2")


@dataclass(frozen=True)
class Mark:
    """How a source is drawn. Colours and dashes run out, so each has a number as well."""

    number: int
    colour: str
    dashes: str


@dataclass(frozen=True)
class _Boxed:
    picture: Picture
    boxes: Sequence[Explained | Neighbour]


def affinity_page(result: Affinity, dataset: Dataset) -> str:
    """The report of `affinity` alone. `dataset` is the pool."""
    title = f"{dataset.root.absolute().name} for {result.target_root.absolute().name}"
    facts = " · ".join(
        [counted(len(result.sources), "source"), counted(result.target_images, "target image")]
    )
    sections = [affinity_section(result, dataset), *confirm_sections(result, dataset.root)]
    return page("affinity", title, facts, dataset.root, sections)


def affinity_section(result: Affinity, dataset: Dataset) -> Section:
    """`dataset` is the pool. Pictures that can no longer be read are left out."""
    colours = len(PALETTE)
    marks = {
        source.name: Mark(n + 1, PALETTE[n % colours], _DASHES[n // colours % len(_DASHES)])
        for n, source in enumerate(result.sources)
    }
    random = np.random.default_rng(result.settings.seed)
    shuffled = [result.detections[n] for n in random.permutation(len(result.detections))]
    by_image: dict[str, list[Explained]] = {}
    for box in shuffled:
        by_image.setdefault(box.image, []).append(box)
    images = random.permutation(sorted(by_image))[:_SCENES].tolist()

    def close_ups(box: Explained) -> list[_Boxed | None]:
        near = [_close_up(dataset.root, each) for each in box.nearest]
        return [_close_up(result.target_root, box), *near]

    drawn = in_threads(lambda image: _scene(result.target_root, by_image[image]), images)
    scenes = list(filter(None, drawn))
    seen = {box.source for scene in scenes for box in scene.boxes}
    highest = max(source.share.high or source.share.value for source in result.sources)
    axis = Axis.over(0, max(highest, 0.05), steps=5)
    return section(
        "affinity",
        "Sources",
        dataset.root,
        trainer=result.settings.trainer,
        result=result,
        marks=marks,
        columns=list(marks)[:_MOST_COLUMNS],
        axis=axis,
        ticks=[f"{tick:.0%}" for tick in axis.ticks],
        scenes=scenes,
        key=[name for name in marks if name in seen][:_MOST_BOXES],
        close_ups=[row for row in in_threads(close_ups, _varied(shuffled)) if all(row)],
        expected=EXPECTED_UNFAMILIAR,
        most_boxes=_MOST_BOXES,
    )


def _varied(boxes: list[Explained]) -> list[Explained]:
    """A few, taking turns between the unfamiliar and those of each source."""
    kinds: dict[str | None, list[Explained]] = {}
    for box in boxes:
        if box.is_unfamiliar or box.source:
            kinds.setdefault(None if box.is_unfamiliar else box.source, []).append(box)
    commonest = sorted(kinds.values(), key=len, reverse=True)
    return in_turn(kind[:_CLOSE_UPS] for kind in commonest)[:_CLOSE_UPS]


def _scene(root: Path, boxes: list[Explained]) -> _Boxed | None:
    width, height = boxes[0].size_wh
    likeliest = sorted(boxes, key=lambda box: -(box.score or 0))[:_MOST_BOXES]
    shown = picture(root, boxes[0].image, (width, height), _SCENE_SIDE)
    return _Boxed(shown, likeliest[::-1]) if shown else None


def _close_up(root: Path, box: Explained | Neighbour) -> _Boxed | None:
    near, far, size = np.array(box.xyxy[:2]), np.array(box.xyxy[2:]), np.array(box.size_wh)
    sides = np.minimum(np.ceil(max(_CONTEXT * (far - near).max(), 24)), size)
    corner = np.rint((near + far - sides) / 2).clip(0, size - sides)
    region = tuple(np.r_[corner, corner + sides].astype(int).tolist())
    shown = picture(root, box.image, (box.size_wh[0], box.size_wh[1]), _CLOSE_UP_SIDE, region)
    return _Boxed(shown, [box]) if shown else None
