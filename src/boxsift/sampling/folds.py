"""Folds that keep each group whole."""

import heapq

import numpy as np
from numpy.typing import NDArray


def group_folds(
    groups: NDArray[np.int64],
    marked: NDArray[np.bool_],
    strata: NDArray[np.int64],
    folds: int,
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """Each image's fold. The marked images are spread as evenly as groups allow, then the others.

    Groups of one size are dealt out stratum by stratum, so folds are stratified too.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    own, others = (np.bincount(group, which).astype(int) for which in (marked, ~marked))
    fold = np.zeros(len(first), np.int64)
    load = np.zeros(folds, int)
    for dealt, sizes in ((own > 0, own), (own == 0, others)):
        order = np.lexsort((random.random(len(first)), strata[first], -sizes))
        heap = sorted(zip(load.tolist(), range(folds), strict=True))
        for index in order[dealt[order]].tolist():
            size, emptiest = heap[0]
            fold[index] = emptiest
            heapq.heapreplace(heap, (size + int(sizes[index]), emptiest))
        load = np.bincount(fold[dealt], others[dealt], folds).astype(int)
    return fold[group]
