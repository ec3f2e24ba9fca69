"""COCO's greedy matching of detections to true boxes.

Each pair of a size range and an IoU threshold is a *setting* and owns one bit of a 64-bit word,
so one pass over the boxes settles all forty settings of the COCO protocol.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.boxes import Detections, Truth

HIT, MISS, NOT_COUNTED = 1, 0, -1
MAX_DETECTIONS = 100  # per image and class
THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10))
SIZES = {  # ranges of area, both ends included
    "all": (0.0, 1e10),
    "small": (0.0, 32.0**2),
    "medium": (32.0**2, 96.0**2),
    "large": (96.0**2, 1e10),
}

Bits = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Matches:
    """What became of each box. Bit `size * len(thresholds) + threshold` stands for a setting."""

    hit: Bits  # per detection: where it found a true box
    miss: Bits  # per detection: where it is a false alarm; with neither bit it is not counted
    rank: NDArray[np.int32]  # per detection: its place by score within its image and class, from 0
    wanted: Bits  # per true box: where it has to be found


def outcomes(truth: Truth, detections: Detections, iou: float = 0.5) -> NDArray[np.int8]:
    """`HIT`, `MISS` or `NOT_COUNTED` for each detection, in their own order, over all sizes."""
    matches = match(truth, detections, [iou], [SIZES["all"]])
    return (2 * matches.hit + matches.miss - 1).astype(np.int8)


def match(
    truth: Truth,
    detections: Detections,
    thresholds: Sequence[float] = THRESHOLDS,
    sizes: Sequence[tuple[float, float]] = tuple(SIZES.values()),
) -> Matches:
    """Match as pycocotools does, at every threshold in every size range.

    Images are independent, so the matches of any subset of images are that subset of the matches.
    """
    if len(thresholds) * len(sizes) > 63:
        raise ValueError("at most 63 pairs of a threshold and a size range fit in one pass")
    if min(truth.label.min(initial=0), detections.label.min(initial=0)) < 0:
        raise ValueError("labels must not be negative")
    settings = 1 << np.arange(len(sizes) * len(thresholds), dtype=np.int64).reshape(len(sizes), -1)
    true_xyxy, found_xyxy = _plain(truth.xyxy, np.float64), _plain(detections.xyxy, np.float64)
    found_area = _areas(found_xyxy)
    wanted = np.where(truth.ignore, 0, _within(truth.area, sizes, settings.sum(axis=1)))
    miss = _within(found_area, sizes, settings.sum(axis=1))
    hit, rank = np.zeros_like(miss), np.zeros(len(miss), np.int32)
    _match_images(
        (_plain(truth.image, np.int32), _plain(truth.label, np.int32), true_xyxy),
        (_areas(true_xyxy), _plain(truth.ignore, np.bool_), wanted),
        (_plain(detections.image, np.int32), _plain(detections.label, np.int32), found_xyxy),
        (found_area, _plain(detections.score, np.float64)),
        (np.minimum(thresholds, 1 - 1e-10), settings.sum(axis=0)),
        (hit, miss, rank),
    )
    return Matches(hit, miss, rank, wanted)


def _plain(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """One array type for each argument, so that the kernels are compiled once."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _within(area: NDArray[np.floating], sizes: Sequence[tuple[float, float]], bits: Bits) -> Bits:
    """For each area, the bits of the size ranges that hold it."""
    held = np.zeros(len(area), np.int64)
    for (low, high), size_bits in zip(sizes, bits, strict=True):
        held |= ((area >= low) & (area <= high)) * size_bits
    return held


@njit(cache=True, nogil=True, inline="always")
def _side(low: float, high: float) -> float:
    """The width as a COCO file wrote it: (0.3 + 32) - 0.3 is not 32, and ties depend on it."""
    written = np.rint((high - low) * 1e6) / 1e6
    return written if low + written == high else high - low


@njit(cache=True, nogil=True)
def _areas(xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    areas = np.empty(len(xyxy))
    for box in range(len(xyxy)):
        areas[box] = _side(xyxy[box, 0], xyxy[box, 2]) * _side(xyxy[box, 1], xyxy[box, 3])
    return areas


@njit(cache=True, nogil=True)
def _match_images(
    true: Any, true_extra: Any, found: Any, found_extra: Any, levels: Any, out: Any
) -> None:
    """Fill `hit` and `rank`, and clear the bits of `miss` where a detection matched anything."""
    true_image, true_label, true_xyxy = true
    true_area, crowd, wanted = true_extra
    image, label, xyxy = found
    area, score = found_extra
    thresholds, threshold_bits = levels
    hit, miss, rank = out
    if len(image) == 0:
        return
    lowest = thresholds.min()
    seen = np.zeros(label.max() + 1, np.int32)
    taken = np.zeros(len(true_image), np.int64)
    near, near_iou = np.empty(len(true_image), np.int64), np.empty(len(true_image))
    stop = true_stop = 0
    while stop < len(image):
        start, true_start = stop, true_stop
        while stop < len(image) and image[stop] == image[start]:
            stop += 1
        while true_start < len(true_image) and true_image[true_start] < image[start]:
            true_start += 1
        true_stop = true_start
        while true_stop < len(true_image) and true_image[true_stop] == image[start]:
            true_stop += 1

        for d in start + np.argsort(-score[start:stop], kind="mergesort"):
            rank[d] = seen[label[d]]
            seen[label[d]] += 1
            if rank[d] >= MAX_DETECTIONS:
                miss[d] = 0
                continue

            # The true boxes within reach, best overlap first; of equals, the later one.
            count = 0
            for t in range(true_start, true_stop):
                width = min(xyxy[d, 2], true_xyxy[t, 2]) - max(xyxy[d, 0], true_xyxy[t, 0])
                height = min(xyxy[d, 3], true_xyxy[t, 3]) - max(xyxy[d, 1], true_xyxy[t, 1])
                if not ((true_label[t] == label[d]) & (width > 0) & (height > 0)):
                    continue
                shared = width * height
                whole = area[d] if crowd[t] else area[d] + true_area[t] - shared
                if whole > 0 and shared / whole >= lowest:
                    place = count
                    while place > 0 and near_iou[place - 1] <= shared / whole:
                        near[place], near_iou[place] = near[place - 1], near_iou[place - 1]
                        place -= 1
                    near[place], near_iou[place] = t, shared / whole
                    count += 1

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
            miss[d] &= ~matched

        for d in range(start, stop):
            seen[label[d]] = 0
