"""Plans overlapping patches of large images, and which boxes each patch gets. Reads no pixels."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError

# Where a patch lies in its image. Null for an image that stays whole.
LEFT, TOP = "patch_left", "patch_top"
SMALL_OBJECTS = 1 / 8  # the mean height of a source's objects, as a share of their image's
LEAST_VISIBLE = 0.25  # less of an object than this is an ignore region in that patch


@dataclass(frozen=True)
class Patches:
    """Square patches whose side is drawn for each image between `smallest` and `largest`."""

    smallest: int = 600
    largest: int = 800
    overlap: float = 0.1

    def __post_init__(self) -> None:
        if not 32 <= self.smallest <= self.largest:
            raise BoxsiftError("Patch sizes start at 32 pixels, smaller first: such as 600-800.")
        if not 0 <= self.overlap <= 0.9:
            raise BoxsiftError(f"The overlap is a share from 0 to 0.9, not {self.overlap}.")


def object_height(dataset: Dataset) -> float | None:
    """The mean height of the objects, as a share of their image's height."""
    boxes = dataset.boxes.filter(~pl.col("ignore")).select("image_id", "y1", "y2")
    boxes = boxes.join(dataset.images.select("image_id", "height"), on="image_id")
    return boxes.select(((pl.col("y2") - pl.col("y1")) / pl.col("height")).mean()).item()


def slice_images(dataset: Dataset, chosen: pl.Series, patches: Patches, seed: int) -> Dataset:
    """A row for each patch, in place of each `chosen` image that is larger than any patch.

    A patch keeps its image's path and other columns. Images are numbered anew.
    """
    large = pl.max_horizontal("width", "height") > patches.largest
    sliced = dataset.images.filter(chosen & large).select("image_id", "image", "width", "height")
    windows = _windows(sliced, patches, seed)
    images = (
        dataset.images.drop(LEFT, TOP, strict=False)
        .join(windows, on="image_id", how="left", maintain_order="left_right", suffix="#")
        .with_columns(pl.coalesce(f"{side}#", side).alias(side) for side in ("width", "height"))
        .drop("width#", "height#")
    )
    places = images.select("image_id", LEFT, TOP, "width", "height").with_row_index("patch")
    # In pieces, since every box meets every patch of its image.
    pieces = [_clipped(boxes, places) for boxes in dataset.boxes.iter_slices(100_000)]
    boxes = pl.concat(pieces).sort("image_id", maintain_order=True) if pieces else dataset.boxes
    images = images.with_columns(image_id=pl.int_range(pl.len(), dtype=pl.UInt32))
    return replace(dataset, images=images, boxes=boxes)


def _windows(images: pl.DataFrame, patches: Patches, seed: int) -> pl.DataFrame:
    def starts(length: int, side: int) -> list[int]:
        # The last patch is moved back to end at the edge.
        last = max(length - side, 0)
        return [*range(0, last, side - int(side * patches.overlap)), last]

    rows = []
    for image_id, image, width, height in images.iter_rows():
        # Seeded by name, so that an image is cut alike whatever else is in the pool.
        generator = np.random.default_rng([seed, zlib.crc32(image.encode())])
        side = int(generator.integers(patches.smallest, patches.largest, endpoint=True))
        size = min(side, width), min(side, height)
        lefts = starts(width, side)
        rows += [(image_id, left, top, *size) for top in starts(height, side) for left in lefts]
    schema = {"image_id": pl.UInt32} | dict.fromkeys((LEFT, TOP, "width", "height"), pl.Int32)
    return pl.DataFrame(rows, schema=schema, orient="row")


def _clipped(boxes: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The boxes in each patch's own pixels, with the patch as their `image_id`."""
    x1, y1, x2, y2 = map(pl.col, ("x1", "y1", "x2", "y2"))
    area, visible = (x2 - x1) * (y2 - y1), pl.col("visible")
    left, top = pl.col(LEFT).fill_null(0), pl.col(TOP).fill_null(0)
    width, height = (
        pl.col(side).cast(pl.Float64).fill_null(np.inf) for side in ("width", "height")
    )
    # An object larger than a patch still counts in the patch that shows the most of it.
    best = pl.int_range(pl.len()).over("box") == visible.arg_max().over("box")
    return (
        boxes.lazy()
        .with_row_index("box")
        .with_columns(whole=area)
        .join(places.lazy(), on="image_id", maintain_order="left_right")
        .with_columns(
            (pl.col("x1", "x2") - left).clip(0, width), (pl.col("y1", "y2") - top).clip(0, height)
        )
        .filter(area > 0)
        .with_columns(visible=area / pl.col("whole"))
        .with_columns(sliver=(visible < LEAST_VISIBLE) & ~best)
        .filter(best | (pl.min_horizontal(x2 - x1, y2 - y1) >= 1))
        .with_columns(
            image_id="patch",
            area=pl.col("area") * visible,
            ignore=pl.col("ignore") | pl.col("sliver"),
        )
        .select(boxes.columns)
        .collect()
    )
