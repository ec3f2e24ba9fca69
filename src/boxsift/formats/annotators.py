"""Makes one set of boxes of several annotators' work on an image."""

from collections.abc import Sequence

import numpy as np

from boxsift.formats.shapes import Corners, overlaps_by_row

SAME_OBJECT_IOU = 0.6
_MOST_CANDIDATES = 16  # for each box, so that a heap of boxes on one spot takes little memory
Labelled = tuple[str | None, Corners]


def joined(annotations: Sequence[Sequence[Labelled]]) -> list[Labelled]:
    """Every object that anybody drew, once, as the first of them drew it.

    A box stands for at most one box of each later annotator, so a dense group stays whole.
    """
    kept: list[Labelled] = []
    for boxes in annotations:
        repeated = _repeated(kept, boxes) if kept and boxes else set()
        kept += [box for number, box in enumerate(boxes) if number not in repeated]
    return kept


def _repeated(earlier: Sequence[Labelled], later: Sequence[Labelled]) -> set[int]:
    """The boxes of `later` that `earlier` has too. The best overlaps are paired first."""
    new_xyxy, old_xyxy = (np.array([corners for _, corners in some]) for some in (later, earlier))
    names = np.array([name for name, _ in earlier], object)
    pairs = []
    for new, iou in enumerate(overlaps_by_row(new_xyxy, old_xyxy)):
        near = np.flatnonzero(iou >= SAME_OBJECT_IOU)
        near = near[names[near] == later[new][0]]
        best = near[np.argsort(-iou[near], kind="stable")[:_MOST_CANDIDATES]]
        pairs += [(-iou[old], new, old) for old in best.tolist()]
    repeated, taken = set(), set()
    for _, new, old in sorted(pairs):
        if new not in repeated and old not in taken:
            repeated.add(new)
            taken.add(old)
    return repeated
