"""COCO's greedy matching of detections to true boxes.

Each pair of a size range and an IoU threshold is a *setting* and owns one bit of a 64-bit word,
so one pass over the boxes settles all forty settings of the COCO protocol.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.boxes import Boxes, Detections, Truth
from boxsift.cores import on_all_cores

HIT, MISS, NOT_COUNTED = 1, 0, -1
MAX_DETECTIONS = 100  # per image and class
THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10))
SIZES = {  # ranges of area, both ends included
    "all": (0.0, 1e10),
    "small": (0.0, 32.0**2),
    "medium": (32.0**2, 96.0**2),
    "large": (96.0**2, 1e10),
}
PART_DETECTIONS = 100_000  # what one thread takes on at a time

Bits = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Matches:
    """What became of each box. Bit `size * len(thresholds) + threshold` stands for a setting."""

    hit: Bits  # per detection: where it found a true box
    miss: Bits  # per detection: where it is a false alarm; with neither bit it is not counted
    rank: NDArray[np.int32]  # per detection: its place by score within its image and class, from 0
    wanted: Bits  # per true box: where it has to be found


def outcomes(truth: Truth, detections: Detections, iou: float = 0.5) -> NDArray[np.int8]:
    """`HIT`, `MISS` or `NOT_COUNTED` for each detection, in their own order, over all sizes.

    Unlike COCO it counts every detection, so that a crowded image can be found in full.
    """
    matches = match(truth, detections, [iou], [SIZES["all"]], most=len(detections))
    return (2 * matches.hit + matches.miss - 1).astype(np.int8)


def match(
    truth: Truth,
    detections: Detections,
    thresholds: Sequence[float] = THRESHOLDS,
    sizes: Sequence[tuple[float, float]] = tuple(SIZES.values()),
    most: int = MAX_DETECTIONS,
) -> Matches:
    """Match as pycocotools does, at every threshold in every size range.

    Only the best `most` detections of each image and class count.
    Images are independent, so the matches of any subset of images are that subset of the matches.
    """
    if len(thresholds) * len(sizes) > 63:
        raise ValueError("at most 63 pairs of a threshold and a size range fit in one pass")
    if min(truth.label.min(initial=0), detections.label.min(initial=0)) < 0:
        raise ValueError("labels must not be negative")
    if np.isnan(detections.score).any():
        raise ValueError("scores must not be NaN")
    settings = 1 << np.arange(len(sizes) * len(thresholds), dtype=np.int64).reshape(len(sizes), -1)
    ranges = (np.array(sizes, np.float64), settings.sum(axis=1))
    levels = (np.minimum(thresholds, 1 - 1e-10), settings.sum(axis=0))
    wanted = np.where(truth.ignore, 0, _each_within(_plain(truth.area, np.float64), ranges))
    true = (*_columns(truth), _plain(truth.ignore, np.bool_), wanted)
    found = (*_columns(detections), _plain(detections.score, np.float64))
    hit, miss = np.zeros(len(detections), np.int64), np.zeros(len(detections), np.int64)
    rank = np.zeros(len(detections), np.int32)

    def match_part(span: tuple[int, int]) -> None:
        part = slice(*span)
        out = (hit[part], miss[part], rank[part])
        _match_images(true, tuple(column[part] for column in found), ranges, levels, most, out)

    starts = np.searchsorted(detections.image, detections.image[::PART_DETECTIONS])
    list(on_all_cores(match_part, list(pairwise([*np.unique(starts), len(detections)]))))
    return Matches(hit, miss, rank, wanted)


def _columns(boxes: Boxes) -> tuple[NDArray[Any], ...]:
    image, label = _plain(boxes.image, np.int32), _plain(boxes.label, np.int32)
    return image, label, _plain(boxes.xyxy, np.float64)


def _plain(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """One array type for each argument, so that the kernels are compiled once."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@njit(cache=True, inline="always")
def _within(area: float, limits: Any, size_bits: Bits) -> int:
    """The bits of the size ranges that hold an area."""
    bits = 0
    for size in range(len(limits)):
        bits |= size_bits[size] * ((area >= limits[size, 0]) & (area <= limits[size, 1]))
    return bits


