"""A pool and a target in one lab, and trials on parts of that pool."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.sources.results import Settings
from boxsift.boxes import Attributed, Detections, Truth
from boxsift.errors import TooLittleError
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers.probe import attribute, usual_length
from boxsift.experiments.trial import Trial

Rows = NDArray[np.int64]
_SEEDS_EACH = 1000  # so that no two values of --seed share a trial


class Bench:
    """Sources are known by their place in `names`."""

    def __init__(
        self, lab: Lab, source_names: NDArray[np.str_], pool: Rows, target: Rows, settings: Settings
    ) -> None:
        """`source_names` has an entry for each row of the lab."""
        self.lab, self.pool, self.target, self.settings = lab, pool, target, settings
        self.groups, self.trials = lab.album.groups, 0
        names, numbers = np.unique(source_names[pool], return_inverse=True)
        self.names: list[str] = names.tolist()
        self.source = np.zeros(len(lab.album), np.int64)
        self.source[pool] = numbers
        self.images = np.bincount(numbers)
        self.boxes = np.bincount(self.source[self.objects(pool).image], minlength=len(names))
        if np.count_nonzero(self.boxes) < 2:
            raise TooLittleError(
                f"{lab.dataset.root}: fewer than two values of `{settings.by}` have boxes to train "
                "on, outside any test split and apart from the target, so there is nothing to "
                "choose between."
            )

    def objects(self, rows: Rows) -> Truth:
        """The labelled objects of these images."""
        truth = self.lab.truth
        return truth.take(np.isin(truth.image, rows) & ~truth.ignore)

    def rows_of(self, sources: Collection[int]) -> Rows:
        return self.pool[np.isin(self.source[self.pool], list(sources))]

    def named(self, sources: Sequence[int]) -> list[str]:
        return [self.names[source] for source in sources]

    def trial(self, train: Rows, validation: Rows, repeat: int) -> Trial:
        """A probe on a part of the pool takes as many steps as on all, so only its images differ.

        A slow trainer keeps its epochs, as in the paper: there, a shorter training is the prize.
        """
        effort = 1.0
        if self.lab.trainer == "probe":
            effort = usual_length(self.lab, len(self.pool)) / usual_length(self.lab, len(train))
        self.trials += 1
        seed = self.settings.seed * _SEEDS_EACH + repeat
        return Trial(train, validation, seed, effort, self.source)

    def run(self, arms: Sequence[Sequence[Trial]]) -> list[list[Detections]]:
        """The detections of each arm's trials."""
        found = iter(list(self.lab.run([trial for arm in arms for trial in arm])))
        return [[next(found) for _ in arm] for arm in arms]

    def run_attributed(self, arms: Sequence[Sequence[Trial]]) -> list[list[Attributed]]:
        """The same, with a score for each source.

        For a trainer without an affinity head, they come from a probe with the same training set.
        """

        def attributed(trial: Trial, found: Detections) -> Attributed:
            if isinstance(found, Attributed):
                return found
            return Attributed(**vars(found), affinity=attribute(self.lab, [trial], found)[0])

        return [list(map(attributed, *each)) for each in zip(arms, self.run(arms), strict=True)]
