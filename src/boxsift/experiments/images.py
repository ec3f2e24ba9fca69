"""Knows images by their contents: which can be read, and a digest of each."""

import os
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import limits, storage
from boxsift.cores import for_each
from boxsift.dataset.model import Dataset, Problem
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.experiments.answers import remembered

_MOST_REMEMBERED = 500_000
_SETTLED_AFTER_S = 3  # a second change within one tick of a file system's clock leaves no trace


def stable_order(dataset: Dataset) -> NDArray[np.int64]:
    """The rows, shuffled by name: adding or changing images leaves the others in their order."""
    return np.argsort([storage.digest(name) for name in dataset.images["image"]])


def readable_images(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The images that decode, and a digest of each. The rest are added to `problems`."""
    paths = dataset.paths()

    def contents(row: int) -> str | None:
        try:
            return _digest(paths[row])
        except OSError:
            return None

    def fault(row: int) -> str | None:
        try:
            read_pixels(paths[row], (8, 8))  # JPEG then skips most of its work, but reads it all
        except BoxsiftError as error:
            return str(error).removeprefix(f"{paths[row]}: ")
        return None

    digests = for_each("Reading images", contents, range(len(paths)))
    faults = remembered(
        storage.digest("faults", digests, storage.code_digest("dataset/pixels.py")),
        list[str | None],
        lambda: for_each("Checking images", fault, range(len(paths))),
    )
    no_size = dataset.images.select(pl.col("width").is_null() | pl.col("height").is_null())
    faults = [
        cause or ("its size is unknown" if unknown else None)
        for cause, unknown in zip(faults, no_size.to_series(), strict=True)
    ]
    if all(faults):
        example = f", such as {paths[0]}: {faults[0]}" if paths else ""
        raise TooLittleError(
            f"{dataset.root}: none of its images can be read{example}. Training needs the "
            "images as well as the labels; give the folder that holds both."
        )
    left_out = [
        Problem(image, f"left out: {cause}")
        for image, cause in zip(dataset.images["image"], faults, strict=True)
        if cause
    ]
    kept = dataset.filter(pl.Series([cause is None for cause in faults])) if left_out else dataset
    keys = [str(key) for key, cause in zip(digests, faults, strict=True) if cause is None]
    return replace(kept, problems=(*dataset.problems, *left_out)), keys


def _digest(path: Path) -> str | None:
    """A study's steps each ask for every file, and only the first need read it."""
    status = path.stat()
    if status.st_size > limits.IMAGE_BYTES.most:
        return None  # reading its pixels says why
    if time.time() - max(status.st_mtime, status.st_ctime) < _SETTLED_AFTER_S:
        return storage.file_digest(path)
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _settled_digest(os.fspath(path), stamp)


@lru_cache(_MOST_REMEMBERED)
def _settled_digest(path: str, _stamp: tuple[int, ...]) -> str:
    return storage.file_digest(Path(path))
