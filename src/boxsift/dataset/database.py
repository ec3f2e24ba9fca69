"""The label database: a dataset's tables with per-image counts, and SQL over them."""

import polars as pl

from boxsift.dataset.model import Dataset

SIZES = ("small", "medium", "large")
_AREA = pl.col("area")
COCO_SIZE = (
    pl.when(_AREA < 32**2)
    .then(pl.lit("small"))
    .when(_AREA < 96**2)
    .then(pl.lit("medium"))
    .when(_AREA.is_not_null())
    .then(pl.lit("large"))
    .cast(pl.Enum(SIZES))
    .alias("size")
)


def objects(dataset: Dataset) -> pl.DataFrame:
    """`image_id`, `class` and COCO `size` of each box that is one object."""
    boxes = dataset.boxes.lazy().filter(~pl.col("ignore"))
    return boxes.select("image_id", "class", COCO_SIZE).collect()


def where(dataset: Dataset, condition: str) -> Dataset:
    """The images that meet an SQL condition."""
    return dataset.filter(pl.sql_expr(condition))
