"""Pairs of training sets that differ only in whether they hold a value (domain thesis, §3.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.balancing import balance
from boxsift.sampling.strata import stratified_order

SMALLEST_SAMPLE = 60  # that a sample may shrink to
# Detecting costs time, and beyond these the noise of training outweighs that of scoring.
_MOST_OWN_SCORED, _MOST_REST_SCORED = 500, 160

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Twins:
    """Ascending rows. No group has images both in `validation` and in either training set."""

    with_value: Rows
    without_value: Rows
    validation: Rows


@dataclass(frozen=True, eq=False)
class Population:
    """The images that one value's experiment draws from."""

    has_value: NDArray[np.bool_]
    groups: NDArray[np.int64]
    strata: NDArray[np.int64]
    fold: NDArray[np.int64]

    def shortfall(self, share: float) -> tuple[int, int]:
        """How many more images with the value, and without, the smallest sample would need."""
        own, others = self._outside_any_fold()
        smallest = self._trained_on(SMALLEST_SAMPLE)
        return max(0, round(share * smallest) - own), max(0, smallest - others)

    def training_size(self, sample: int, share: float) -> int:
        """The sample less one fold, shrunk to what every fold leaves (equations 24 and 25).

        The twin needs a whole training set without the value, and some to spare for balancing.
        """
        own, others = self._outside_any_fold()
        possible = math.floor(min(own / share, others / (1 + share / 2)))
        return max(self._trained_on(SMALLEST_SAMPLE), min(self._trained_on(sample), possible))

    def twins(
        self,
        held_out: int,
        size: int,
        share: float,
        counts: NDArray[np.number],
        random: np.random.Generator,
    ) -> Twins:
        """A stratified training set from the other folds, its balanced twin, and what scores both.

        Both are scored on the held-out fold, and on images of the value from groups that neither
        happened to draw.
        """
        is_held_out = self.fold == held_out

        def drawn(which: NDArray[np.bool_]) -> Rows:
            return stratified_order(np.flatnonzero(which), self.strata, random)

        def preferring(rows: Rows, preferred: NDArray[np.bool_]) -> Rows:
            return rows[np.argsort(~preferred[rows], kind="stable")]

        with_count = max(1, round(share * size))
        own, others = drawn(self.has_value & ~is_held_out), drawn(~self.has_value & ~is_held_out)
        for_own, for_common, for_twin = self._matched_groups(own, others, size, share, random)
        common, others = np.split(preferring(others, for_common), [size - with_count])
        replacements, spare = np.split(preferring(others, for_twin), [with_count])
        with_value = np.union1d(common, preferring(own, for_own)[:with_count])
        wanted = counts[with_value].sum(axis=0)
        replacements = balance(counts, wanted, common, replacements, spare[for_twin[spare]])
        without_value = np.union1d(common, replacements)

        seen = np.isin(self.groups, self.groups[np.concatenate([with_value, replacements])])
        own = np.concatenate(
            [drawn(self.has_value & is_held_out), drawn(self.has_value & ~is_held_out & ~seen)]
        )
        rest = drawn(~self.has_value & is_held_out)
        return Twins(
            with_value, without_value, np.union1d(own[:_MOST_OWN_SCORED], rest[:_MOST_REST_SCORED])
        )

    def shared_luck(self, pairs: Sequence[Twins]) -> float:
        """The share of a pair's training variance that all pairs have in common, roughly.

        Pairs that trade the same groups share whatever is peculiar to those. That is the cosine
        between their trades, weighted by how often a training image repeats a group: where each
        is from a group of its own, the noise of training swamps the luck of the draw.
        """
        slots = self.groups.max() + 1
        held = np.array(
            [
                [
                    np.bincount(self.groups[rows], minlength=slots)
                    for rows in (p.with_value, p.without_value)
                ]
                for p in pairs
            ]
        )
        trades = held[:, 0] - held[:, 1]
        trades = trades / np.linalg.norm(trades, axis=1, keepdims=True).clip(1)
        cosine = (trades @ trades.T)[np.triu_indices(len(pairs), 1)].mean()
        return float(max(0, cosine) * (1 - np.count_nonzero(held) / held.sum()))

    def _matched_groups(
        self, own: Rows, others: Rows, size: int, share: float, random: np.random.Generator
    ) -> tuple[NDArray[np.bool_], ...]:
        """Which images to prefer for the value, for both arms, and for the twin alone.

        Where groups are large, a sample touches nearly all of them. The arm with the value would
        then see more groups than its twin, and win by variety alone. So each arm gets the same
        number of groups that the other lacks.
        """
        own_groups, other_groups = (np.unique(self.groups[rows]) for rows in (own, others))
        only_own, only_other = (
            np.setdiff1d(own_groups, other_groups),
            np.setdiff1d(other_groups, own_groups),
        )
        count = min(len(only_own), len(only_other), max(1, round(share * len(other_groups))))
        if count == 0 or len(other_groups) >= size / 2:
            return (np.ones(len(self.groups), bool),) * 3
        unused = np.isin(self.groups, random.permutation(only_own)[count:])
        reserved = np.isin(self.groups, random.permutation(only_other)[:count])
        return ~unused, ~reserved, reserved | np.isin(self.groups, own_groups)

    def _trained_on(self, sample: int) -> int:
        folds = int(self.fold.max()) + 1
        return round(sample * (folds - 1) / folds)

    def _outside_any_fold(self) -> tuple[int, int]:
        """The fewest images with the value, and without, that holding out a fold leaves."""
        own, others = (np.bincount(self.fold, which) for which in (self.has_value, ~self.has_value))
        return int(own.sum() - own.max()), int(others.sum() - others.max())
