"""Lays a file of detections beside a dataset: the same rows and labels, and nothing lost unsaid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses import numbering
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.detections import DetectionFile
from boxsift.formats.image_keys import UNKNOWN, locate_images
from boxsift.wording import counted


@dataclass(frozen=True, eq=False)
class Aligned:
    """`truth` and `detections` index the images and classes of `dataset`."""

    dataset: Dataset
    truth: Truth
    detections: Detections
    problems: list[Problem]


def align(
    file: DetectionFile,
    chosen: Dataset,
    source: Dataset,
    class_ids: str | None = None,
    *,
    is_whole: bool = False,
) -> Aligned:
    """The detections on the images `chosen` from `source`, in the splits that the file covers.

    If `source` is known to be no subset, an id that belongs to none of its images is an error:
    the file was made for other data.
    """
    if not len(chosen):
        raise BoxsiftError(f"{chosen.root}: no image is left to score.")
    notes: list[str] = []
    rows, *by_stem = locate_images(file, source, set(chosen.images["split"].unique()))
    if by_stem and _fit(file, source, by_stem[0]) > _fit(file, source, rows):
        rows = by_stem[0]
        notes.append("image ids were read as the numbers in the file names, which fit the boxes")
    unknown = rows == UNKNOWN
    if unknown.any() and (unknown.all() or (is_whole and _has_ids(file, unknown))):
        examples = source.images.head(1).select(pl.format("{} (id {})", "image", "coco_id"))
        raise BoxsiftError(
            f"{file.path}: {counted(int(unknown.sum()), 'image')} of its {len(rows):,} not found "
            f"in {source.root} ({_some(file.images, unknown)}), whose first is {examples.item()}. "
            "Use the dataset that the detections were made for, or put file names in image_id."
        )
    dataset = _covered_splits(file, chosen, source.images[rows[~unknown]], notes)
    dataset = _in_coco_order(_of_known_size(dataset, notes))
    rows = _rows_in(dataset, source, rows)
    _note_left_out(notes, file.images, file.image, unknown, "on images that the dataset lacks")
    _note_left_out(notes, file.images, file.image, (rows < 0) & ~unknown, "on images not scored")

    truth = Truth.from_table(dataset.scoring_boxes())
    detections = _by_image(file, rows)
    sample = numbering.sample_of(detections)
    near = truth.take(np.isin(truth.image, sample.image, kind="table"))
    labels, used = numbering.class_labels(file, dataset, near, sample, class_ids)
    if used != (class_ids or "dataset"):
        notes.append(f"class ids were read as {numbering.NUMBERINGS[used]}")
    strange = labels == numbering.UNKNOWN
    if len(detections) and strange.all():
        pairs = [f"{i} {name}" for i, name in zip(dataset.class_ids, dataset.classes, strict=True)]
        raise BoxsiftError(
            f"{file.path}: none of its classes ({_some(file.classes, strange)}) is in the dataset "
            f"({_some(pairs)}). Put the dataset's ids or names in category_id, or use --class-ids."
        )
    numbering.check_box_layout(file, near, sample, labels)
    _note_left_out(notes, file.classes, detections.label, strange, "of classes the dataset lacks")
    detections = replace(detections, label=labels[detections.label])
    if strange.any():
        detections = detections.take(detections.label != numbering.UNKNOWN)

    x1, y1, x2, y2 = detections.xyxy.T
    if inverted := int(((x2 < x1) | (y2 < y1)).sum()):
        notes.append(f"{counted(inverted, 'detection')} with a negative side: no box can match")
    starts = np.searchsorted(detections.image, np.arange(len(dataset) + 1, dtype=np.int32))
    if bare := int((np.diff(starts) == 0).sum()):
        notes.append(f"{counted(bare, 'image')} of {len(dataset):,} without detections: all missed")
    problems = [*file.problems, *(Problem(file.path.name, note) for note in notes)]
    return Aligned(dataset, truth, detections, problems)


def _fit(file: DetectionFile, dataset: Dataset, rows: NDArray[np.int32]) -> int:
    """How many detections of a sample lie on a box of any class, if their images are `rows`."""
    sample = numbering.sample_of(_by_image(file, rows))
    truth = Truth.from_table(dataset.scoring_boxes().with_columns(label=0))
    return numbering.count_hits(truth, sample, np.zeros(len(file.classes), np.int32))


def _has_ids(file: DetectionFile, which: NDArray[np.bool_]) -> bool:
    """Numbers can fit other images by chance; names do not."""
    return not file.names_images and any(file.images[i].isdecimal() for i in np.flatnonzero(which))


def _covered_splits(
    file: DetectionFile, chosen: Dataset, mentioned: pl.DataFrame, notes: list[str]
) -> Dataset:
    """Without the splits that the detector never saw, whose boxes would all count as missed."""
    if mentioned.is_empty():
        return chosen
    covered, splits = set(mentioned["split"].unique()), set(chosen.images["split"].unique())
    if not covered & splits:
        raise BoxsiftError(
            f"{file.path}: its detections are for {_named(covered)}, but the chosen images are "
            f"in {_named(splits)}. Change --split or --where."
        )
    if splits <= covered:
        return chosen
    notes.append(
        f"no detections for {_named(splits - covered)}: only {_named(splits & covered)} scored"
    )
    return chosen.filter(pl.col("split").is_in(list(covered), nulls_equal=True))


def _of_known_size(dataset: Dataset, notes: list[str]) -> Dataset:
    """Labels in fractions of an image of unknown size cannot be compared with pixels."""
    assumed = dataset.images.get_column("size_assumed", default=pl.Series([False]))
    if not assumed.any():
        return dataset
    if assumed.all(ignore_nulls=False):
        raise BoxsiftError(
            f"{dataset.root}: its boxes are fractions of images that cannot be found, so they "
            "cannot be compared with detections in pixels. Put the images with the labels."
        )
    names = dataset.images["image"].filter(assumed).to_list()
    notes.append(f"{counted(len(names), 'image')} of unknown size: not scored ({_some(names)})")
    return dataset.filter(~assumed.fill_null(False))


def _named(splits: set[str | None]) -> str:
    return " and ".join(sorted(split or "the images without a split" for split in splits))


def _in_coco_order(dataset: Dataset) -> Dataset:
    """Images by ascending id, because that is how pycocotools ranks detections of equal score."""
    ids = dataset.images["coco_id"]
    numbers = ids.cast(pl.Int64, strict=False)
    keys = ids if numbers.has_nulls() else numbers
    if keys.is_sorted():
        return dataset
    images = dataset.images.sort(keys, maintain_order=True)
    renumber = pl.col("image_id").replace_strict(images["image_id"], dataset.images["image_id"])
    boxes = dataset.boxes.with_columns(renumber).sort("image_id", maintain_order=True)
    return replace(dataset, images=images.with_columns(renumber), boxes=boxes)


def _rows_in(dataset: Dataset, source: Dataset, rows: NDArray[np.int32]) -> NDArray[np.int32]:
    """Rows of `source` as rows of `dataset`, or -1."""
    identity = ["image", "split", "coco_id"]
    places = dataset.images.select(identity).with_row_index("row").unique(identity)
    joined = source.images.select(identity).join(
        places, on=identity, how="left", nulls_equal=True, maintain_order="left"
    )
    moved = joined["row"].cast(pl.Int32).fill_null(-1).to_numpy()
    return np.where(rows == UNKNOWN, -1, moved[rows])


def _by_image(file: DetectionFile, rows: NDArray[np.int32]) -> Detections:
    """The detections that have a row, in the file's order within each. Labels are the file's."""
    image = rows[file.image]
    order: Any = slice(None)
    if (image[1:] < image[:-1]).any():
        order = np.argsort(image, kind="stable")
    columns = (image[order], file.label[order], file.xyxy[order], file.score[order])
    first = np.searchsorted(columns[0], np.int32(0))
    return Detections(*(column[first:] for column in columns))


def _note_left_out(
    notes: list[str],
    keys: Sequence[str],
    codes: NDArray[np.int32],
    which: NDArray[np.bool_],
    why: str,
) -> None:
    if which.any() and (count := int(which[codes].sum())):
        notes.append(f"{counted(count, 'detection')} {why}: left out ({_some(keys, which)})")


def _some(keys: Sequence[str], which: NDArray[np.bool_] | None = None) -> str:
    places = np.arange(len(keys)) if which is None else np.flatnonzero(which)
    return ", ".join(keys[place] for place in places[:3]) + (", ..." if len(places) > 3 else "")
