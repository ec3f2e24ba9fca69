"""Pairs of training sets that differ only in whether they hold a value (domain thesis, §3.2)."""

import math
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

        with_count = max(1, round(share * size))
        own = drawn(self.has_value & ~is_held_out)[:with_count]
        others = drawn(~self.has_value & ~is_held_out)
        common, replacements, spare = np.split(others, [size - with_count, size])
        with_value = np.union1d(common, own)
        replacements = balance(counts, counts[with_value].sum(axis=0), common, replacements, spare)
        without_value = np.union1d(common, replacements)

        seen = np.isin(self.groups, self.groups[np.concatenate([with_value, replacements])])
        own = np.concatenate(
            [drawn(self.has_value & is_held_out), drawn(self.has_value & ~is_held_out & ~seen)]
        )
        rest = drawn(~self.has_value & is_held_out)
        return Twins(
            with_value, without_value, np.union1d(own[:_MOST_OWN_SCORED], rest[:_MOST_REST_SCORED])
        )

    def _trained_on(self, sample: int) -> int:
        folds = int(self.fold.max()) + 1
        return round(sample * (folds - 1) / folds)

    def _outside_any_fold(self) -> tuple[int, int]:
        """The fewest images with the value, and without, that holding out a fold leaves."""
        own, others = (np.bincount(self.fold, which) for which in (self.has_value, ~self.has_value))
        return int(own.sum() - own.max()), int(others.sum() - others.max())
