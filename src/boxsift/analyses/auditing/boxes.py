"""Boxes that are plainly wrong, and those that a detector's predictions make doubtful."""

import math
from collections import Counter
from pathlib import Path

import numpy as np

from boxsift.analyses.alignment import Aligned, align
from boxsift.analyses.auditing import held_out
from boxsift.analyses.auditing.box_geometry import corners, mended_boxes, needless_boxes
from boxsift.analyses.auditing.box_ranking import FAULTS, Ranking, rank_boxes
from boxsift.analyses.auditing.findings import ABSENT, AnyFinding, Checked, WrongBox
from boxsift.analyses.subsets.scoring import first_of, room_for
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset
from boxsift.experiments.album import Album
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.experiments.trial import Trial
from boxsift.formats.detections import read_detections
from boxsift.wording import counted

WORTH_A_LOOK = 0.3  # the least chance of a fault at which a suspect is listed
_HABITS_NEED = 3  # times that chance, for a mix-up of classes that the detector often makes
FOLDS, _MOST_TEACHERS = 4, 6000
_FEWEST_IMAGES, _FEWEST_BOXES, _FEWEST_GROUPS = 20, 50, 3  # outside the test split
_GEOMETRY, _PREDICTIONS = "box geometry", "boxes against predictions"


def check_boxes(
    data: Album | Dataset,
    *,
    predictions: Path | None = None,
    options: LabOptions | None = None,
    seed: int = 0,
    least_chance: float = WORTH_A_LOOK,
) -> Checked:
    """Without `predictions`, a probe trains for each fold. `least_chance=0` lists every suspect.

    `data` is a dataset if its images are absent. A file of predictions that does not fit the
    dataset is an error.
    """
    dataset = data.dataset if isinstance(data, Album) else data
    truth = Truth.from_table(dataset.scoring_boxes())
    plain: list[AnyFinding] = [*mended_boxes(dataset), *needless_boxes(dataset, truth).values()]
    if truth.ignore.all() and not plain:
        return Checked(skipped=dict.fromkeys((_GEOMETRY, _PREDICTIONS), "the dataset has no boxes"))
    plain.sort(key=lambda finding: -finding.confidence)
    note = (
        f"{counted(int((~truth.ignore).sum()), 'box')}, for empty, repeated and out-of-frame ones"
    )
    checked = Checked(plain, {_GEOMETRY: note})

    if predictions is not None:
        aligned = align(read_detections(Path(predictions)), dataset, dataset)
        source = "; ".join([Path(predictions).name, *(each.message for each in aligned.problems)])
    elif not isinstance(data, Album):
        return checked | Checked(skipped={_PREDICTIONS: f"{ABSENT}; give --predictions"})
    elif (found := out_of_fold(data, options or {}, seed)) is not None:
        aligned = Aligned(dataset, truth, found, [])
        source = "detectors that never saw the image or its group"
    else:
        need = f"{_FEWEST_BOXES} boxes in {_FEWEST_IMAGES} images and {_FEWEST_GROUPS} groups"
        why = f"training needs {need}, outside any test split; or give --predictions"
        return checked | Checked(skipped={_PREDICTIONS: why})
    return checked | check_against(aligned, source, seed, least_chance)


def out_of_fold(album: Album, options: LabOptions, seed: int) -> Detections | None:
    """Detections in every image. None if there is too little to train on."""
    trainable, boxes = album.dataset.outside_test, album.dataset.scoring_boxes()
    rows = boxes.filter(~boxes["ignore"])["row"].to_numpy()
    rows = rows[trainable[rows]]
    sizes = len(np.unique(rows)), len(rows), len(np.unique(album.groups[rows]))
    if np.less(sizes, (_FEWEST_IMAGES, _FEWEST_BOXES, _FEWEST_GROUPS)).any():
        return None
    every, alike = np.ones(len(album), bool), np.zeros(len(album), np.int64)
    folds = list(held_out.folds(album, every, alike, FOLDS, seed))
    lab = Lab(album, suited_to=trainable, **options)
    parts: list[Detections] = []
    # A large dataset is taken in rounds, so that the feature maps in use always fit in the cache.
    room = max(_FEWEST_IMAGES, room_for(lab, album.order))
    teachers = first_of(album, np.flatnonzero(trainable), min(_MOST_TEACHERS, room // 2))
    for some in np.array_split(album.order, math.ceil(len(album) / room)):
        sides = [(np.intersect1d(a, teachers), np.intersect1d(b, some)) for a, b in folds]
        parts += lab.run([Trial(train, scored, seed) for train, scored in sides if len(scored)])
    return Detections.joined(parts)


def check_against(aligned: Aligned, source: str, seed: int, least_chance: float) -> Checked:
    """Rank the boxes by these detections, whose origin `source` names."""
    dataset, truth = aligned.dataset, aligned.truth
    kept = np.ones(len(truth), bool)
    kept[list(needless_boxes(dataset, truth))] = False
    if (truth := truth.take(kept)).ignore.all():
        return Checked(skipped={_PREDICTIONS: "the images that they cover have no boxes"})
    trainable = dataset.outside_test
    ranking = rank_boxes(truth, aligned.detections, len(dataset.classes), trainable, seed)
    names = dataset.images["image"].to_list()
    findings: list[AnyFinding] = []
    excused: Counter[tuple[int, int]] = Counter()
    for at in np.flatnonzero(ranking.chance >= least_chance).tolist():
        pair = int(truth.label[ranking.label[at]]), int(ranking.found.label[ranking.detection[at]])
        is_habit = ranking.label[at] >= 0 and pair in ranking.habits
        if is_habit and ranking.chance[at] < _HABITS_NEED * least_chance:
            excused[pair] += 1
        else:
            findings.append(_finding(ranking, at, truth, names, dataset.classes))
    note = (
        f"{counted(len(ranking.chance), 'disagreement')} ranked in {counted(len(dataset), 'image')}"
        f", and {len(findings):,} listed. Predictions: {source}"
    )
    if excused:
        old, new = (dataset.classes[label] for label in excused.most_common(1)[0][0])
        note += (
            f". Not listed: {counted(excused.total(), 'box')} of classes that the detector often "
            f"takes for others, such as {old} for {new}"
        )
    return Checked(findings, {_PREDICTIONS: note})


def _finding(
    ranking: Ranking, at: int, truth: Truth, images: list[str], classes: tuple[str, ...]
) -> WrongBox:
    found, detection, label = ranking.found, ranking.detection[at], ranking.label[at]
    fault, new_class = FAULTS[ranking.fault[at]], classes[found.label[detection]]
    new = corners(found.xyxy[detection].astype(np.float64).round(1))
    old, old_class = (
        (None, None) if label < 0 else (corners(truth.xyxy[label]), classes[truth.label[label]])
    )
    where = {
        "missing": "where there is no such box",
        "misplaced": "in a box that differs from this one",
        "wrong class": f"in this '{old_class}' box",
    }[fault]
    return WrongBox(
        rule=f"maybe {fault}",
        reason=f"A detector sees '{new_class}' (score {found.score[detection]:.2f}) {where}. "
        "The mistake may be its own.",
        confidence=float(ranking.chance[at]),
        image=images[found.image[detection]],
        fault=fault,
        old=old,
        old_class=old_class,
        new=old if fault == "wrong class" else new,
        new_class=new_class,
    )
