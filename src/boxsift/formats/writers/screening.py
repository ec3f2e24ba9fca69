"""Leaves out of an export the images that cannot be written, and lists them."""

import os
from dataclasses import replace

import polars as pl

from boxsift.dataset.model import Dataset, Problem
from boxsift.dataset.problems import summarise
from boxsift.errors import BoxsiftError
from boxsift.wording import counted


def with_known_sizes(dataset: Dataset, to: str) -> Dataset:
    """Leaves out, and lists, images whose boxes the format cannot state without their size."""
    images = dataset.images
    if to == "yolo":
        unknown = images["width"].is_null() | images["height"].is_null()
    elif to != "parquet" and "size_assumed" in images.columns:
        unknown = images["size_assumed"].fill_null(False)
    else:
        return dataset
    unknown &= images["image_id"].is_in(dataset.boxes["image_id"].unique().implode())
    names = images["image"].filter(unknown)
    if len(names) * 2 > len(dataset):
        raise BoxsiftError(
            f"{dataset.root}: {to} needs the size of each image, and the labels do not give it for "
            f"{counted(len(names), 'image')} (first: {names[0]}). "
            "Put the images beside the labels, or write another format."
        )
    return _without(dataset, unknown, "absent, and of unknown size: left out")


def with_images_present(dataset: Dataset) -> tuple[Dataset, pl.Series]:
    """Leaves out, and lists, the odd missing image, on which a trainer would stop.

    If most are missing this is a set of labels, and all are kept. Also says which are on disk.
    """
    root = os.fspath(dataset.root)
    paths = (os.path.join(root, image) for image in dataset.images["image"])  # noqa: PTH118
    present = pl.Series(list(map(os.path.isfile, paths)), dtype=pl.Boolean)
    if present.sum() * 2 >= len(dataset):
        return _without(dataset, ~present, "not found: left out"), present.filter(present)
    missing = counted(int((~present).sum()), "image")
    problem = Problem(".", f"{missing} not found: only the labels are written")
    return replace(dataset, problems=(problem, *dataset.problems)), present


def _without(dataset: Dataset, faulty: pl.Series, outcome: str) -> Dataset:
    if not faulty.any():
        return dataset
    found = summarise(dataset.images["image"].filter(faulty).to_frame("file"), "image", outcome)
    return replace(dataset.filter(~faulty), problems=(*found, *dataset.problems))
