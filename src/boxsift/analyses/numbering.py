"""Which classes a detector's numbers mean, and whether its boxes are written as COCO's are.

A file that counts classes from 1 where the dataset counts from 0, or that holds corners in place
of sides, is well-formed and scores near zero. Matching a sample under each reading shows it.
"""

from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.detections import DetectionFile
from boxsift.formats.readers.bdd import NAMES_OF_2018
from boxsift.statistics.matching import SIZES, match

NUMBERINGS = {
    "dataset": "the dataset's own class ids",
    "coco": "COCO's ids from 1 to 90",
    "from-1": "the dataset's classes counted from 1",
    "from-0": "the dataset's classes counted from 0",
    "one-higher": "one higher than the dataset's class ids",
    "one-lower": "one lower than the dataset's class ids",
}
UNKNOWN = -1
SAMPLE_IMAGES = 60
_UNUSED_COCO_IDS = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}

Labels = NDArray[np.int32]


def sample_of(detections: Detections) -> Detections:
    """All detections of some images, spread evenly over the file."""
    places = np.linspace(0, len(detections), SAMPLE_IMAGES, endpoint=False).astype(int)
    images = np.unique(detections.image[places]) if len(detections) else detections.image
    starts, stops = (np.searchsorted(detections.image, images, side) for side in ("left", "right"))
    return detections.take(np.concatenate([np.arange(0), *map(np.arange, starts, stops)]))


def class_labels(
    file: DetectionFile, dataset: Dataset, truth: Truth, sample: Detections, numbering: str | None
) -> tuple[Labels, str]:
    """For each of `file.classes` its label or `UNKNOWN`, and the numbering that was used.

    The labels of `sample` index `file.classes`. Without a stated numbering the dataset's holds,
    unless it lacks some of the file's ids while another has them all and finds more boxes.
    """
    if numbering is not None and numbering not in NUMBERINGS:
        raise BoxsiftError(f"--class-ids is '{numbering}'; use one of {', '.join(NUMBERINGS)}.")
    if numbering is not None or file.names_classes:
        return _labels(file, dataset, numbering or "dataset"), numbering or "dataset"
    labels: dict[str, Labels] = {}
    for name in NUMBERINGS:
        reading = _labels(file, dataset, name)
        if not any(np.array_equal(reading, earlier) for earlier in labels.values()):
            labels[name] = reading
    hits = {name: count_hits(truth, sample, reading) for name, reading in labels.items()}
    best = max(hits, key=lambda name: (hits[name], UNKNOWN not in labels[name]))
    # Numberings often agree on the commonest classes, which would drown the evidence.
    contested = sample.take((labels[best] != labels["dataset"])[sample.label])
    theirs, ours = (count_hits(truth, contested, labels[name]) for name in (best, "dataset"))
    if UNKNOWN in labels["dataset"] and UNKNOWN not in labels[best] and theirs > 2 * ours:
        return labels[best], best
    if theirs >= 2 * ours + 5:
        raise BoxsiftError(
            f"{file.path}: its class ids seem to be {NUMBERINGS[best]}. Read so, {theirs} "
            f"detections of a sample find a box; read as {NUMBERINGS['dataset']}, {ours} do. "
            f"Say which is right: --class-ids {best} or --class-ids dataset."
        )
    return labels["dataset"], "dataset"


def check_box_layout(file: DetectionFile, truth: Truth, sample: Detections, labels: Labels) -> None:
    """Refuse boxes that are plainly not in pixels, or not a corner and two sides."""
    if not len(sample) or not len(truth):
        return
    as_written = count_hits(truth, sample, labels)
    if as_written == 0 and 0 < sample.xyxy.max() < 2 and truth.xyxy.max() > 8:
        raise BoxsiftError(
            f"{file.path}: its boxes are fractions of the image. Write them in pixels."
        )
    corner, sides = sample.xyxy[:, :2], sample.xyxy[:, 2:] - sample.xyxy[:, :2]
    for layout, xyxy in {
        "two corners": np.hstack([corner, sides]),
        "a centre and two sides": np.hstack([corner - sides / 2, corner + sides / 2]),
    }.items():
        hits = count_hits(truth, replace(sample, xyxy=xyxy), labels)
        if hits >= 10 * as_written + 10:
            raise BoxsiftError(
                f"{file.path}: its boxes seem to be {layout}. Read so, {hits} detections of a "
                f"sample find a box, against {as_written}. Write left, top, width and height."
            )


def count_hits(truth: Truth, sample: Detections, labels: Labels) -> int:
    """How many detections find a box, if `labels` gives the classes of theirs."""
    labelled = replace(sample, label=labels[sample.label])
    matches = match(truth, labelled.take(labelled.label != UNKNOWN), [0.5], [SIZES["all"]])
    return int(matches.hit.sum())


def _labels(file: DetectionFile, dataset: Dataset, numbering: str) -> Labels:
    """By id, then by name, then by name in another letter case."""
    ids = () if file.names_classes else _ids(dataset, numbering)
    exact = {key: n for keys in (dataset.classes, map(str, ids)) for n, key in enumerate(keys)}
    loose = {name.casefold(): label for label, name in enumerate(dataset.classes)}
    loose = {old: loose[new] for old, new in NAMES_OF_2018.items() if new in loose} | loose
    keys = (normalize("NFC", key).strip() for key in file.classes)  # as the dataset's names are
    labels = [exact.get(key, loose.get(key.casefold(), UNKNOWN)) for key in keys]
    return np.array(labels, np.int32)


def _ids(dataset: Dataset, numbering: str) -> Sequence[int | str]:
    count = len(dataset.classes)
    if numbering == "coco":
        return [id_ for id_ in range(1, 91) if id_ not in _UNUSED_COCO_IDS] if count == 80 else []
    if numbering.startswith("from-"):
        first = int(numbering == "from-1")
        return range(first, first + count)
    shift = {"one-higher": 1, "one-lower": -1}.get(numbering, 0)
    return [id_ + shift if isinstance(id_, int) else id_ for id_ in dataset.class_ids]
