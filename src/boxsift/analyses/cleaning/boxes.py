"""Adds, removes, moves and reclasses boxes, as accepted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from boxsift.analyses.auditing.findings import WrongBox, Xyxy
from boxsift.analyses.cleaning.changes import Change
from boxsift.analyses.cleaning.decisions import SAME_OBJECT, Decision
from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.formats.shapes import overlaps
from boxsift.formats.writers.job import Job

_ROUNDING = 0.11  # in pixels: a finding may state a box to one decimal


def with_boxes_mended(
    dataset: Dataset, accepted: Sequence[Decision]
) -> tuple[Dataset, list[Change]]:
    """Several decisions on one box all count. The last copy of a repeated box always stays."""
    sizes = dataset.images.select("image", "image_id", "width", "height").iter_rows()
    images = {image: rest for image, *rest in sizes}
    by_image: dict[str, list[tuple[WrongBox, str | None]]] = defaultdict(list)
    for decision in accepted:
        if isinstance(finding := decision.finding, WrongBox) and finding.image in images:
            by_image[finding.image].append((finding, decision.choice))
    if not by_image:
        return dataset, []
    is_touched = pl.col("image_id").is_in([images[image][0] for image in by_image])
    rows = defaultdict(list)
    for row in dataset.boxes.filter(is_touched).iter_rows(named=True):
        rows[row["image_id"]].append(row)

    origin, settings = Job(dataset, dataset.format).origin
    # A YOLO polygon is the box, so one that was kept would undo the move.
    drops_extra = origin == "yolo" and not settings.get("kpt_shape")
    mended, changes = [], []
    for image, wanted in by_image.items():
        image_id, width, height = images[image]
        edit = _ImageEdit(image_id, rows[image_id], (width, height), drops_extra)
        # Repeats come last, to see which of their twins are left.
        for finding, choice in sorted(wanted, key=lambda each: each[0].fault == "repeated"):
            for change in edit.apply(finding, choice):
                changes.append(Change(image, *change, finding.rule, finding.reason))
        mended += edit.boxes()
    parts = [dataset.boxes.filter(~is_touched), pl.DataFrame(mended, dataset.boxes.schema)]
    boxes = pl.concat(parts).sort("image_id", maintain_order=True)
    return replace(dataset, boxes=boxes), changes


class _ImageEdit:
    """The boxes of one image. Findings name a box as it was before any edit."""

    def __init__(
        self, image_id: int, rows: list[dict[str, Any]], size_wh: tuple[Any, Any], drops_extra: bool
    ) -> None:
        self._image_id, self._drops_extra = image_id, drops_extra
        self._limits = np.array([side or np.inf for side in size_wh] * 2)
        self._classes = np.array([row["class"] for row in rows], object)
        self._xyxy = np.array([_corners(row) for row in rows]).reshape(-1, 4)
        self._rows, self._is_left = rows, np.ones(len(rows), bool)
        self._added: list[dict[str, Any]] = []

    def boxes(self) -> list[dict[str, Any]]:
        return [*compress(self._rows, self._is_left), *self._added]

    def apply(self, finding: WrongBox, choice: str | None) -> list[tuple[str, str, str]]:
        """What changed, with the box before and after."""
        name = choice or finding.new_class or finding.old_class
        if finding.old is None:
            row = {"image_id": self._image_id, "class": name, "ignore": False}
            if finding.new is None or not self._place(row, finding.new):
                return []
            self._added.append(row)
            return [("box added", "", _text(row))]
        same = self._find(finding.old, finding.old_class)
        if not same and finding.fault == "out of frame" and finding.new:  # clipped on reading
            same = self._find(finding.new, finding.old_class)
        if not same:
            return []
        if finding.new is None:
            if finding.fault == "repeated" and not self._has_twin(same[-1]):
                return []
            self._is_left[same[-1]] = False
            return [("box removed", _text(self._rows[same[-1]]), "")]
        row, changes = self._rows[same[0]], []
        before = _text(row)
        is_moved = np.abs(self._xyxy[same[0]] - finding.new).max() > _ROUNDING
        if is_moved and self._place(row, finding.new):
            if self._drops_extra:
                row["extra"] = None
            changes.append(("box moved", before, _text(row)))
            before = _text(row)
        if name not in (finding.old_class, row["class"]):
            row["class"] = name
            changes.append(("box reclassed", before, _text(row)))
        return changes

    def _find(self, xyxy: Xyxy, name: str | None) -> list[int]:
        distances = np.abs(self._xyxy - xyxy).max(axis=1, initial=0)
        is_near = (distances <= _ROUNDING) & (self._classes == name) & self._is_left
        return np.flatnonzero(is_near & (distances == distances[is_near].min(initial=1))).tolist()

    def _place(self, row: dict[str, Any], xyxy: Xyxy) -> bool:
        x1, y1, x2, y2 = inside = np.clip(xyxy, 0, self._limits).tolist()
        if x2 <= x1 or y2 <= y1:
            return False
        row.update(zip(CORNERS, inside, strict=True), area=(x2 - x1) * (y2 - y1))
        return True

    def _has_twin(self, number: int) -> bool:
        ious = overlaps(self._xyxy[[number]], self._xyxy[self._is_left])
        return bool((ious >= SAME_OBJECT).sum() > 1)  # one is the box itself


def _corners(row: dict[str, Any]) -> list[float]:
    return [row[corner] for corner in CORNERS]


def _text(row: dict[str, Any]) -> str:
    return f"{row['class']} [{', '.join(f'{corner:.1f}' for corner in _corners(row))}]"
