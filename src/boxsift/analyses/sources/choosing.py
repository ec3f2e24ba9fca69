"""Chooses the sources to keep on one half of the target, and tests that on the other half."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from boxsift.analyses.sources.bench import Bench, Rows
from boxsift.analyses.sources.results import Arm, Confirmation, Difference, Step
from boxsift.analyses.sources.shares import shares, source_counts, true_positives
from boxsift.boxes import Attributed, Detections
from boxsift.experiments.comparison import Comparison
from boxsift.sampling.folds import group_folds
from boxsift.statistics.matching import match
from boxsift.statistics.precision import coco_figures

WEAKEST = 0.05  # below this AP50 of the full pool, any part of it would seem to hold
_CANDIDATES, _TRIES = 3, 2  # for each place in the kept set: sources tried, and trainings of each
_ONE_AT_A_TIME = 6  # past this many kept, the set grows by half in each round
_FEWEST_BOXES = 10  # of a class, for its AP to be more than noise
FRESH = 100  # the first repeat of the confirmation: no lucky training is used twice
_Found = TypeVar("_Found", bound=Detections)


class Half:
    """Some of the target's images, and how detections score on them."""

    def __init__(self, bench: Bench, rows: Rows) -> None:
        self.rows, self._bench = rows, bench
        self.truth = bench.lab.truth.take(np.isin(bench.lab.truth.image, rows))
        boxes = np.bincount(bench.objects(rows).label)
        self.classes = np.flatnonzero(boxes >= min(_FEWEST_BOXES, boxes.max())).tolist()

    def own(self, found: _Found) -> _Found:
        return found.take(np.isin(found.image, self.rows))

    def scores(self, runs: Sequence[Detections]) -> tuple[float, float]:
        """COCO's AP50 and AP, averaged over the runs."""
        everything = [np.zeros(len(self._bench.groups), np.int32)]
        classes, truth = len(self._bench.lab.dataset.classes), self.truth
        figures = []
        for found in map(self.own, runs):
            matches = match(truth, found, most=len(found))  # COCO's 100 would cap it in a crowd
            figures.append(coco_figures(truth, found, matches, classes, everything)[0][0])
        ap, ap50 = np.array(figures)[:, self.classes].mean(axis=(0, 1))[:2].tolist()
        return ap50, ap

    def difference(self, arm: Sequence[Detections], other: Sequence[Detections]) -> Difference:
        """The first's AP50 minus the second's."""
        value, rows = self.scores(arm)[0] - self.scores(other)[0], [self.rows] * len(arm)
        comparison = Comparison(self.truth, self._bench.groups, self.classes, rows, [arm, other])
        effect = comparison.effect(np.ones(len(comparison.image), bool), self.classes)
        if effect is None:
            return Difference(value, None, None, None)
        reach = max(effect.high - effect.effect, effect.effect - effect.low)
        return Difference(value, max(-1.0, value - reach), min(1.0, value + reach), effect.p)


class Halves(NamedTuple):
    choosing: Half
    confirming: Half


def halves(bench: Bench) -> Halves | None:
    """By group. A target of one group is cut in the middle; one labelled image is too little."""
    rows, groups = bench.target, bench.groups[bench.target]
    has_objects = np.isin(rows, bench.objects(rows).image)
    if has_objects.sum() < 2:
        return None
    if len(np.unique(groups[has_objects])) < 2:
        fold = (np.cumsum(has_objects) > has_objects.sum() // 2).astype(np.int64)
    else:
        random = np.random.default_rng(bench.settings.seed)
        fold = group_folds(groups, has_objects, np.zeros_like(rows), 2, random)
    # The half with more groups confirms, since the intervals rest on their number.
    parts = sorted((fold == 0, fold == 1), key=lambda p: len(np.unique(groups[p & has_objects])))
    return Halves(*(Half(bench, rows[part]) for part in parts))


def search(
    bench: Bench, half: Half, ranking: list[int], full: Sequence[Attributed]
) -> tuple[list[int], list[Step]]:
    """The kept sources, and all sets tried. Shares propose each next source, and trials decide.

    The best of several tries looks better than it is, so only half of the margin may be spent.
    """
    goal = half.scores(full)[0]
    kept: list[int] = []
    steps = [Step(bench.named(ranking), goal)]
    while goal >= WEAKEST:
        left = [source for source in ranking if source not in kept]
        if len(kept) < _ONE_AT_A_TIME:
            sets = [[*kept, source] for source in left[:_CANDIDATES]]
        else:
            sets = [kept + left[: len(kept) // 2]]
        if len(sets[0]) == len(ranking):
            break
        arms = [[bench.trial(bench.rows_of(s), half.rows, n) for n in range(_TRIES)] for s in sets]
        scores = [half.scores(runs)[0] for runs in bench.run(arms)]
        steps += map(Step, map(bench.named, sets), scores)
        kept = sets[int(np.argmax(scores))]
        if max(scores) >= goal - bench.settings.margin / 2:
            return kept, steps
    return ranking, steps


def confirm(
    bench: Bench, parts: Halves, ranking: list[int], kept: list[int], steps: list[Step]
) -> Confirmation:
    """The paper's three training sets, and the kept, dropped and random ones, all trained anew."""
    half, repeats = parts.confirming, range(FRESH, FRESH + bench.settings.repeats)
    dropped = [source for source in ranking if source not in kept]
    sets = {"full": ranking, "top two": ranking[:2], "rest": ranking[2:], "kept": kept}
    sets = {name: sources for name, sources in (sets | {"dropped": dropped}).items() if sources}
    draws = {frozenset(s): [bench.rows_of(s)] * len(repeats) for s in sets.values()}
    keys = {name: frozenset(sources) for name, sources in sets.items()}
    if dropped:
        random, size = np.random.default_rng(bench.settings.seed), bench.images[kept].sum()
        sets["random"], keys["random"] = ranking, frozenset()
        draws[frozenset()] = [np.sort(random.choice(bench.pool, size, False)) for _ in repeats]
    trials = [
        [bench.trial(rows, half.rows, n) for rows, n in zip(each, repeats, strict=True)]
        for each in draws.values()
    ]
    found = dict(zip(draws, bench.run_attributed(trials), strict=True))

    def arm(name: str) -> Arm:
        runs, drawn, sources = found[keys[name]], draws[keys[name]], sets[name]
        share = shares(source_counts(bench, [true_positives(half.truth, run) for run in runs]))
        return Arm(
            name,
            bench.named(sources),
            len(drawn[0]),
            round(np.mean([len(bench.objects(rows)) for rows in drawn])),
            *half.scores(runs),
            {bench.names[source]: float(share[source]) for source in sources},
            None if keys[name] == keys["full"] else half.difference(runs, found[keys["full"]]),
        )

    return Confirmation(
        [arm(name) for name in sets],
        half.difference(found[keys["kept"]], found[keys["random"]]) if dropped else None,
        steps,
        len(parts.choosing.rows),
        len(half.rows),
        len(np.unique(bench.groups[bench.objects(half.rows).image])),
    )
