"""Makes one set of boxes of several annotators' work on an image."""

from collections.abc import Sequence

import numpy as np

from boxsift.formats.shapes import Corners, overlaps

SAME_OBJECT_IOU = 0.6
Labelled = tuple[str | None, Corners]


def joined(annotations: Sequence[Sequence[Labelled]]) -> list[Labelled]:
    """Every object that anybody drew, once, as the first of them drew it.

    A box stands for at most one box of each later annotator, so a dense group stays whole.
    """
    kept: list[Labelled] = []
    for boxes in annotations:
        matches = _matches(kept, boxes) if kept and boxes else {}
        kept += [box for number, box in enumerate(boxes) if number not in matches]
    return kept


def _matches(earlier: Sequence[Labelled], later: Sequence[Labelled]) -> dict[int, int]:
    """For boxes of `later`, the same object in `earlier`. The best overlaps go first."""
    iou = overlaps(*(np.array([corners for _, corners in some]) for some in (later, earlier)))
    pairs = np.argwhere(iou >= SAME_OBJECT_IOU).tolist()
    matches: dict[int, int] = {}
    for new, old in sorted(pairs, key=lambda pair: -iou[pair[0], pair[1]]):
        if later[new][0] == earlier[old][0] and new not in matches and old not in matches.values():
            matches[new] = old
    return matches
