"""Finds the images that a file of detections means by its ids, paths, names or stems."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from posixpath import splitext
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.detections import DetectionFile

UNKNOWN = -1


def locate_images(
    file: DetectionFile, whole: Dataset, splits: set[str | None]
) -> list[NDArray[np.int32]]:
    """For each of `file.images`, its row in `whole` or `UNKNOWN`. `splits` are the user's choice.

    Numbers can be both COCO ids and the stems of other images. Then there are two readings, the
    one by id first.
    """
    readings = [_rows(file, whole, pairs, splits) for pairs in _candidates(file, whole)]
    return readings[:1] if np.array_equal(readings[0], readings[-1]) else readings


def _candidates(file: DetectionFile, whole: Dataset) -> list[pl.DataFrame]:
    """For each reading, the pairs of a key and a row that it may mean."""
    if file.names_images:
        return [_by_name(file.images, whole.images["image"].to_list())]
    keys = pl.Series("coco_id", file.images, pl.String)
    rows = whole.images.select("coco_id").with_row_index("row")
    by_id = keys.to_frame().with_row_index("key").join(rows, on="coco_id", maintain_order="left")
    found = by_id["key"].n_unique()
    stems = whole.images["image"].str.extract(r"(?:^|/)0*(\d+)\.[^./]*$")
    rivals = stems.filter(stems != whole.images["coco_id"])
    contested = 2 * keys.is_in(rivals.implode()).sum() > len(keys)
    if found == len(keys) and not contested:
        return [by_id]
    by_name = _by_name(file.images, whole.images["image"].to_list())
    if contested and 2 * found > len(keys):
        return [by_id, by_name]
    return [by_name if by_name["key"].n_unique() > found else by_id]


def _rows(
    file: DetectionFile, whole: Dataset, pairs: pl.DataFrame, splits: set[str | None]
) -> NDArray[np.int32]:
    """A key that fits several splits means the one that has every key, else the chosen one."""
    if pairs["key"].is_duplicated().any():
        pairs = pairs.with_columns(split=whole.images["split"].gather(pairs["row"]))
        complete = pl.col("key").n_unique().over("split") == pairs["key"].n_unique()
        pairs = pairs.filter(complete | ~complete.any())
        chosen = pl.col("split").is_in(list(splits), nulls_equal=True)
        pairs = pairs.filter(chosen | ~chosen.any().over("key"))
        _refuse_ambiguity(file, whole, pairs)
    rows = np.full(len(file.images), UNKNOWN, np.int32)
    rows[pairs["key"].to_numpy()] = pairs["row"].to_numpy()
    return rows


def _by_name(keys: Sequence[str], images: Sequence[str]) -> pl.DataFrame:
    """Each key with those images of its stem that share the longest end of its path."""
    paths = [_parts(image) for image in images]
    by_stem = defaultdict(list)
    for row, (name, *_) in enumerate(paths):
        by_stem[_unpadded(splitext(name)[0])].append(row)
    pairs = []
    for place, key in enumerate(keys):
        path = _parts(key)
        # A stem may hold dots of its own, as Roboflow's do.
        rows = by_stem.get(_unpadded(path[0])) or by_stem.get(_unpadded(splitext(path[0])[0]), [])
        likeness = [(_shared(path, paths[row]), key == images[row]) for row in rows]
        best = max(likeness, default=None)
        pairs += [(place, row) for row, alike in zip(rows, likeness, strict=True) if alike == best]
    return pl.DataFrame(pairs, schema={"key": pl.UInt32, "row": pl.UInt32}, orient="row")


def _parts(path: str) -> list[str]:
    """The file name, then the folders outwards."""
    return normalize("NFC", path).casefold().replace("\\", "/").split("/")[::-1]


def _unpadded(stem: str) -> str:
    """Ultralytics writes the stem 000042 as the number 42."""
    return stem.lstrip("0") if stem.isdecimal() else stem


def _shared(key: list[str], image: list[str]) -> tuple[int, bool]:
    """How many folders agree, and whether the names do."""
    return sum(takewhile(bool, map(eq, key[1:], image[1:]))), key[0] == image[0]


def _refuse_ambiguity(file: DetectionFile, whole: Dataset, pairs: pl.DataFrame) -> None:
    repeated = pairs.filter(pl.col("key").is_duplicated())
    if repeated.is_empty():
        return
    key = repeated["key"][0]
    images = whole.images[repeated.filter(key=key)["row"]]
    if images["split"].n_unique() > 1:
        splits = " or ".join(
            f"--split {name}" for name in images["split"].drop_nulls().unique().sort()
        )
        cure = f"Say which split the detections are for, with {splits}."
    else:
        cure = "Name each image by its path inside the dataset."
    raise BoxsiftError(
        f"{file.path}: the image {file.images[key]} could be "
        f"{' or '.join(images['image'].head(3))}. {cure}"
    )
