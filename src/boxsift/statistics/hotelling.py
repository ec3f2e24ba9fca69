"""Hotelling's two-sample T² test, by permutation (domain thesis, equations 15 to 20)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boxsift.statistics.effects import LEVEL

_PERMUTATIONS_AT_ONCE = 500


@dataclass(frozen=True)
class Difference:
    """`distance` is Mahalanobis's: how many standard deviations lie between the two means.

    It is corrected for what noise alone would give, and so are `low` and `high`, its interval.
    """

    t2: float
    p: float
    distance: float
    low: float
    high: float
    chance: float  # the control: 95% of the permutations give a smaller distance


def knee(shares: NDArray[np.floating]) -> int:
    """How many components to keep: up to the one furthest below the line from first to last."""
    return int((np.linspace(shares[0], shares[-1], len(shares)) - shares).argmax()) + 1


def large_sample(variables: int) -> int:
    """Equation 20: the size at which T²'s critical value is as near its limit as t²'s is at 30."""
    from scipy.special import chdtri, fdtri

    def excess(count: int, freedom: NDArray[np.int64] | int) -> NDArray[np.float64]:
        rest = freedom - count + 1
        return freedom * count / rest * fdtri(count, rest, LEVEL) / chdtri(count, 1 - LEVEL)

    sizes = np.arange(variables + 1, 31 * variables + 1)
    return int(sizes[(excess(variables, sizes) <= excess(1, 30) + 1e-9).argmax()])


def hotelling(
    points: NDArray[np.floating], is_first: NDArray[np.bool_], blocks: NDArray[np.integer],
    permutations: int, random: np.random.Generator,
) -> Difference:  # fmt: skip
    """Do two sets of points have the same mean? Sides are permuted only within each block.

    The covariance of all the points is the same under any permutation. Once they are whitened by
    it, T² follows from the sum of one side, so a permutation costs one product.
    """
    order = np.argsort(blocks, kind="stable")
    points, is_first, blocks = points[order].astype(float), is_first[order], blocks[order]
    basis, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    basis = basis[:, lengths > 1e-9 * np.linalg.norm(points)]
    (count, variables), first = basis.shape, int(is_first.sum())
    if not variables:
        return Difference(0.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    weight = first * (count - first) / count

    def t2_of(sides: NDArray[np.bool_]) -> NDArray[np.float64]:
        between = (np.square(sides @ basis).sum(axis=-1) / weight).clip(max=1 - 1e-12)
        return (count - 2) * between / (1 - between)

    def permuted(times: int) -> NDArray[np.float64]:
        sides = np.tile(is_first, (times, 1))
        for block in np.split(sides, np.flatnonzero(np.diff(blocks)) + 1, axis=1):
            random.permuted(block, axis=1, out=block)
        return t2_of(sides)

    t2 = float(t2_of(is_first))
    starts = range(0, permutations, _PERMUTATIONS_AT_ONCE)
    null = np.concatenate([permuted(min(_PERMUTATIONS_AT_ONCE, permutations - s)) for s in starts])
    p = (1 + int((null >= t2 * (1 - 1e-9)).sum())) / (1 + permutations)

    def distance(t2: float) -> float:
        shrink = max(0, count - variables - 3) / (count - 2)
        noise = min(variables, shrink * null.mean())  # pairs have less than independent points
        return float(np.sqrt(max(0, shrink * t2 - noise) / weight))

    low, high = (float(np.sqrt(end / weight)) for end in _noncentralities(t2, count, variables))
    found = distance(t2)
    return Difference(
        t2, p, found, min(low, found), max(high, found), distance(np.quantile(null, LEVEL))
    )


def _noncentralities(t2: float, count: int, variables: int) -> list[float]:
    """The ends of the interval, by inverting the noncentral F distribution."""
    from scipy.special import fdtr, ncfdtrinc

    rest = count - variables - 1
    f = t2 * rest / (variables * (count - 2))
    tail = (1 - LEVEL) / 2
    low = ncfdtrinc(variables, rest, 1 - tail, f) if fdtr(variables, rest, f) > 1 - tail else 0
    # An F far under 1, as pairs give, would otherwise rule out every distance.
    return [float(low), float(ncfdtrinc(variables, rest, tail, max(f, 1)))]
