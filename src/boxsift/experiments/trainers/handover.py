"""What an outside trainer is given for a trial, and how its results are read.

Each image is called by its row plus one, which is its COCO id too, so a result means the same image
by id, stem or file name. The images to be scored go without labels or attributes: nothing that the
trainer chooses, such as a checkpoint, can depend on them.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Detections
from boxsift.dataset.model import BOX_SCHEMA, IMAGE_SCHEMA, Dataset
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.formats.detections import DetectionFile, read_detections
from boxsift.formats.writers.exporting import copy_images, export
from boxsift.formats.writers.naming import suffixes

Rows = NDArray[np.int64]

# The first class's number in each format's files. The other formats know classes by name alone.
_FIRST_CLASS = {"coco": 1, "parquet": 1, "yolo": 0, "hf": 0}
_FEWEST_TO_JUDGE = 20  # detections, from which to tell that boxes are in another layout


def as_shown(dataset: Dataset) -> Dataset:
    """All that a trainer may see: boxes without masks or keypoints, attributes and groups."""
    attributes = tuple(name for name in dataset.attributes if name not in dataset.measured)
    numbers = pl.int_range(1, len(dataset) + 1, eager=True).cast(pl.String)
    images = dataset.images.select(*IMAGE_SCHEMA, *attributes).with_columns(
        image=numbers.str.zfill(8) + suffixes(dataset.images["image"]),
        coco_id=numbers,
        split=pl.lit("train"),
    )
    class_ids = tuple(range(1, len(dataset.classes) + 1))
    boxes = dataset.boxes.select(*BOX_SCHEMA)
    return Dataset(dataset.root, "coco", images, boxes, dataset.classes, class_ids, attributes)


def shown_key(dataset: Dataset) -> str:
    """A digest of what is shown and is neither pixels nor boxes."""
    shown = as_shown(dataset)
    return storage.digest(shown.classes, shown.images.drop("image_id").write_ndjson().encode())


def write_train(dataset: Dataset, rows: Rows, to: str, folder: Path) -> Dataset:
    """Copy these images and their labels. Its `problems` say what the format could not hold."""
    return _write(as_shown(dataset), dataset, rows, to, folder)


def write_validation(dataset: Dataset, rows: Rows, to: str, folder: Path) -> Dataset:
    """Copy these images alone."""
    shown = as_shown(dataset)
    images = shown.images.select(*IMAGE_SCHEMA).with_columns(
        split=pl.lit("val"),
        group=pl.lit(None, pl.String),
        unlabelled=pl.lit([], IMAGE_SCHEMA["unlabelled"]),
    )
    bare = replace(shown, images=images, boxes=shown.boxes.clear(), attributes=())
    return _write(bare, dataset, rows, to, folder)


def _write(shown: Dataset, source: Dataset, rows: Rows, to: str, folder: Path) -> Dataset:
    chosen = pl.Series(np.isin(np.arange(len(source)), rows))
    originals = source.filter(chosen)
    folder.mkdir()
    written = export(shown.filter(chosen), to, folder, lambda _, at: copy_images(originals, at))
    if len(written.dataset) < len(originals) or not all(map(Path.is_file, written.dataset.paths())):
        raise BoxsiftError(
            f"{source.root}: some images can no longer be read here. Run the same command again, "
            "on machines that can all read that folder."
        )
    return written.dataset


def read_results(path: Path, dataset: Dataset, rows: Rows, to: str) -> Detections:
    """The detections on these rows, in the images' own pixels. Anything doubtful is a failure."""
    if not path.is_file():
        raise TrialFailedError("It wrote no results. Write them to the file that {out} names.")
    try:
        file = read_detections(path)
    except BoxsiftError as error:
        raise TrialFailedError(str(error).replace(str(path), "Its results file")) from error
    if not len(file.score):
        raise TrialFailedError(
            "It found nothing in any image. If it did train, let it give its doubtful boxes too, "
            "down to a score of 0.001 or less: AP needs them."
        )
    image = _image_rows(file, rows)[file.image]
    label = _labels(file, dataset.classes, to)[file.label]
    _check_numbers(file, dataset.images.select("width", "height").to_numpy()[image])
    order = np.lexsort((-file.score, image))
    xyxy, score = (column[order].astype(np.float32) for column in (file.xyxy, file.score))
    xyxy[:, 2:] = np.maximum(xyxy[:, :2], xyxy[:, 2:])  # a box turned inside out is a miss
    return Detections(image[order], label[order], xyxy, score)


def _image_rows(file: DetectionFile, rows: Rows) -> NDArray[np.int32]:
    known = {str(row + 1): row for row in rows.tolist()}
    numbers = [Path(key.replace("\\", "/")).stem.lstrip("0") for key in file.images]
    for key, number in zip(file.images, numbers, strict=True):
        if number not in known:
            raise TrialFailedError(
                f"Its results have the image {key!r}, which is not in the validation set. Give "
                "each image's id or file name, as they are there."
            )
    return np.array([known[number] for number in numbers], np.int32)


def _labels(file: DetectionFile, classes: tuple[str, ...], to: str) -> NDArray[np.int32]:
    """Where a format numbers its classes, a whole number is an id even if a class has that name."""
    first = None if file.names_classes else _FIRST_CLASS.get(to)
    known = {name: label for label, name in enumerate(classes)}
    wanted = "a class's name"
    if first is not None:
        known = {name: label for name, label in known.items() if not name.isdecimal()}
        known |= {str(first + label): label for label in range(len(classes))}
        wanted += f", or its id from {first} to {first + len(classes) - 1} as in the {to} files"
    for place in np.unique(file.label).tolist():
        if (key := file.classes[place]) not in known:
            raise TrialFailedError(f"Its results have the category {key!r}. Give {wanted}.")
    return np.array([known.get(key, -1) for key in file.classes], np.int32)


def _check_numbers(file: DetectionFile, sizes_wh: NDArray[np.integer]) -> None:
    """Boxes in another layout would be scored as misses, which is a zero by another road."""
    near, far = file.xyxy[:, :2], file.xyxy[:, 2:]
    sides = far - near
    is_outside = (far > 1.05 * sizes_wh).any(axis=1)
    could_be_corners = len(sides) >= _FEWEST_TO_JUDGE and (sides >= near).all()
    faults = {
        "a negative width or height": (sides < 0).any(axis=1).mean() > 0.5,
        "numbers far beyond any image": (np.abs(file.xyxy) > 1e9).any(),
        "fractions of the image": (far <= 2).all(),
        "two corners": could_be_corners and is_outside.mean() > 0.1,
    }
    for fault, is_there in faults.items():
        if is_there:
            raise TrialFailedError(
                f"Its boxes have {fault}. A bbox is [left, top, width, height], in pixels."
            )
    if file.score.min() < 0 or file.score.max() > 1:
        raise TrialFailedError(
            f"Its scores run from {file.score.min():g} to {file.score.max():g}. "
            "Give them from 0 to 1."
        )
