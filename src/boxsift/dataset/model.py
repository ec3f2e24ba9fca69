"""A detection dataset as two tables: one row per image and one row per box.

Besides the columns of their schemas, the tables have these where the files give them.

Images:
    sequence (String), frame (Int64): the video that the image is from, and its frame number.
    time (Datetime in UTC), latitude, longitude (Float64): when and where it was taken.
    route_latitude, route_longitude (lists of Float64): the driven track, `ROUTE_SECONDS` each way.
    size_assumed (Boolean): the labels are fractions of an image that is absent, so `width` and
        `height` are stand-ins, and the boxes are right only as fractions of them.
    extra (String): a JSON object of the image's fields that boxsift does not model.
Boxes:
    track (String): the object's identity across the frames of a sequence.
    extra (String): the same for a box. It is null where there is nothing more to keep.

`extra` is in the terms of `Dataset.format`, and means nothing to another format:
    coco: the record's other keys (`segmentation`, `keypoints`, `license`). `Dataset.extra` holds
        the file's other keys (`info`, `licenses`) and the whole `categories` list.
    yolo: `{"fields": "0.1 0.2 ..."}`, the row after its class, for polygon and pose rows only.
        `Dataset.extra` holds the YAML's other keys (`kpt_shape`, `flip_idx`).
    voc: the other child elements, as text (`{"difficult": "0"}`). An element with children is an
        object, and a repeated one is a list.
    bdd: the frame's or label's other keys (`timestamp`; `id`, `attributes`, `poly2d`). A frame's
        labels that have no box are under its `labels`.
    hf: the other lists of `objects`, an entry for each box.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

IMAGE_SCHEMA: dict[str, Any] = {
    "image_id": pl.UInt32,  # ascending, and unchanged in subsets
    "image": pl.String,  # relative to the root, with forward slashes
    "width": pl.Int32,  # upright, after EXIF rotation; null where unknown
    "height": pl.Int32,
    "split": pl.String,  # train, val, test or null
    "group": pl.String,  # images that must stay together; null stands alone
    "coco_id": pl.String,  # the id that COCO results use for this image
    "unlabelled": pl.List(pl.String),  # classes that nobody looked for in this image
}
BOX_SCHEMA: dict[str, Any] = {
    "image_id": pl.UInt32,
    "class": pl.String,  # null only in an ignore region that covers every class
    "x1": pl.Float64,  # pixels from the top left corner; width is x2 - x1
    "y1": pl.Float64,
    "x2": pl.Float64,
    "y2": pl.Float64,
    "ignore": pl.Boolean,  # a crowd or an ignore region, not one object
    "area": pl.Float64,  # decides the COCO size: the file's own figure, else the box's
}
ROUTE, ROUTE_SECONDS = ("route_latitude", "route_longitude"), 5


@dataclass(frozen=True)
class Problem:
    """Something that was wrong in a file, and what was done about it."""

    file: str
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images, boxes and attributes. It never changes; subsets share its memory.

    Both tables are sorted by `image_id` and hold at least the columns of their schema. Each name
    in `attributes` is a further column of `images`. `mended` has the boxes that reading dropped
    or clipped, as they were written: `image`, `class`, the corners, and `fault`, which is `empty`,
    `outside` or `clipped`. Subsets keep all of it.
    """

    root: Path
    format: str
    images: pl.DataFrame
    boxes: pl.DataFrame
    classes: tuple[str, ...]
    class_ids: tuple[int | str, ...]  # the id that COCO results use for each class
    attributes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    extra: dict[str, Any] = field(default_factory=dict)
    label_map: Mapping[str, str | None] | None = None  # of a pool
    mended: pl.DataFrame | None = None
    # The attributes that boxsift measured: each one's values in order, with their meanings.
    measured: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.images.height

    def __repr__(self) -> str:
        def some(names: tuple[str, ...]) -> str:
            return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if names[8:] else "")

        splits = self.images["split"].drop_nulls().value_counts().sort("split").rows()
        parts = [
            f"images: {len(self):,}" + "".join(f", {count:,} in {name}" for name, count in splits),
            f"boxes: {self.boxes.height - self.boxes['ignore'].sum():,}",
            f"classes: {some(self.classes) or 'none'}",
            f"attributes: {some(self.attributes) or 'none'}",
        ]
        return f"<Dataset {self.root} ({self.format}); {'; '.join(parts)}>"

    @property
    def outside_test(self) -> NDArray[np.bool_]:
        """For each image, whether it may be trained on, picked or re-split: it is not in `test`."""
        return self.images["split"].ne_missing("test").to_numpy(writable=True)

    def filter(self, condition: pl.Expr | pl.Series) -> Self:
        """The images that meet the condition, with their boxes."""
        images = self.images.filter(condition)
        boxes = self.boxes.filter(pl.col("image_id").is_in(images["image_id"].implode()))
        return replace(self, images=images, boxes=boxes)

    def paths(self) -> list[Path]:
        """Where each image is on disk."""
        return [self.root / image for image in self.images["image"]]

    def group_codes(self) -> NDArray[np.int64]:
        """A number from 0 for each image, equal within a group."""
        named = self.images["group"].rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
        alone = named < 0
        named[alone] = named.max(initial=-1) + 1 + np.arange(alone.sum())
        return named

    def scoring_boxes(self) -> pl.DataFrame:
        """The boxes as trainers and scorers need them: `row` and `label` index images and classes.

        A region for every class is repeated for each, and a class that is unlabelled in an image
        becomes a region over all of it, so that neither gives negatives.
        """
        every_class = pl.DataFrame({"class": self.classes}, schema={"class": pl.String})
        boxes = self.boxes.select(*BOX_SCHEMA)
        regions = boxes.filter(pl.col("class").is_null()).drop("class")
        width, height = (pl.col(side).cast(pl.Float64) for side in ("width", "height"))
        unlabelled = (
            self.images.filter(pl.col("unlabelled").list.len() > 0)
            .select("image_id", pl.col("unlabelled").alias("class"), x2=width, y2=height)
            .explode("class")
            .with_columns(x1=0.0, y1=0.0, ignore=True, area=pl.col("x2") * pl.col("y2"))
        )
        parts = [boxes.drop_nulls("class"), regions.join(every_class, how="cross"), unlabelled]
        rows = self.images.select("image_id").with_row_index("row")
        return (
            pl.concat(parts, how="diagonal")
            .join(rows, on="image_id", maintain_order="left")
            .join(every_class.with_row_index("label"), on="class", maintain_order="left")
            .sort("row", maintain_order=True)
            .select("row", "label", "x1", "y1", "x2", "y2", "ignore", "area")
        )
