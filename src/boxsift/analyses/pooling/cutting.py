"""Writes a pool's images: ignore regions painted grey, patches cut, and the rest copied."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from PIL import Image

from boxsift.analyses.pooling.slicing import LEFT, TOP
from boxsift.cores import for_each
from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.writers.exporting import ORIGINAL
from boxsift.formats.writers.naming import suffixes
from boxsift.formats.writers.pictures import (
    Put,
    copy_image,
    decode,
    left_out,
    save_image,
)

GREY = 128
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Cutter:
    """The `Putter` of a pool. `sources` are its datasets as they were before slicing."""

    sources: Mapping[str, Dataset]

    def __call__(self, pool: Dataset, targets: list[str]) -> list[Put]:
        paint = {name: _paint_lists(dataset) for name, dataset in self.sources.items()}
        windows = pl.concat_list(
            LEFT, TOP, pl.col(LEFT) + pl.col("width"), pl.col(TOP) + pl.col("height")
        )
        # The patches of an image are next to each other, and it is decoded once for all of them.
        originals = (
            pool.images.select(
                "source",
                ORIGINAL,
                window=windows,
                target=pl.Series(targets),
                suffix=suffixes(pool.images["image"]),
            )
            .group_by(pl.struct("source", ORIGINAL).rle_id().alias("run"), maintain_order=True)
            .agg(pl.col("source", ORIGINAL, "suffix").first(), "window", "target")
            .drop("run")
        )

        def write(row: tuple) -> list[Put]:
            source, image, suffix, its_windows, its_targets = row
            path, painted = self.sources[source].root / image, paint[source].get(image)
            if not path.is_file():
                return [Put(suffix)] * len(its_targets)
            if its_windows[0][0] is None and not painted:
                return [copy_image(path, target) for target in its_targets]
            return _cut(path, painted, its_windows, its_targets)

        return [put for puts in for_each("Writing images", write, originals.rows()) for put in puts]


def _paint_lists(dataset: Dataset) -> dict[str, list[tuple[Box, bool]]]:
    """Each box and whether it is ignored, for the images that have an ignore region."""
    boxes = dataset.boxes.filter(pl.col("ignore").any().over("image_id"))
    boxes = boxes.join(dataset.images.select("image_id", "image"), on="image_id")
    lists: dict[str, list[tuple[Box, bool]]] = {}
    for image, x1, y1, x2, y2, ignore in boxes.select("image", *CORNERS, "ignore").iter_rows():
        lists.setdefault(image, []).append(((x1, y1, x2, y2), ignore))
    return lists


def _cut(
    path: Path, boxes: list[tuple[Box, bool]] | None, windows: list[list[int]], targets: list[str]
) -> list[Put]:
    try:
        image, lossy, change = decode(path)
    except BoxsiftError as error:
        return [left_out(path, error)] * len(targets)
    if boxes:
        _paint(image, boxes)
    puts = []
    for (left, top, right, bottom), target in zip(windows, targets, strict=True):
        patch = image if left is None else image.crop((left, top, right, bottom))
        puts.append(Put(save_image(patch, target, lossy=lossy), change))
    return puts


def _paint(image: Image.Image, boxes: list[tuple[Box, bool]]) -> None:
    """Greys the ignore regions, but not the labelled objects that reach into them."""
    mask = Image.new("1", image.size)
    for (x1, y1, x2, y2), ignore in sorted(boxes, key=lambda box: not box[1]):
        mask.paste(int(ignore), (math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)))
    image.paste((GREY,) * len(image.getbands()), mask=mask)
