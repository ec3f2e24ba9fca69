"""The pairs of boxes that touch, within each image."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Boxes
from boxsift.vision.geometry import area, box_at, compiled, intersection

MOST_PARTNERS = 64  # of one box, those with the greatest IoU; so a pile of boxes fits in memory


class Overlaps(NamedTuple):
    first: NDArray[np.int64]  # an index into the first boxes
    second: NDArray[np.int64]
    iou: NDArray[np.float32]
    inside: NDArray[np.float32]  # the share of the first box that the second covers
    same_class: NDArray[np.bool_]

    def where(self, which: NDArray[Any]) -> "Overlaps":
        return Overlaps(*(column[which] for column in self))


def overlaps(first: Boxes, second: Boxes) -> Overlaps:
    starts, ends = (np.searchsorted(second.image, first.image, side) for side in ("left", "right"))
    ones, others = (np.ascontiguousarray(boxes.xyxy, np.float64) for boxes in (first, second))
    (a, b), (iou, inside) = _touching(ones, others, starts, ends)
    return Overlaps(a, b, iou, inside, first.label[a] == second.label[b])


def greatest(index: NDArray[np.int64], values: NDArray[Any], count: int) -> NDArray[np.float32]:
    """The greatest of the values at each index, or 0."""
    most = np.zeros(count, np.float32)
    np.maximum.at(most, index, values.astype(np.float32))
    return most


@compiled
def _touching(first: Any, second: Any, starts: Any, ends: Any) -> Any:
    counts = np.zeros(len(first), np.int64)
    for i in range(len(first)):
        for j in range(starts[i], ends[i]):
            counts[i] += intersection(box_at(first, i), box_at(second, j)) > 0
            if counts[i] == MOST_PARTNERS:
                break
    pairs, shares = np.empty((2, counts.sum()), np.int64), np.empty((2, counts.sum()), np.float32)
    end = 0
    for i in range(len(first)):
        a, start, end = box_at(first, i), end, end + counts[i]
        at, is_full = start, False  # once it is full, `at` is the worst pair so far
        for j in range(starts[i], ends[i]):
            b = box_at(second, j)
            shared = intersection(a, b)
            if shared <= 0:
                continue
            iou = np.float32(shared / (area(a) + area(b) - shared))
            if is_full and iou <= shares[0, at]:
                continue
            pairs[0, at], pairs[1, at], shares[0, at], shares[1, at] = i, j, iou, shared / area(a)
            is_full = is_full or at + 1 == end
            at = start + int(shares[0, start:end].argmin()) if is_full else at + 1
    return pairs, shares
