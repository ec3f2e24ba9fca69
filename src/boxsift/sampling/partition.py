"""Deals whole groups into parts so that each part gets its share of everything that is counted.

A part that should hold the share `r` of a column, and holds `h`, costs `(h - r)² / r`. The groups
that are hardest to place go first, each where it adds least cost. Then groups are moved, and
swapped in pairs, while that lowers the cost.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

_ENOUGH_GROUPS = 5  # in the smallest part, for a column to count in full
_SIZE_WEIGHT = 0.5  # of the parts' sizes, against all other columns together
_ROUNDS, _SWAPS_PER_ROUND, _MOST_PARTNERS = 12, 60_000, 32
_GROUPS_OVER_STARTS, _MOST_STARTS = 2_000, 40  # few groups leave deep local minima


def partition(
    counts: Any, ratios: Sequence[float], groups: NDArray[np.integer], random: np.random.Generator
) -> NDArray[np.int64]:
    """Each row's part, numbered as `ratios` are. No group is in two parts, and no part is empty.

    `counts` is rows x columns, dense or sparse, such as each image's boxes of each class. The
    parts get their ratios of the rows and of every column, as nearly as the groups allow.

    >>> counts = np.array([[1], [1], [5], [5]])
    >>> part = partition(counts, [1, 1], np.arange(4), np.random.default_rng(0))
    >>> np.bincount(part, counts[:, 0])
    array([6., 6.])
    """
    wanted = np.asarray(ratios, float) / np.sum(ratios)
    group = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group)
    if len(sizes) < len(wanted) or not (wanted > 0).all():
        raise ValueError("every part needs a ratio above zero, and a group")
    shares = _weighted_shares(totals_by(group, counts), sizes, wanted.min())
    lengths = (shares * shares).sum(axis=1)
    rows = shares.indptr.astype(np.int64), shares.indices.astype(np.int32), shares.data, lengths
    partners = int(np.clip(_SWAPS_PER_ROUND // len(sizes), 1, _MOST_PARTNERS))

    def attempt() -> tuple[float, NDArray[np.int64]]:
        order = np.argsort(-lengths * random.lognormal(0, 1, len(sizes)), kind="stable")
        part, held = np.full(len(sizes), -1), np.zeros((shares.shape[1], len(wanted)))
        _settle(*rows, wanted, order, part, held)
        for _ in range(_ROUNDS):
            pairs = random.integers(len(sizes), size=(min(len(sizes), _SWAPS_PER_ROUND), partners))
            order = random.permutation(len(sizes))
            changes = _swap(*rows, wanted, order, pairs, part, held)
            if not changes + _settle(*rows, wanted, order, part, held):
                break
        return float((held**2 / wanted).sum()), part

    starts = int(np.clip(_GROUPS_OVER_STARTS // len(sizes), 1, _MOST_STARTS))
    return min((attempt() for _ in range(starts)), key=lambda found: found[0])[1][group]


def totals_by(codes: NDArray[np.integer], counts: Any) -> csr_array:
    """The sum of the rows of `counts` for each code from 0."""
    rows = np.arange(len(codes))
    return csr_array((np.ones(len(codes)), (codes, rows))) @ csr_array(counts)


def _weighted_shares(counts: csr_array, sizes: NDArray[np.int64], smallest: float) -> csr_array:
    """Each group's share of each column and of the rows, times the root of the column's weight.

    A column that lies in a handful of groups cannot be even, and must not upset those that can.
    """
    totals = counts.sum(axis=0)
    shares = counts[:, totals > 0] * (1 / totals[totals > 0])
    in_effect = 1 / (shares * shares).sum(axis=0)  # Kish's number of groups
    weights = np.minimum(1, in_effect * smallest / _ENOUGH_GROUPS)
    of_rows = sizes / sizes.sum() * np.sqrt(max(1, _SIZE_WEIGHT * weights.sum()))
    return csr_array(hstack([shares * np.sqrt(weights), csr_array(of_rows[:, None])], "csr"))


@njit(cache=True, nogil=True)
def _settle(
    starts: Any, columns: Any, shares: Any, lengths: Any, wanted: Any, order: Any, part: Any,
    held: Any,
) -> int:  # fmt: skip
    """Put each group where it costs least, and say how many moved. Part -1 is not yet placed."""
    members, overlap, moved = np.zeros(len(wanted), np.int64), np.zeros(len(wanted)), 0
    for own in part:
        if own >= 0:
            members[own] += 1
    waiting, empty = len(part) - members.sum(), (members == 0).sum()
    for group in order:
        own = part[group]
        if own >= 0 and members[own] == 1:
            continue
        overlap[:] = 0
        for at in range(starts[group], starts[group + 1]):
            for each in range(len(wanted)):
                overlap[each] += held[columns[at], each] * shares[at]
        best, least = own, np.inf
        if own >= 0:
            least = (2 * overlap[own] - lengths[group]) / wanted[own] * (1 - 1e-12)
        for each in range(len(wanted)):
            cost = (2 * overlap[each] + lengths[group]) / wanted[each]
            if cost < least and (waiting > empty or empty == 0 or members[each] == 0):
                best, least = each, cost
        if best != own:
            if own >= 0:
                members[own] -= 1
            else:
                waiting -= 1
            empty -= members[best] == 0
            members[best] += 1
            moved += 1
            _move(starts, columns, shares, group, best, part, held)
    return moved


@njit(cache=True, nogil=True)
def _swap(
    starts: Any, columns: Any, shares: Any, lengths: Any, wanted: Any, order: Any, partners: Any,
    part: Any, held: Any,
) -> int:  # fmt: skip
    """Swap each of the first groups of `order` with the best of its partners, if one helps."""
    spread, swapped = np.zeros(len(held)), 0
    for turn in range(len(partners)):
        group = order[turn]
        own, best, least = part[group], -1, -1e-12 * lengths[group]
        for at in range(starts[group], starts[group + 1]):
            spread[columns[at]] = shares[at]
        for other in partners[turn]:
            its = part[other]
            if its == own:
                continue
            slope, common = 0.0, 0.0
            for each, sign in ((group, 1.0), (other, -1.0)):
                for at in range(starts[each], starts[each + 1]):
                    column = columns[at]
                    fuller = held[column, its] / wanted[its] - held[column, own] / wanted[own]
                    slope += sign * shares[at] * fuller
                    if sign < 0:
                        common += shares[at] * spread[column]
            distance = lengths[group] + lengths[other] - 2 * common
            change = 2 * slope + distance * (1 / wanted[own] + 1 / wanted[its])
            if change < least:
                best, least = other, change
        for at in range(starts[group], starts[group + 1]):
            spread[columns[at]] = 0
        if best >= 0:
            _move(starts, columns, shares, group, part[best], part, held)
            _move(starts, columns, shares, best, own, part, held)
            swapped += 1
    return swapped


@njit(cache=True, nogil=True)
def _move(
    starts: Any, columns: Any, shares: Any, group: int, to: int, part: Any, held: Any
) -> None:
    for at in range(starts[group], starts[group + 1]):
        held[columns[at], to] += shares[at]
        if part[group] >= 0:
            held[columns[at], part[group]] -= shares[at]
    part[group] = to
