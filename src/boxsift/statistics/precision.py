"""COCO's average precision: the mean of the best precision at 101 levels of recall."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.statistics.matching import HIT, MISS

RECALL_LEVELS = np.linspace(0, 1, 101)


def average_precision(outcomes: NDArray[np.int8], true_boxes: int) -> float:
    """The AP of one class from its outcomes, highest score first. NaN without true boxes."""
    misses_before = np.cumsum(outcomes == MISS)[outcomes == HIT]
    return _area_under_curve(misses_before.astype(np.int32), int(true_boxes))


@njit(cache=True, nogil=True)
def _area_under_curve(misses_before: Any, true_boxes: int) -> float:
    """AP from the number of misses ahead of each hit: precision peaks only at hits."""
    if true_boxes == 0:
        return np.nan
    total = best = 0.0
    hits = len(misses_before)
    for level in RECALL_LEVELS[::-1]:
        while hits > 0 and hits / true_boxes >= level:
            best = max(best, hits / (hits + misses_before[hits - 1]))
            hits -= 1
        total += best
    return total / len(RECALL_LEVELS)
