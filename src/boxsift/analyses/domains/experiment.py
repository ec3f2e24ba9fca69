"""One value's experiment: plans its trials, and turns their detections into effects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.analyses.conditions import images_by_condition
from boxsift.analyses.confirming.claims import PAIRS, Plan
from boxsift.analyses.domains.questions import Question
from boxsift.analyses.domains.results import Finding, Measurement, Settings, ThesisTest
from boxsift.analyses.domains.verdicts import too_few
from boxsift.analyses.measured import FROM_BOXES
from boxsift.boxes import Detections
from boxsift.dataset.database import COCO_SIZE, SIZES
from boxsift.experiments.comparison import FEWEST_GROUPS, Comparison
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.sampling.balancing import TOLERANCE, balance, deviations
from boxsift.sampling.folds import group_folds
from boxsift.sampling.strata import powerset
from boxsift.sampling.twins import Population, Twins
from boxsift.statistics.precision import tally

_IMAGES_PER_STRATUM = 5  # on average, at the least
# A class is scored if it has this many boxes to learn from and to be scored on. Where even the
# commonest class has few, a tenth of that one's count will do, down to the floor.
_BOXES_TO_LEARN, _BOXES_TO_SCORE, _BOXES_FLOOR = 150, 30, 10
_FEWEST_BOXES_TO_BALANCE = 50  # of a size; with fewer, a tenth is a handful
_FEWEST_IMAGES_IN_CELL = 50  # of the cross-table
_SOURCES = ("sampling/*.py", "statistics/*.py", "experiments/*.py", "analyses/domains/*.py")


class Experiment:
    """`rows` are the lab's images that it may use; its own arrays have one entry for each.

    `columns` are the attributes to stratify on, the tested one first. `kind` is that one's, if it
    was measured.
    """

    def __init__(
        self, lab: Lab, question: Question, columns: dict[str, pl.Series],
        rows: NDArray[np.int64], settings: Settings, kind: str | None = None,
    ) -> None:  # fmt: skip
        self.question, self._lab, self._rows, self._settings = question, lab, rows, settings
        self._columns, self._column = columns, columns[question.attribute].gather(rows)
        self._has_value = (self._column == question.value).to_numpy()
        self._groups = lab.album.groups[rows]
        self._names, self._kind = list(columns), kind
        self._codes = [
            columns[name].gather(rows).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            for name in self._names
        ]
        # A value's trials do not depend on which other values are tested with it.
        self._seed = int(storage.digest(settings.seed, question.attribute, question.value), 16)

    @cached_property
    def key(self) -> str:
        """A name for everything that decides the measurement."""
        lab, settings = self._lab, self._settings
        return storage.digest(
            lab.key, lab.dataset.classes, lab.truth.area, self._rows, self._groups,
            self._has_value, self._column.unique().sort().to_list(), self._names, *self._codes,
            self._seed, settings.sample, settings.share, settings.pairs, settings.redraw,
            self._kind, storage.code_digest(*_SOURCES),
        )  # fmt: skip

    def obstacle(self) -> Finding | None:
        """Why the value cannot be tested, if it cannot."""
        question, own = self.question, int(self._has_value.sum())
        groups = len(np.unique(self._groups[self._has_value]))
        if groups < FEWEST_GROUPS:
            return too_few(question, f"{FEWEST_GROUPS} groups, and has {groups}")
        more_own, more_others = self._population.shortfall(self._settings.share)
        if more_own:
            return too_few(question, f"{own + more_own} images with this value", own + more_own)
        if more_others:
            others = len(self._rows) - own
            needs = f"{others + more_others} images with another value, and has {others}"
            return too_few(question, needs)
        if (groups := len(np.unique(self._groups[~self._has_value]))) < FEWEST_GROUPS:
            return too_few(question, f"{FEWEST_GROUPS} groups with another value, and has {groups}")
        if not self._classes:
            return too_few(question, f"{_BOXES_FLOOR} boxes of one class to learn and to score")
        return None

    def trials(self) -> list[Trial]:
        """For each pair, the trial with the value and then the one without."""
        return [
            Trial(self._rows[train], self._rows[twins.validation], (self._seed + pair) % 2**63)
            for pair, twins in enumerate(self._twins)
            for train in (twins.with_value, twins.without_value)
        ]

    def confirmation(self) -> Plan:
        """New folds and samples, where the value's images allow that. Only those are scored."""
        settings = replace(self._settings, pairs=PAIRS, seed=self._settings.seed + 2**32)
        fresh = Experiment(
            self._lab, self.question, self._columns, self._rows, settings, self._kind
        )
        used = self if fresh.obstacle() else fresh
        own = self._rows[self._has_value]
        trials = [replace(t, validation=np.intersect1d(t.validation, own)) for t in used.trials()]
        pairs = list(zip(trials[::2], trials[1::2], strict=True))
        return Plan(pairs, used._classes, used._population.shared_luck(used._twins))

    def measure(self, detections: Sequence[Detections]) -> Measurement:
        """From the detections of `trials`."""
        lab, classes = self._lab, self._classes
        validation = [self._rows[twins.validation] for twins in self._twins]
        arms = detections[::2], detections[1::2]
        shared = self._population.shared_luck(self._twins)
        comparison = Comparison(lab.truth, lab.album.groups, classes, validation, arms, shared)
        place = np.searchsorted(self._rows, comparison.image)
        own, in_fold = self._has_value[place], self._population.fold[place] == comparison.pair
        scored = self._column.gather(place)
        on_values = {
            value: comparison.effect((scored == value).to_numpy(), classes)
            for value, count in images_by_condition(scored).items()
            if count >= _FEWEST_IMAGES_IN_CELL
        }
        unbalanced = self._unbalanced()
        balanced = [label for label in classes if lab.dataset.classes[label] not in unbalanced]
        return Measurement(
            own=comparison.effect(own, classes),
            rest=comparison.effect(~own, classes),
            on_values={value: effect for value, effect in on_values.items() if effect},
            classes={lab.dataset.classes[c]: comparison.effect(own, [c]) for c in classes},
            unbalanced=unbalanced,
            balanced_only=comparison.effect(own, balanced) if balanced != classes else None,
            thesis=_thesis_test(comparison.differences(own & in_fold, classes)),
            thesis_rest=_thesis_test(comparison.differences(~own, classes)),
            pairs=len(self._twins),
            training_images=self._size,
            scored_images=len(np.unique(place[own])),
            groups=len(np.unique(self._groups[self._has_value])),
            strata=[self._names[index] for index in self._strata[1]],
        )

    @cached_property
    def _strata(self) -> tuple[NDArray[np.int64], list[int]]:
        return powerset(self._codes, self._settings.sample // _IMAGES_PER_STRATUM)

    @cached_property
    def _population(self) -> Population:
        has_value, groups, strata = self._has_value, self._groups, self._strata[0]
        folds = min(self._settings.pairs, len(np.unique(groups[has_value])))
        fold = group_folds(groups, has_value, strata, folds, np.random.default_rng(self._seed))
        return Population(has_value, groups, strata, fold)

    @cached_property
    def _size(self) -> int:
        return self._population.training_size(self._settings.sample, self._settings.share)

    @cached_property
    def _classes(self) -> list[int]:
        """Those with enough boxes to score, commonest first."""
        lab, share = self._lab, self._settings.share
        counts = self._count(lab.truth.label, len(lab.dataset.classes), ~lab.truth.ignore)
        own, others = counts[self._has_value], counts[~self._has_value]
        in_training = self._size * (share * own.mean(axis=0) + (1 - share) * others.mean(axis=0))

        def enough(boxes: NDArray[np.float64], usual: int) -> NDArray[np.bool_]:
            return boxes >= np.clip(boxes.max() / 10, _BOXES_FLOOR, usual)

        is_scored = enough(in_training, _BOXES_TO_LEARN) & enough(own.sum(axis=0), _BOXES_TO_SCORE)
        return [
            label for label in np.argsort(-in_training, kind="stable").tolist() if is_scored[label]
        ]

    @cached_property
    def _kinds(self) -> dict[str, NDArray[np.int64]]:
        """Each image's count of every kind of box that the twins are balanced on."""
        truth, names = self._lab.truth, self._lab.dataset.classes
        is_scored = ~truth.ignore & np.isin(truth.label, self._classes)
        size = pl.DataFrame({"area": truth.area}).select(COCO_SIZE.to_physical()).to_series()
        by_class = self._count(truth.label, len(names), is_scored)
        by_size = self._count(size.to_numpy(), len(SIZES), is_scored)
        return {names[label]: by_class[:, label] for label in self._classes} | {
            f"{name} boxes": counts
            for name, counts in zip(SIZES, by_size.T, strict=True)
            if counts.mean() * self._size >= _FEWEST_BOXES_TO_BALANCE
            and self._kind != "object_size"  # to match the sizes would undo the test
        }

    def _count(
        self, kind: NDArray[np.integer], kinds: int, which: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        shape = (len(self._lab.dataset), kinds)
        return tally(self._lab.truth.image[which], kind[which], shape)[self._rows]

    @cached_property
    def _twins(self) -> list[Twins]:
        settings, counts = self._settings, np.column_stack(list(self._kinds.values()))
        pairs = [
            self._population.twins(
                fold, self._size, settings.share, counts,
                np.random.default_rng([self._seed, 1, fold if settings.redraw else 0]),
            )
            for fold in range(self._population.fold.max() + 1)
        ]  # fmt: skip
        if self._kind in FROM_BOXES:
            return [self._evened(twins, counts) for twins in pairs]
        return pairs

    def _evened(self, twins: Twins, counts: NDArray[np.int64]) -> Twins:
        """Swap the images that the arms share too, until both have as many boxes.

        No replacement for a crowded image is as crowded, so the twin alone cannot catch up, and
        the test would show only that more boxes help.
        """
        groups, scored = self._groups, self._groups[twins.validation]
        is_spare = ~self._has_value & ~np.isin(groups, scored)
        arms = [twins.with_value, twins.without_value]
        for side, arm in enumerate(arms):
            pool = is_spare
            if len(np.unique(groups[arm])) < len(arm) / 2:  # another group would add variety
                pool = is_spare & np.isin(groups, groups[arm])
            own, others = arm[self._has_value[arm]], arm[~self._has_value[arm]]
            wanted, spare = counts[arms[1 - side]].sum(axis=0), np.setdiff1d(pool.nonzero(), arm)
            arms[side] = np.union1d(own, balance(counts, wanted, own, others, spare))
        return Twins(arms[0], arms[1], twins.validation)

    def _unbalanced(self) -> dict[str, float]:
        """The kinds that are off by more than the tolerance in any pair."""
        counts = np.column_stack(list(self._kinds.values()))
        gaps = np.array(
            [
                deviations(counts[t.with_value].sum(axis=0), counts[t.without_value].sum(axis=0))
                for t in self._twins
            ]
        )
        return {
            name: float(gap.mean())
            for name, gap in zip(self._kinds, gaps.T, strict=True)
            if np.abs(gap).max() > TOLERANCE + 1e-9
        }


def _thesis_test(differences: list[float]) -> ThesisTest | None:
    from scipy.stats import wilcoxon

    if not differences:
        return None
    p = float(wilcoxon(differences).pvalue) if any(differences) else 1.0
    return ThesisTest(differences, float(np.median(differences)), p)
