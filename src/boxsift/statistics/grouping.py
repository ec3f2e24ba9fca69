"""Sorts numbers and vectors into a few groups, and finds the directions in which vectors vary."""

from contextlib import suppress
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

_CUTS_TRIED = 60
_STARTS, _STEPS = 8, 20


def principal_axes(
    vectors: NDArray[np.floating], most: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The first axes as columns, and the share of the variance that lies along each.

    Axes along which nothing varies are left out, so identical vectors have none.
    """
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    squares, axes = np.linalg.eigh(centred.T @ centred)
    first = np.flatnonzero(squares > 1e-10 * np.square(vectors, dtype=float).sum())[::-1][:most]
    axes = axes[:, first]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(first))])  # LAPACKs differ
    return axes * signs, squares[first] / squares.sum()


def natural_cuts(values: NDArray[np.floating], parts: int, fewest: int) -> list[float]:
    """Where the second and later parts start, so that each varies least (Otsu's rule).

    Each part has `fewest` values at least. Where ties forbid so many parts there are fewer.
    """
    ordered = np.sort(values)
    ranks = np.linspace(fewest, len(ordered) - fewest, _CUTS_TRIED).astype(int)
    if len(ordered) < 2 * fewest:
        return []
    ends = (np.searchsorted(ordered, ordered[ranks], side) for side in ("left", "right"))
    places, sums = np.union1d(*ends), np.append(0, np.cumsum(ordered - ordered.mean()))
    for count in range(min(parts - 1, len(places)), 0, -1):
        bounds = np.array([(0, *cuts, len(ordered)) for cuts in combinations(places, count)])
        bounds = bounds[np.diff(bounds).min(axis=1) >= fewest]
        if len(bounds):
            between = (np.diff(sums[bounds]) ** 2 / np.diff(bounds)).sum(axis=1)
            return ordered[bounds[between.argmax(), 1:-1]].tolist()
    return []


def cluster_centres(
    points: NDArray[np.floating], count: int, random: np.random.Generator
) -> list[NDArray[np.float64]]:
    """The centres that k-means finds from several starts, the tightest first."""
    from scipy.cluster.vq import ClusterError, kmeans2, vq

    if len(np.unique(points, axis=0)) < count:
        return []
    found = []
    for _ in range(_STARTS):
        with suppress(ClusterError):  # a cluster lost all its points
            found.append(
                kmeans2(points, count, _STEPS, minit="++", missing="raise", seed=random)[0]
            )
    return sorted(found, key=lambda centres: np.square(vq(points, centres)[1]).sum())
