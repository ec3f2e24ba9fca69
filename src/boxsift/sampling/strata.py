"""Stratified sampling by label powerset: each combination of attribute values is one stratum."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def powerset(
    codes: Sequence[NDArray[np.integer]], most: int
) -> tuple[NDArray[np.int64], list[int]]:
    """Each image's stratum, and which of the attributes `codes` the strata combine.

    The first attribute always counts. A later one is left out if it would make more than `most`
    strata, since strata of one or two images stratify nothing.
    """
    strata, used = np.unique(codes[0], return_inverse=True)[1], [0]
    for index in range(1, len(codes)):
        values = np.unique(codes[index], return_inverse=True)[1]
        kinds, finer = np.unique(strata * (values.max() + 1) + values, return_inverse=True)
        if len(kinds) <= most:
            strata, used = finer, [*used, index]
    return strata, used


def stratified_order(
    candidates: NDArray[np.int64], strata: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.int64]:
    """The candidates in a random order of which every beginning is a stratified sample.

    The random numbers belong to the images, so the same generator with fewer candidates gives
    nearly the same order.
    """
    luck, offsets = random.random(len(strata)), random.random(strata.max() + 1)
    candidates = candidates[np.lexsort((luck[candidates], strata[candidates]))]
    stratum = strata[candidates]
    rank = np.arange(len(stratum)) - np.searchsorted(stratum, stratum)
    return candidates[np.argsort((rank + offsets[stratum]) / np.bincount(stratum)[stratum])]
