"""A3 of the domain thesis: iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011).

The label with the fewest rows left is dealt out first, each row to the part that most lacks that
label. Unlike the paper's, the parts here have exactly the sizes asked for: a full one gets no more.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.sampling.stock import Stock

TITLE = "iterative (A3)"


def sample(
    stock: Stock, candidates: NDArray[np.int64], size: int, random: np.random.Generator
) -> NDArray[np.int64]:
    values = [codes[candidates] for codes in stock.codes]
    labels = np.hstack([each[:, None] == np.unique(each) for each in values])
    return candidates[stratify(labels, [size, len(candidates) - size], random) == 0]


def stratify(
    labels: NDArray[np.bool_], sizes: Sequence[int], random: np.random.Generator
) -> NDArray[np.int64]:
    """Each row's part. `labels` is rows x labels, and `sizes` add up to the rows."""
    if sum(sizes) != len(labels) or min(sizes) < 0:
        raise ValueError("the parts' sizes must add up to the number of rows")
    order, part = random.permutation(len(labels)), np.empty(len(labels), np.int64)
    shuffled = np.ascontiguousarray(labels, bool).take(order, axis=0)
    part[order] = _deal(shuffled, np.array(sizes, np.int64))
    return part


@njit(cache=True, nogil=True)
def _deal(labels: Any, sizes: Any) -> Any:
    rows, width = labels.shape
    left, room, part = np.zeros(width, np.int64), sizes.copy(), np.full(rows, -1)
    for row in range(rows):
        for label in range(width):
            left[label] += labels[row, label]
    lacks = np.outer(sizes / max(rows, 1), left.astype(np.float64))
    while True:
        rarest = -1  # once no label is left, the rows without any fill the room that remains
        for label in range(width):
            if left[label] and (rarest < 0 or left[label] < left[rarest]):
                rarest = label
        for row in range(rows):
            if part[row] >= 0 or (rarest >= 0 and not labels[row, rarest]):
                continue
            best, most = -1, (-np.inf, 0)
            for each in range(len(sizes)):
                need = (lacks[each, rarest] if rarest >= 0 else 0.0, room[each])
                if room[each] and need > most:
                    best, most = each, need
            part[row] = best
            room[best] -= 1
            for label in range(width):
                lacks[best, label] -= labels[row, label]
                left[label] -= labels[row, label]
        if rarest < 0:
            return part
