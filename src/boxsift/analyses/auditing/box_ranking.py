"""Ranks likely missing, misplaced and wrongly classed boxes, from any detector's predictions.

A detector's disagreements with the labels are mostly its own mistakes. To learn which are not,
faults are planted in a copy of the labels, and a logistic model learns to tell the disagreements
that they cause from those that were there already.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.auditing.box_suspects import SAME_OBJECT, WELL_PLACED, Witness
from boxsift.analyses.auditing.findings import BoxFault
from boxsift.analyses.auditing.overlaps import greatest, overlaps
from boxsift.boxes import Boxes, Detections, Truth
from boxsift.statistics.planted import Sample, fault_chances

FAULTS: tuple[BoxFault, ...] = ("missing", "misplaced", "wrong class")
_DETECTIONS_PER_LABEL, _FEWEST_DETECTIONS = 3, 2_000  # the best of each class are heard
_PLANTED_SHARE = 0.04  # of the boxes, for each fault, in one round
_PLANTED, _MOST_ROUNDS = 3_000, 40
_MOST_SUSPECTS = 150_000  # that one model is fitted to


class Ranking(NamedTuple):
    """Suspects by falling chance. No detection or label is in two."""

    fault: NDArray[np.int64]  # an index into `FAULTS`
    found: Detections  # the detections that `detection` indexes
    detection: NDArray[np.int64]
    label: NDArray[np.int64]  # an index into the truth, or -1 for a missing box
    chance: NDArray[np.float64]
    habits: set[tuple[int, int]]  # a class, and another that the detector often takes it for


def rank_boxes(
    truth: Truth, detections: Detections, classes: int, may_train: NDArray[np.bool_], seed: int
) -> Ranking:
    """`may_train` marks the images that the model may learn from. `truth` needs an object."""
    objects = np.flatnonzero(~truth.ignore)
    labels = truth.take(objects)
    witness = Witness(found := _worth_hearing(detections, truth, classes), labels, classes)
    random, teaching = np.random.default_rng(seed), may_train[labels.image]
    rounds = min(_MOST_ROUNDS, int(np.ceil(_PLANTED / _PLANTED_SHARE / max(1, teaching.sum()))))
    planted = [_planted(witness, labels, teaching, random) for _ in range(rounds)]

    parts = []
    for number, (fault, suspects) in enumerate(witness.suspects(labels).items()):
        examples = np.concatenate([each[fault][0] for each in planted])
        share = sum(each[fault][1] for each in planted) / max(1, teaching.sum())
        usable = np.flatnonzero(may_train[found.image[suspects.detection]])
        some = random.permutation(usable)[:_MOST_SUSPECTS]
        untouched = Sample(suspects.evidence[some], len(some) / max(1, len(usable)))
        chance = fault_chances(
            suspects.evidence, Sample(examples, share), untouched, suspects.weights
        )
        parts.append((np.full(len(chance), number), suspects.detection, suspects.label, chance))
    kind, detection, label, chance = (np.concatenate(column) for column in zip(*parts, strict=True))
    kept = _one_for_each_object(found, detection, label, chance)
    label = np.append(objects, -1)[label[kept]]
    return Ranking(kind[kept], found, detection[kept], label, chance[kept], witness.habits)


def _worth_hearing(detections: Detections, truth: Truth, classes: int) -> Detections:
    """The best detections, outside ignore regions, with scores above 0 and up to 1."""
    score = detections.score.astype(np.float32)
    if score.min(initial=0) < 0:  # logits
        score = 1 / (1 + np.exp(-score.clip(-30, 30)))
    detections = replace(detections, score=score / score.max(initial=1))
    counts = np.bincount(truth.label[~truth.ignore], minlength=classes)
    has_area = (detections.xyxy[:, 2:] > detections.xyxy[:, :2]).all(axis=1)
    heard = has_area & (detections.score > 0) & (counts[detections.label] > 0)
    order = np.lexsort((-detections.score, detections.label))
    kinds = detections.label[order]
    rank = np.arange(len(order)) - np.searchsorted(kinds, kinds)
    heard[order] &= rank < _FEWEST_DETECTIONS + _DETECTIONS_PER_LABEL * counts[kinds]
    detections = detections.take(heard)
    regions = overlaps(detections, truth.take(truth.ignore))
    regions = regions.where(regions.same_class)
    return detections.take(greatest(regions.first, regions.inside, len(detections)) < 0.5)


def _planted(
    witness: Witness, labels: Truth, teaching: NDArray[np.bool_], random: np.random.Generator
) -> dict[BoxFault, tuple[NDArray[np.float32], int]]:
    """For each fault: the evidence on those planted that the detector shows, and how many were."""
    fault = np.where(teaching, random.random(len(labels)) // _PLANTED_SHARE, -1)
    xyxy, label = labels.xyxy.copy(), labels.label.copy()
    xyxy[fault == 1] = _displaced(xyxy[fault == 1], random)
    label[fault == 2] = _mistaken(label[fault == 2], labels.label, random)
    kept = np.flatnonzero(fault != 0)
    altered = replace(labels, xyxy=xyxy, label=label).take(kept)
    examples = {}
    for number, (name, suspects) in enumerate(witness.suspects(altered).items()):
        if name == "missing":
            is_planted = np.isin(suspects.detection, witness.finder[fault == number])
        else:
            box = kept[suspects.label]
            is_planted = (fault[box] == number) & (witness.finder[box] == suspects.detection)
        examples[name] = suspects.evidence[is_planted], int((fault == number).sum())
    return examples


def _displaced(xyxy: NDArray[np.floating], random: np.random.Generator) -> NDArray[np.floating]:
    """Boxes shifted, resized or dragged by an edge, by enough to matter."""
    sides = xyxy[:, 2:] - xyxy[:, :2]
    low, high, again = np.zeros_like(sides), np.ones_like(sides), np.ones(len(sides), bool)
    way_of = random.integers(3, size=(len(sides), 1))
    while count := int(again.sum()):
        way, noise = way_of[again], random.normal(size=(3, count, 2))
        centre = 0.5 + 0.25 * noise[0] * (way == 0)
        half = np.exp(0.4 * (noise[0] + noise[1, :, :1]) / 2**0.5 * (way == 1)) / 2
        drag = np.expm1(0.6 * noise[0]) * (way == 2) * (noise[1] > 0)
        low[again] = centre - half - drag * (noise[2] < 0)
        high[again] = centre + half + drag * (noise[2] >= 0)
        shared = (high.clip(0, 1) - low.clip(0, 1)).prod(axis=1)
        again = shared / (1 + (high - low).prod(axis=1) - shared) > WELL_PLACED - 0.1
    return np.tile(xyxy[:, :2], 2) + np.hstack([low * sides, high * sides])


def _mistaken(old: NDArray[np.int32], every: NDArray[np.int32], random: np.random.Generator) -> Any:
    """Other classes. Common ones are chosen more often, but less so than they occur."""
    used, counts = np.unique(every, return_counts=True)
    new, odds = old.copy(), np.sqrt(counts) / np.sqrt(counts).sum()
    while len(used) > 1 and (again := new == old).any():
        new[again] = random.choice(used, again.sum(), p=odds)
    return new


def _one_for_each_object(
    found: Boxes, detection: Any, label: Any, chance: Any
) -> NDArray[np.int64]:
    """The likeliest suspect of each label, and of each set of detections on one object."""
    twins = overlaps(found, found)
    twins = twins.where(twins.iou >= SAME_OBJECT)
    starts = np.searchsorted(twins.first, np.arange(len(found) + 1)).tolist()
    seconds, detections, labels = twins.second.tolist(), detection.tolist(), label.tolist()
    kept, used_detections, used_labels = [], set(), set()
    for at in np.argsort(-chance, kind="stable").tolist():
        if detections[at] not in used_detections and labels[at] not in used_labels:
            kept.append(at)
            used_detections.update(seconds[starts[detections[at]] : starts[detections[at] + 1]])
            if labels[at] >= 0:
                used_labels.add(labels[at])
    return np.array(kept, np.int64)
