"""What a writer is handed: a dataset whose images have their final paths, and the folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.splits import SPLITS
from boxsift.formats.writers.naming import stems
from boxsift.wording import counted

PART = pl.col("split").fill_null("train")  # no trainer has a folder for images without a split
_SPLIT_FOLDERS = {part: f"images/{part}" for part in SPLITS}
IMAGE_FOLDERS = {
    "coco": _SPLIT_FOLDERS,
    "yolo": _SPLIT_FOLDERS,
    "voc": dict.fromkeys(_SPLIT_FOLDERS, "JPEGImages"),
    "bdd": {part: f"images/100k/{part}" for part in _SPLIT_FOLDERS},
    "hf": {"train": "train", "val": "validation", "test": "test"},
    "parquet": _SPLIT_FOLDERS,
}
BATCH_IMAGES = 2_000  # the text of this many is built at a time, which bounds the memory
X1, Y1, X2, Y2 = map(pl.col, ("x1", "y1", "x2", "y2"))


@dataclass
class Job:
    """`dataset.root` is the folder to fill, and `dataset.format` is still the source's."""

    dataset: Dataset
    format: str
    losses: list[str] = field(default_factory=list)  # what the format could not hold
    notes: list[str] = field(default_factory=list)  # what the user should know besides

    @cached_property
    def origin(self) -> tuple[str, dict[str, Any]]:
        """The format in whose terms the `extra` columns are, and the dataset's own `extra`."""
        if self.dataset.format == "parquet":
            return self.dataset.extra.get("format", "parquet"), self.dataset.extra.get("extra", {})
        return self.dataset.format, self.dataset.extra

    @property
    def passes_through(self) -> bool:
        """Whether the `extra` columns mean something to this format."""
        return self.origin[0] == self.format

    @property
    def extra(self) -> dict[str, Any]:
        """The dataset's own `extra`, if it passes through."""
        return self.origin[1] if self.passes_through else {}

    @cached_property
    def images(self) -> pl.DataFrame:
        """`image_id`, `width`, `height`, `part`, the file's `name` and `stem`, and `extra`."""
        images = self.dataset.images
        return images.select(
            "image_id",
            "width",
            "height",
            part=PART,
            name=pl.col("image").str.replace(r"^.*/", ""),
            stem=stems(images["image"]),
            extra=self._extra_column(images),
        )

    @cached_property
    def boxes(self) -> pl.DataFrame:
        """The boxes, with `label`, the class's position, and `extra`."""
        boxes = self.dataset.boxes
        label = pl.col("class").cast(pl.Enum(self.dataset.classes)).to_physical().cast(pl.UInt32)
        return boxes.with_columns(label=label, extra=self._extra_column(boxes))

    @cached_property
    def parts(self) -> list[str]:
        """The splits that have images."""
        return [part for part in SPLITS if (self.images["part"] == part).any()]

    def batches(
        self, part: str, images: pl.DataFrame, boxes: pl.DataFrame
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """One split of the two tables, some images at a time. Both are sorted by `image_id`."""
        box_images = boxes["image_id"].rechunk()
        for batch in images.filter(part=part).iter_slices(BATCH_IMAGES):
            ids = batch["image_id"]
            start = box_images.search_sorted(ids[0], "left")
            span = boxes.slice(start, box_images.search_sorted(ids[-1], "right") - start)
            if ids[-1] - ids[0] >= len(ids):
                span = span.filter(pl.col("image_id").is_in(ids.implode()))
            yield batch, span

    def folder(self, name: str) -> Path:
        """A folder inside the output, made if need be."""
        folder = self.dataset.root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def whole_pixel_boxes(self, boxes: pl.DataFrame) -> pl.DataFrame:
        """For formats whose far edge is inclusive, where a box under a pixel would be inverted."""
        thin = (X2 - X1 < 1 - 1e-3) | (Y2 - Y1 < 1 - 1e-3)
        if not (number := boxes.select(thin.sum()).item()):
            return boxes
        self.losses.append(f"{counted(number, 'box')} under one pixel wide or high: widened to one")
        return boxes.with_columns(
            x1=pl.min_horizontal(X1, X2 - 1).clip(0), y1=pl.min_horizontal(Y1, Y2 - 1).clip(0)
        ).with_columns(x2=pl.max_horizontal(X2, X1 + 1), y2=pl.max_horizontal(Y2, Y1 + 1))

    def _extra_column(self, table: pl.DataFrame) -> pl.Expr:
        kept = self.passes_through and "extra" in table.columns
        return pl.col("extra") if kept else pl.lit(None, pl.String)
