"""Writes a dataset into a folder in any format, and says what the format could not hold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import msgspec
import polars as pl

from boxsift.cores import for_each
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.sidecar import SIDECAR, write_sidecar
from boxsift.formats.writers.job import IMAGE_FOLDERS, PART, X1, X2, Y1, Y2, Job
from boxsift.formats.writers.naming import file_stems, stems, suffixes
from boxsift.formats.writers.pictures import Put, copy_image
from boxsift.wording import counted

ORIGINAL = "original_image"  # the column that says which image of the source each one was
_HOLDS_CROWDS = ("coco", "bdd")

# Writes each image of a dataset to the matching path, which lacks its suffix.
Putter = Callable[[Dataset, list[str]], list[Put]]


@dataclass(frozen=True)
class Export:
    """The dataset as it was written. Its `problems` start with what the format could not hold."""

    dataset: Dataset
    notes: list[str]


def check_format(name: str) -> str:
    """The name of a format that can be written, in lower case."""
    if name.lower() not in IMAGE_FOLDERS:
        raise BoxsiftError(f"Cannot write {name!r}. Choose one of: {', '.join(IMAGE_FOLDERS)}.")
    return name.lower()


def own_format(dataset: Dataset) -> str:
    """The format to write when none is asked for."""
    return dataset.format if dataset.format in IMAGE_FOLDERS else "coco"


def copy_images(dataset: Dataset, targets: list[str]) -> list[Put]:
    """The usual `Putter`. An image that is not on disk keeps its labels."""

    def copy(work: tuple[str, str, str]) -> Put:
        image, suffix, target = work
        source = dataset.root / image
        return copy_image(source, target) if source.is_file() else Put(suffix)

    images = dataset.images["image"]
    return for_each("Copying", copy, list(zip(images, suffixes(images), targets, strict=True)))


def export(dataset: Dataset, to: str, folder: Path, put: Putter | None) -> Export:
    """Write the dataset into an empty folder; without `put`, only its labels."""
    placed, notes = _place(dataset, to, folder, put)
    if not len(placed):
        cause = f" {placed.problems[0].file}: {placed.problems[0].message}." if len(dataset) else ""
        raise BoxsiftError(f"There are no images to write.{cause}")
    job = Job(placed, to, notes=notes)
    import_module(f"boxsift.formats.writers.{to}").write(job)
    if to != "parquet":
        _write_remainder(job)
    if to not in ("coco", "parquet"):  # No other format states an area, such as a mask's.
        placed = replace(placed, boxes=placed.boxes.with_columns(area=(X2 - X1) * (Y2 - Y1)))
    losses = tuple(Problem(".", loss) for loss in job.losses)
    return Export(replace(placed, format=to, problems=losses + placed.problems), job.notes)


def _place(
    dataset: Dataset, to: str, folder: Path, put: Putter | None
) -> tuple[Dataset, list[str]]:
    """The dataset with its images at their final paths under `folder`."""
    images, notes = dataset.images, []
    new_stems = file_stems(images["image"])
    folders = images.select(PART.replace_strict(IMAGE_FOLDERS[to])).to_series()
    paths, endings = folders + "/" + new_stems, suffixes(images["image"])
    if renamed := (new_stems != stems(images["image"])).sum():
        notes.append(
            f"{counted(int(renamed), 'image')} had a name that was repeated or unsafe, and got "
            f"another. The column {ORIGINAL} has the old paths."
        )
    if 0 < (unsplit := images["split"].null_count()) < len(dataset):
        notes.append(f"{counted(unsplit, 'image')} without a split went into the train folder.")
    if ORIGINAL not in images.columns:
        images = images.with_columns(pl.col("image").alias(ORIGINAL))
    problems: list[Problem] = []
    if put:
        for name in folders.unique():
            (folder / name).mkdir(parents=True)
        outcomes = put(dataset, [f"{folder}/{path}" for path in paths])
        endings = pl.Series([outcome.suffix for outcome in outcomes], dtype=pl.String)
        changes = Counter(
            outcome.change for outcome in outcomes if outcome.suffix and outcome.change
        )
        notes += [f"{counted(number, 'image')} {change}." for change, number in changes.items()]
        problems = [
            Problem(image, f"{outcome.change}; left out")
            for image, outcome in zip(images[ORIGINAL], outcomes, strict=True)
            if not outcome.suffix
        ]
    images = images.with_columns(image=paths + endings)
    problems = [*dict.fromkeys(problems), *dataset.problems]
    placed = replace(dataset, root=folder, images=images, problems=tuple(problems))
    return (placed.filter(endings.is_not_null()) if endings.has_nulls() else placed), notes


def _write_remainder(job: Job) -> None:
    """Writes the side file, and reports what a trainer will not see."""
    dataset, to = job.dataset, job.format
    regions = dataset.boxes.filter("ignore")
    if to in _HOLDS_CROWDS:
        regions = regions.filter(pl.col("class").is_null())
    write_sidecar(dataset, regions)
    kept = f"kept in {SIDECAR}, but a trainer takes what is there for background"
    if to != "coco" and regions.height:
        what = "ignore regions" + " or crowds" * (to not in _HOLDS_CROWDS)
        job.losses.append(f"{to} cannot hold {what} ({regions.height:,}): {kept}")
    if to != "coco" and (partial := (dataset.images["unlabelled"].list.len() > 0).sum()):
        images = counted(int(partial), "image")
        job.losses.append(f"{to} cannot say that a class is unlabelled in {images}: {kept}")
    if not job.passes_through and (fields := extra_fields(dataset)):
        job.losses.append(f"{to} cannot hold these {job.origin[0]} fields: {fields}")
    if to != "bdd" and not job.passes_through and "track" in dataset.boxes.columns:
        job.losses.append(f"{to} cannot hold the boxes' tracks")
    if to in ("coco", "voc") and (unsized := dataset.images["width"].null_count()):
        job.losses.append(f"{counted(unsized, 'image')} of unknown size: written as 0 by 0")


def extra_fields(dataset: Dataset) -> str:
    """The names of the fields that only the dataset's own format can hold, from a sample."""
    names: set[str] = set()
    for table in (dataset.boxes, dataset.images):
        if "extra" in table.columns:
            texts = table["extra"].drop_nulls()
            for text in texts.gather_every(len(texts) // 2_000 + 1):
                fields = msgspec.json.decode(text).items()
                names.update(name for name, value in fields if value not in (None, "", [], {}))
    if dataset.format == "yolo":
        return "polygons or keypoints" if names else ""
    return ", ".join(sorted(names))
