"""Where detections and labels disagree, and the evidence on each disagreement.

Each piece of evidence comes with a starting weight, in log-odds for a detector whose scores mean
what they say. `box_ranking` moves the weights to suit the detector and the dataset at hand.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.findings import BoxFault
from boxsift.analyses.auditing.overlaps import Overlaps, greatest, overlaps
from boxsift.boxes import Boxes, Detections

SAME_OBJECT = 0.5  # the IoU at which two boxes are on one object
WELL_PLACED = 0.7  # a label that overlaps a detection this much is not misplaced
_LEAST_OVERLAP = 0.1
_LEAST_SCORE = 0.01
_HABIT, _FEWEST_MIX_UPS = 0.25, 10  # for each label of a class that the detector names rightly


class Suspects(NamedTuple):
    detection: NDArray[np.int64]
    label: NDArray[np.int64]  # -1 for a missing box
    evidence: NDArray[np.float32]  # suspects x pieces
    weights: NDArray[np.float64]


class Witness:
    """A detector's boxes, and how far it can be trusted on each class, judged by these labels.

    `finder` has each label's best detection, or -1. `habits` are the pairs of a class and another
    that the detector often takes it for.
    """

    def __init__(self, detections: Detections, labels: Boxes, classes: int) -> None:
        self.detections, score = detections, detections.score
        counts = np.bincount(labels.label, minlength=classes)
        pairs = overlaps(detections, labels)
        hits = pairs.where(pairs.same_class & (pairs.iou >= SAME_OBJECT))
        self.finder = _best(hits.second, hits.first, score, len(labels))
        found = np.append(score, 0)[self.finder]
        self._skill = (np.bincount(labels.label, found, classes) + found.mean()) / (counts + 1)

        # Of the scores that each class gets, the share that lies on a label of that class.
        is_right, sure = np.zeros(len(detections) + 1), score**2
        is_right[self.finder] = 1
        right, total = (
            np.bincount(detections.label, w, classes) for w in (sure * is_right[:-1], sure)
        )
        precision = (right + 0.25) / (total + 0.5)
        self._trust = np.log(precision / (1 - precision))

        on = pairs.where(pairs.iou >= SAME_OBJECT)
        called = _best(on.second, on.first, score, len(labels))
        said = labels.label[called >= 0].tolist(), detections.label[called[called >= 0]].tolist()
        tally = Counter(zip(*said, strict=True))
        self.habits = {
            (old, new)
            for (old, new), count in tally.items()
            if old != new and count >= max(_FEWEST_MIX_UPS, _HABIT * tally[old, old])
        }

        others = overlaps(detections, detections)
        others = others.where((others.first != others.second) & (others.iou > 0.3))
        self._rival = greatest(others.first, score[others.second], len(detections))
        sides = _log_sides(labels)
        self._size = (_log_sides(detections) - sides.mean()).mean(axis=1).clip(-3, 3)

    def suspects(self, labels: Boxes) -> dict[BoxFault, Suspects]:
        pairs = overlaps(self.detections, labels)
        own = pairs.where(pairs.same_class)
        return {
            "missing": self._missing(pairs, own),
            "misplaced": self._misplaced(labels, own),
            "wrong class": self._wrong_class(labels, pairs, own),
        }

    def _missing(self, pairs: Overlaps, own: Overlaps) -> Suspects:
        count, other = len(self.detections), pairs.where(~pairs.same_class)
        nearest = greatest(own.first, own.iou, count)
        at = np.flatnonzero(nearest < SAME_OBJECT)
        covered = greatest(other.first, other.iou, count)[at]
        return self._gathered(
            at,
            np.full(len(at), -1),
            (-6, nearest[at]),
            (0, nearest[at] ** 2),
            (0, greatest(own.first, own.inside, count)[at]),
            (0, covered),
            (-8, covered**2),
        )

    def _misplaced(self, labels: Boxes, own: Overlaps) -> Suspects:
        found, score = self.detections, self.detections.score
        at = np.flatnonzero((own.iou >= _LEAST_OVERLAP) & (own.iou < WELL_PLACED))
        elsewhere = _best_of_the_others(own.first, own.iou, len(found))[at]
        fit = score[own.first] * own.iou**2
        support = _best_of_the_others(own.second, fit, len(labels))[at]
        detection, label, iou = own.first[at], own.second[at], own.iou[at]
        return self._gathered(
            detection,
            label,
            (6, iou),
            (-12, iou**2),
            (0, elsewhere),
            (-12, elsewhere**2),
            (-8, support),
            (0, np.sqrt(support)),
        )

    def _wrong_class(self, labels: Boxes, pairs: Overlaps, own: Overlaps) -> Suspects:
        # The label's own class is no evidence: it would excuse a mix-up for being common.
        found = self.detections
        clash = pairs.where(~pairs.same_class & (pairs.iou >= SAME_OBJECT))
        detection, label = clash.first, clash.second
        hits = own.where(own.iou >= SAME_OBJECT)
        support = greatest(hits.second, found.score[hits.first], len(labels))[label]
        elsewhere = greatest(own.first, own.iou, len(found))[detection]
        return self._gathered(
            detection,
            label,
            (1, clash.iou),
            (-8, support),
            (0, np.log1p(support / _LEAST_SCORE)),
            (0, elsewhere),
            (-12, elsewhere**2),
        )

    def _gathered(self, detection: Any, label: Any, *pieces: tuple[float, Any]) -> Suspects:
        score, size = self.detections.score[detection], self._size[detection]
        kind = self.detections.label[detection]
        weights, columns = zip(
            (-1, np.ones(len(score))),
            (8, score),
            (1, np.log(score)),
            (0, np.log(score) * size),
            (0, size),
            (0, size**2),
            (0, self._trust[kind]),
            (0, self._skill[kind]),
            (-2, self._rival[detection] / (self._rival[detection] + score)),
            *pieces,
            strict=True,
        )
        evidence = np.stack(columns, axis=1, dtype=np.float32)
        return Suspects(detection, label, evidence, np.array(weights, float))


def _log_sides(boxes: Boxes) -> NDArray[np.floating]:
    return np.log(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2])


def _best(label: Any, detection: Any, score: Any, count: int) -> NDArray[np.int64]:
    """For each label, the detection of its pairs that scores highest, or -1."""
    best = np.full(count, -1)
    is_best = score[detection].astype(np.float32) == greatest(label, score[detection], count)[label]
    np.maximum.at(best, label[is_best], detection[is_best])
    return best


def _best_of_the_others(index: Any, values: Any, count: int) -> NDArray[np.float32]:
    """For each entry, the greatest value among the other entries of the same index, or 0."""
    leader = _best(index, np.arange(len(index)), values, count)[index] == np.arange(len(index))
    first, second = (greatest(index[at], values[at], count) for at in (leader, ~leader))
    return np.where(leader, second[index], first[index])
