"""Scores pairs of trials against each other, on any subset of their images and classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Detections, Truth
from boxsift.statistics.effects import Effect, ap_and_influence, paired_effect
from boxsift.statistics.matching import HIT, NOT_COUNTED, outcomes
from boxsift.statistics.precision import best_first, tally

FEWEST_GROUPS = 5  # fewer give no interval worth the name


class _Ranking(NamedTuple):
    """One arm's detections of one class, from all pairs, best first."""

    hits: NDArray[np.bool_]
    unit: NDArray[np.int32]

    def within(self, units: NDArray[np.bool_]) -> "_Ranking":
        kept = units[self.unit]
        return _Ranking(self.hits[kept], self.unit[kept])


class Comparison:
    """A *unit* is one image as scored by one pair; `image` and `pair` describe the units.

    Each arm's AP50 is that of all its units taken together. Averaging over pairs instead would
    let a class with three boxes in one fold swing the mean.
    """

    def __init__(
        self,
        truth: Truth,
        groups: NDArray[np.int64],
        classes: Sequence[int],
        validation: Sequence[NDArray[np.int64]],
        arms: Sequence[Sequence[Detections]],
        shared: float = 0,
    ) -> None:
        """Each pair has rows in `validation`, and detections in both `arms`: with and without.

        `shared` is as for `paired_effect`.
        """
        self._shared = shared
        self.image = np.concatenate(validation)
        self.pair = np.repeat(np.arange(len(validation)), [len(rows) for rows in validation])
        self._group = groups[self.image]
        objects = truth.take(~truth.ignore)
        self._true_boxes = tally(
            objects.image, objects.label, (len(groups), int(truth.label.max()) + 1)
        )[self.image]
        starts = np.searchsorted(self.pair, np.arange(len(validation)))
        self._rankings = []
        for arm in arms:
            outcome = np.concatenate([outcomes(truth, found) for found in arm])
            label, score = (
                np.concatenate([getattr(found, name) for found in arm])
                for name in ("label", "score")
            )
            unit = np.concatenate(
                [
                    start + np.searchsorted(rows, found.image)
                    for start, rows, found in zip(starts, validation, arm, strict=True)
                ]
            )
            rankings = {}
            for wanted in classes:
                at = np.flatnonzero((label == wanted) & (outcome != NOT_COUNTED))
                at = at[best_first(score[at])]
                rankings[wanted] = _Ranking(outcome[at] == HIT, unit[at])
            self._rankings.append(rankings)

    def effect(self, units: NDArray[np.bool_], classes: Sequence[int]) -> Effect | None:
        """With minus without, over those classes that occur. None if there is too little to say."""
        classes = self._present(units, classes)
        with_boxes = units & self._true_boxes[:, classes].any(axis=1)
        if len(np.unique(self._group[with_boxes])) < FEWEST_GROUPS or np.ptp(self.pair[units]) == 0:
            return None
        (ap50_with, first), (ap50_without, second) = self._score(units, classes)
        grain = np.linalg.norm(1 / self._true_boxes[units][:, classes].sum(axis=0)) / len(classes)
        pair, group = self.pair[units], self._group[units]
        return paired_effect(
            ap50_with,
            ap50_without,
            (first - second)[units],
            pair,
            group,
            float(grain),
            self._shared,
        )

    def differences(self, units: NDArray[np.bool_], classes: Sequence[int]) -> list[float]:
        """With minus without for each pair on its own, where its units hold any of the classes."""
        differences = []
        for pair in np.unique(self.pair[units]):
            own = units & (self.pair == pair)
            if present := self._present(own, classes):
                (ap50_with, _), (ap50_without, _) = self._score(own, present)
                differences.append(ap50_with - ap50_without)
        return differences

    def _score(
        self, units: NDArray[np.bool_], classes: Sequence[int]
    ) -> list[tuple[float, NDArray[np.float64]]]:
        """For each arm, the mean AP50 and each unit's influence on it."""
        arms = []
        for rankings in self._rankings:
            by_class = [
                ap_and_influence(*rankings[label].within(units), self._true_boxes[:, label] * units)
                for label in classes
            ]
            scores, influences = zip(*by_class, strict=True)
            arms.append((float(np.mean(scores)), np.mean(influences, axis=0)))
        return arms

    def _present(self, units: NDArray[np.bool_], classes: Sequence[int]) -> list[int]:
        return [label for label in classes if self._true_boxes[units, label].any()]
