"""Boxes that are wrong whatever the image shows: empty, out of frame or repeated."""

from collections import Counter

import numpy as np
import polars as pl

from boxsift.analyses.auditing.findings import TWO_CLASSES, WrongBox, Xyxy
from boxsift.analyses.auditing.overlaps import overlaps
from boxsift.boxes import Truth
from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset

_SLIVER = 1  # pixels; a box that is thinner holds nothing
_REPEAT, _REPEAT_IN_ANOTHER_CLASS = 0.9, 0.95  # IoU
# Two classes that share this many boxes, and this share of the rarer's, do so on purpose.
_HABIT, _HABIT_SHARE = 3, 0.1


def corners(xyxy: np.ndarray) -> Xyxy:
    x1, y1, x2, y2 = xyxy.tolist()
    return x1, y1, x2, y2


def mended_boxes(dataset: Dataset) -> list[WrongBox]:
    """What reading dropped or clipped. `old` is the box as its file has it."""
    if dataset.mended is None:
        return []
    sizes = dataset.images.select("image", "width", "height").unique("image")
    table = dataset.mended.join(sizes, on="image", maintain_order="left")
    findings = []
    for image, name, fault, width, height, *xyxy in table.select(
        "image", "class", "fault", "width", "height", *CORNERS
    ).iter_rows():
        old, new, confidence = np.array(xyxy), None, 1.0
        if fault == "empty":
            rule, reason = "no area", f"This {name} box has no width or no height."
        elif fault == "outside":
            rule, reason = "outside the image", f"This {name} box lies outside the image."
        else:
            clipped = old.clip(0, [width or np.inf, height or np.inf] * 2)
            lost = 1 - np.prod(clipped[2:] - clipped[:2]) / np.prod(old[2:] - old[:2])
            rule, new, confidence = "over the edge", corners(clipped), float(lost)
            reason = (
                f"This {name} box reaches {np.abs(old - clipped).max():.0f} pixels past the "
                f"image's edge, with {lost:.0%} of its area."
            )
        findings.append(
            WrongBox(
                rule=rule,
                reason=reason,
                confidence=confidence,
                image=image,
                fault="empty" if fault == "empty" else "out of frame",
                old=corners(old),
                old_class=name,
                new=new,
                new_class=name if new else None,
            )
        )
    return findings


def needless_boxes(dataset: Dataset, truth: Truth) -> dict[int, WrongBox]:
    """Slivers, and the later of two boxes on one spot, by their index in `truth`."""
    findings: dict[int, WrongBox] = {}
    images: pl.Series = dataset.images["image"]

    def remove(box: int, rule: str, reason: str, confidence: float) -> None:
        if box in findings:
            return
        name = dataset.classes[truth.label[box]]
        findings[box] = WrongBox(
            rule=rule,
            reason=f"This {name} box {reason}.",
            confidence=confidence,
            image=images[int(truth.image[box])],
            fault="empty" if rule == "no area" else "repeated",
            old=corners(truth.xyxy[box]),
            old_class=name,
            new=None,
            new_class=None,
        )

    thinnest = (truth.xyxy[:, 2:] - truth.xyxy[:, :2]).min(axis=1)
    for box in np.flatnonzero((thinnest < _SLIVER - 1e-3) & ~truth.ignore).tolist():
        remove(box, "no area", f"is only {thinnest[box]:.2f} pixels across", 0.9)

    objects = np.flatnonzero(~truth.ignore)
    labels = truth.take(objects)
    pairs = overlaps(labels, labels)
    least = np.where(pairs.same_class, _REPEAT, _REPEAT_IN_ANOTHER_CLASS)
    pairs = pairs.where((pairs.first > pairs.second) & (pairs.iou >= least))
    pairs = pairs.where(np.argsort(-pairs.iou, kind="stable"))
    kinds = np.sort([labels.label[pairs.first], labels.label[pairs.second]], axis=0).T.tolist()
    shared, counts = Counter(map(tuple, kinds)), np.bincount(labels.label)
    for later, earlier, iou, kind in zip(*(c.tolist() for c in pairs[:3]), kinds, strict=True):
        overlap = "exactly" if iou == 1 else f"with an IoU of {iou:.2f}"
        if kind[0] == kind[1]:
            # Two objects, one behind the other, can overlap this much, but not wholly.
            sureness = 0.5 + 0.5 * (iou - _REPEAT) / (1 - _REPEAT)
            remove(int(objects[later]), "repeated box", f"repeats another {overlap}", sureness)
        elif shared[tuple(kind)] < max(_HABIT, _HABIT_SHARE * counts[kind].min()):
            reason = f"lies on a {dataset.classes[labels.label[earlier]]} box {overlap}"
            remove(int(objects[later]), TWO_CLASSES, reason, 0.5)
    return findings