@njit(cache=True, nogil=True)
def _each_within(areas: NDArray[np.float64], ranges: Any) -> Bits:
    limits, size_bits = ranges
    bits = np.empty(len(areas), np.int64)
    for box in range(len(areas)):
        bits[box] = _within(areas[box], limits, size_bits)
    return bits


@njit(cache=True, error_model="numpy")
def _side(low: float, high: float) -> float:
    """The width as a COCO file wrote it: (0.3 + 32) - 0.3 is not 32, and ties depend on it."""
    written = np.rint((high - low) * 1e6) / 1e6
    return written if low + written == high else high - low


@njit(cache=True, inline="always")
def _area(xyxy: NDArray[np.float64], box: int) -> float:
    return _side(xyxy[box, 0], xyxy[box, 2]) * _side(xyxy[box, 1], xyxy[box, 3])


@njit(cache=True)
def _falling(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """A stable order by falling score. For few, counting in vector registers beats sorting."""
    if len(scores) > 300:
        return np.argsort(-scores, kind="mergesort")
    order = np.arange(len(scores))
    for one in range(len(scores)):
        ahead = 0
        for other in range(len(scores)):
            tied = (scores[other] == scores[one]) & (other < one)
            ahead += (scores[other] > scores[one]) | tied
        order[ahead] = one
    return order


@njit(cache=True, nogil=True, error_model="numpy")
def _match_images(true: Any, found: Any, ranges: Any, levels: Any, most: int, out: Any) -> None:
    true_image, true_label, true_xyxy, crowd, wanted = true
    image, label, xyxy, score = found
    limits, size_bits = ranges
    thresholds, threshold_bits = levels
    hit, miss, rank = out
    lowest = thresholds.min()
    seen = np.zeros(label.max() + 1, np.int32)
    # An image's true boxes of each class, last first: from `first` through `following` to -1.
    first, following = np.full(len(seen), -1), np.empty(len(true_image), np.int64)
    taken = np.zeros(len(true_image), np.int64)
    near, near_iou = np.empty(len(true_image), np.int64), np.empty(len(true_image))
    stop = 0
    while stop < len(image):
        start = stop
        while stop < len(image) and image[stop] == image[start]:
            stop += 1
        true_start = np.searchsorted(true_image, image[start])
        true_stop = np.searchsorted(true_image, image[start], side="right")
        for d in range(start, stop):
            seen[label[d]], first[label[d]] = 0, -1
        for t in range(true_start, true_stop):
            if true_label[t] < len(first):
                following[t], first[true_label[t]] = first[true_label[t]], t

        for d in start + _falling(score[start:stop]):
            rank[d] = seen[label[d]]
            seen[label[d]] += 1
            if rank[d] >= most:
                continue
            area = _area(xyxy, d)

            # The true boxes within reach, best overlap first; of equals, the later one.
            count, upcoming = 0, first[label[d]]
            while upcoming >= 0:
                t, upcoming = upcoming, following[upcoming]
                width = min(xyxy[d, 2], true_xyxy[t, 2]) - max(xyxy[d, 0], true_xyxy[t, 0])
                height = min(xyxy[d, 3], true_xyxy[t, 3]) - max(xyxy[d, 1], true_xyxy[t, 1])
                if min(width, height) <= 0:
                    continue
                shared = width * height
                whole = area if crowd[t] else area + _area(true_xyxy, t) - shared
                if whole > 0 and shared / whole >= lowest:
                    near[count], near_iou[count] = t, shared / whole
                    count += 1
            if count > 1:
                order = _falling(near_iou[:count])
                near[:count], near_iou[:count] = near[order], near_iou[order]

            # Boxes that count come first; only then may a crowd or another size absorb it.
            matched = 0
            for counts in (True, False):
                for place in range(count):
                    t, bits = near[place], 0
                    for level in range(len(thresholds)):
                        bits |= threshold_bits[level] * (near_iou[place] >= thresholds[level])
                    bits &= (wanted[t] if counts else ~wanted[t]) & ~taken[t] & ~matched
                    matched |= bits
                    if not crowd[t]:
                        taken[t] |= bits
                if counts:
                    hit[d] = matched
            miss[d] = _within(area, limits, size_bits) & ~matched
