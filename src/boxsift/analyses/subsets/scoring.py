"""Trains subsets until they stop improving, and sets one kind against another."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.analyses.confirming.claims import Plan
from boxsift.analyses.subsets.sides import Rows
from boxsift.boxes import Detections
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import Comparison
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.statistics.effects import Effect

MOST_SCORED = 2000  # images
_HALF_THE_CACHE = 18_000 * 640 * 360  # input pixels
# At its usual effort the probe still gains from more steps, which would favour larger sets.
_PROBE_CONVERGED = 3.0
# A class is scored if it has this many boxes in a random training set, and among the scored
# images. Where even the commonest has few, a tenth of that one's count will do.
_BOXES_TO_LEARN, _BOXES_TO_SCORE = 50, 30


def trial(lab: Lab, train: Rows, validation: Rows, seed: int, repeat: int) -> Trial:
    """Every subset gets the same effort for each of its images, and one repeat's share a seed."""
    start = int(storage.digest(seed, repeat), 16) % 2**63
    return Trial(np.sort(train), validation, start, converged_effort(lab.trainer))


def converged_effort(trainer: str) -> float:
    return _PROBE_CONVERGED if trainer == "probe" else 1.0


def first_of(album: Album, rows: Rows, most: int = MOST_SCORED) -> Rows:
    """At most so many, ascending: as if by lot, but the same in every run."""
    return np.sort(album.order[np.isin(album.order, rows)][:most])


def room_for(lab: Lab, rows: Rows) -> int:
    """How many images like these have feature maps that take half of the cache's usual cap."""
    return int(_HALF_THE_CACHE / lab.input_sizes_wh[rows].prod(axis=1).mean())


def scored_classes(lab: Lab, pool: Rows, size: int, validation: Rows) -> list[int]:
    """Those with enough boxes to score, commonest first. What any sampler drew plays no part."""
    objects, classes = lab.truth.take(~lab.truth.ignore), len(lab.dataset.classes)
    in_pool, to_score = (
        np.bincount(objects.label[np.isin(objects.image, rows)], minlength=classes)
        for rows in (pool, validation)
    )
    to_learn = in_pool * (to_score > 0) * size / len(pool)

    def enough(boxes: NDArray[np.number], usual: int) -> NDArray[np.bool_]:
        return (boxes > 0) & (boxes >= min(boxes.max() / 10, usual))

    is_learnt = enough(to_learn, _BOXES_TO_LEARN)
    is_scored = enough(to_score * is_learnt, _BOXES_TO_SCORE)
    return [label for label in np.argsort(-in_pool, kind="stable").tolist() if is_scored[label]]


def difference(
    lab: Lab, classes: Sequence[int], validation: Sequence[Rows], first: Sequence[Detections],
    second: Sequence[Detections],
) -> Effect | None:  # fmt: skip
    """First minus second, over repeats that were each scored on their `validation`."""
    comparison = Comparison(lab.truth, lab.album.groups, classes, validation, (first, second))
    return comparison.effect(np.ones(len(comparison.image), bool), classes)


def planned(
    first: Sequence[Trial], second: Sequence[Trial], classes: Sequence[int]
) -> Callable[[], Plan]:
    """The same difference, for a slower trainer to repeat."""
    return partial(Plan, list(zip(first, second, strict=True)), classes)
