"""How clear an example each box is: how surely a probe that never saw its group finds it.

A box that no probe finds is tiny, hidden or wrong, and a small training set gains little from it.
"""

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.overlaps import greatest, overlaps
from boxsift.analyses.subsets.scoring import first_of, room_for
from boxsift.analyses.subsets.sides import Rows
from boxsift.boxes import Detections, Truth
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.sampling.folds import group_folds
from boxsift.statistics.matching import HIT, outcomes

_MOST_TRAINED, _EFFORT = 1500, 2.0
_LEAST, _MOST = 0.05, 3.0  # times an ordinary box of its class
_NOISE = 0.005  # a class with scores as low as this was not learned, so its boxes count alike
_LOWEST_GUESS, _MOST_SCALED = 0.1, 20
_REVIEWED_PER_PICK, _REVIEWED_RANGE = 3, (6000, 18_000)


def how_many_to_review(lab: Lab, rows: Rows, picks: int) -> int:
    wanted = int(np.clip(_REVIEWED_PER_PICK * picks, *_REVIEWED_RANGE))
    return min(len(rows), room_for(lab, rows), wanted)


def clarity(lab: Lab, objects: Truth, reviewed: Rows, seed: int) -> NDArray[np.float64]:
    """For each of `objects`, as a multiple of its class's mean. It is 1 outside `reviewed`."""
    reviewed, found = np.sort(reviewed), np.zeros(len(objects))
    if len(reviewed) < 2:
        return found + 1
    groups = lab.album.groups[reviewed]
    if np.ptp(groups) == 0:
        groups = 2 * np.arange(len(reviewed)) // len(reviewed)
    everything, random = np.ones(len(reviewed), bool), np.random.default_rng(seed)
    fold = group_folds(groups, everything, np.zeros_like(groups), 2, random)
    halves = reviewed[fold == 0], reviewed[fold == 1]
    trials = [_trial(lab, train, other, seed) for train, other in (halves, halves[::-1])]
    for detections in lab.run(trials):
        hits = detections.take(outcomes(lab.truth, detections) == HIT)
        pairs = overlaps(objects, hits)
        pairs = pairs.where(pairs.same_class & (pairs.iou >= 0.5))
        found += greatest(pairs.first, hits.score[pairs.second], len(objects))
    is_seen = np.isin(objects.image, reviewed)
    mean = np.bincount(objects.label, found) / np.bincount(objects.label, is_seen).clip(1)
    relative = (found + _NOISE) / (mean[objects.label] + _NOISE)
    return np.where(is_seen, np.minimum(relative, _MOST) + _LEAST, 1.0)


def guessed_boxes(
    lab: Lab, labelled: Rows, reviewed: Rows, seed: int
) -> tuple[Detections, NDArray[np.float64]]:
    """What a probe finds in unlabelled images, and how many boxes each detection stands for.

    A rare class scores low, so each class is scaled to occur as often as it does in `labelled`.
    """
    (found,) = lab.run([_trial(lab, labelled, np.sort(reviewed), seed)])
    found, truth = found.take(found.score > _LOWEST_GUESS), lab.truth
    classes, weight = len(lab.dataset.classes), found.score.astype(float) ** 2
    known = truth.label[~truth.ignore & np.isin(truth.image, labelled)]
    expected = np.bincount(known, minlength=classes) * len(reviewed) / len(labelled)
    scale = expected / np.bincount(found.label, weight, classes).clip(1e-9)
    return found, weight * np.minimum(scale, _MOST_SCALED)[found.label]


def _trial(lab: Lab, train: Rows, other: Rows, seed: int) -> Trial:
    return Trial(first_of(lab.album, train, _MOST_TRAINED), other, seed, _EFFORT)
