"""Knows images by their contents: which can be read, and which are copies of each other."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.dataset.model import Dataset, Problem
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError
from boxsift.experiments.answers import remembered
from boxsift.progress import progress

T = TypeVar("T")
_CHUNK = 64


def stable_order(dataset: Dataset) -> NDArray[np.int64]:
    """The rows, shuffled by name: adding or changing images leaves the others in their order."""
    return np.argsort([storage.digest(name) for name in dataset.images["image"]])


def with_copies_together(groups: NDArray[np.int64], keys: Sequence[str]) -> NDArray[np.int64]:
    """Join the groups that hold copies of one file, so that none is scored after training on it."""
    _, first, content = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(keys):
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array(
        (np.ones(len(keys)), (groups, groups[first[content]])), (groups.max() + 1,) * 2
    )
    return connected_components(links, directed=False)[1][groups].astype(np.int64)


def readable_images(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The images that decode, and a digest of each. The rest are added to `problems`."""
    paths = dataset.paths()

    def contents(row: int) -> str | None:
        try:
            return storage.file_digest(paths[row])
        except OSError:
            return None

    def fault(row: int) -> str | None:
        try:
            read_pixels(paths[row], (8, 8))  # JPEG then skips most of its work, but reads it all
        except BoxsiftError as error:
            return str(error).removeprefix(f"{paths[row]}: ")
        return None

    digests = _for_each("Reading images", contents, len(paths))
    faults = remembered(
        storage.digest("faults", digests, storage.code_digest("dataset/pixels.py")),
        list[str | None],
        lambda: _for_each("Checking images", fault, len(paths)),
    )
    no_size = dataset.images.select(pl.col("width").is_null() | pl.col("height").is_null())
    faults = [
        cause or ("its size is unknown" if unknown else None)
        for cause, unknown in zip(faults, no_size.to_series(), strict=True)
    ]
    if all(faults):
        example = f", such as {paths[0]}: {faults[0]}" if paths else ""
        raise BoxsiftError(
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


def _for_each(task: str, function: Callable[[int], T], count: int) -> list[T]:
    def chunk(start: int) -> Sequence[T]:
        return [function(row) for row in range(start, min(count, start + _CHUNK))]

    results: list[T] = []
    with progress(task, count) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for part in pool.map(chunk, range(0, count, _CHUNK)):
            results += part
            advance(len(part))
    return results
