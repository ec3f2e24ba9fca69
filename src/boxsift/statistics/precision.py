"""COCO's average precision: the mean of the best precision at 101 levels of recall."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from boxsift.boxes import Detections, Truth
from boxsift.cores import on_all_cores
from boxsift.statistics.matching import SIZES, THRESHOLDS, Matches

RECALL_LEVELS = np.linspace(0, 1, 101)
FIGURES = (  # in the order of pycocotools' summary
    *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
    *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
)
_LEVELS, _SIZES = len(THRESHOLDS), len(SIZES)
_SETTINGS = _LEVELS * _SIZES


def coco_figures(
    truth: Truth,
    detections: Detections,
    matches: Matches,
    classes: int,
    groupings: Sequence[NDArray[np.integer]],
) -> list[NDArray[np.float64]]:
    """For each grouping of the images, an array of groups x classes x `FIGURES`.

    `matches` is what `match` gives by default. A grouping holds a number from 0 for each image,
    and each group is scored as if it were the whole dataset. A figure is NaN without true boxes.
    Of equal scores, the detection that comes first ranks first.
    """
    needed = [_true_counts(truth, matches, classes, groups) for groups in groupings]
    figures = [np.full((len(counts), classes, len(FIGURES)), np.nan) for counts in needed]
    outcome = (matches.hit, matches.miss, matches.rank)
    by_class = _split(detections.label, classes)

    def score_class(label: int) -> None:
        ranked = by_class[label].take(best_first(detections.score.take(by_class[label])))
        for groups, counts, out in zip(groupings, needed, figures, strict=True):
            if len(counts) == 1:
                parts = [ranked]
            else:
                parts = [ranked[at] for at in _split(groups[detections.image[ranked]], len(counts))]
            for group in np.flatnonzero(counts[:, label, 0]):
                hit, miss, rank = (column.take(parts[group]) for column in outcome)
                _summarise(hit, miss, rank, counts[group, label], out[group, label])

    present = np.unique(truth.label).tolist()
    list(on_all_cores(score_class, sorted(present, key=lambda label: -len(by_class[label]))))
    return figures


def best_first(scores: NDArray[np.floating]) -> NDArray[np.int64]:
    """A stable order by falling score. Two of NumPy's vector sorts beat its stable one."""
    order = np.argsort(-scores)
    ranked = scores[order]
    order[1:] += np.cumsum(ranked[1:] != ranked[:-1]) << 32
    order.sort()
    return order & (2**32 - 1)


def _split(codes: NDArray[np.integer], count: int) -> list[NDArray[np.intp]]:
    """For each code, where it occurs."""
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
    return np.split(order, np.cumsum(np.bincount(codes, minlength=count))[:-1])


def _true_counts(
    truth: Truth, matches: Matches, classes: int, groups: NDArray[np.integer]
) -> NDArray[np.int64]:
    """The boxes to find: groups x classes x sizes."""
    shape, group = (int(groups.max(initial=0)) + 1, classes), groups[truth.image]
    sizes = [matches.wanted >> (size * _LEVELS) & 1 == 1 for size in range(_SIZES)]
    return np.stack([tally(group[held], truth.label[held], shape) for held in sizes], axis=2)


def tally(
    group: NDArray[np.integer], label: NDArray[np.integer], shape: tuple[int, int]
) -> NDArray[np.int64]:
    """How often each pair of a group and a label occurs."""
    cell = group.astype(np.int64) * shape[1] + label
    return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)


@njit(cache=True, nogil=True)
def _summarise(hit: Any, miss: Any, rank: Any, true_boxes: Any, out: Any) -> None:
    """Write the `FIGURES` of one class's ranked detections to `out`."""
    misses, hits = np.zeros(_SETTINGS, np.int64), np.zeros(_SETTINGS, np.int64)
    misses_before = np.empty((_SETTINGS, true_boxes.max()), np.int32)
    in_first = in_first_ten = 0
    for d in range(len(hit)):
        bits = miss[d]
        for setting in range(len(misses)):
            misses[setting] += bits >> setting & 1
        bits = hit[d]
        while bits:
            setting = trailing_zeros(bits)  # type: ignore[call-arg]
            bits &= bits - 1
            misses_before[setting, hits[setting]] = misses[setting]
            hits[setting] += 1
            in_first += (setting < _LEVELS) & (rank[d] < 1)
            in_first_ten += (setting < _LEVELS) & (rank[d] < 10)

    for size in range(_SIZES):
        if true_boxes[size] == 0:
            continue
        precision = recall = 0.0
        for setting in range(size * _LEVELS, (size + 1) * _LEVELS):
            area = _area_under_curve(misses_before[setting][: hits[setting]], true_boxes[size])
            precision += area
            recall += hits[setting] / true_boxes[size]
            if setting == 0 or setting == 5:  # IoU 0.5 and 0.75
                out[1 + setting // 5] = area
        out[2 + size if size else 0] = precision / _LEVELS
        out[8 + size] = recall / _LEVELS
    out[6] = in_first / true_boxes[0] / _LEVELS
    out[7] = in_first_ten / true_boxes[0] / _LEVELS


@njit(cache=True, nogil=True, error_model="numpy")
def _area_under_curve(misses_before: Any, true_boxes: int) -> float:
    """AP from the number of misses ahead of each hit: precision peaks only at hits."""
    total = best = 0.0
    hits = len(misses_before)
    for level in RECALL_LEVELS[::-1]:
        while hits > 0 and hits / true_boxes >= level:
            best = max(best, hits / (hits + misses_before[hits - 1]))
            hits -= 1
        total += best
    return total / len(RECALL_LEVELS)
