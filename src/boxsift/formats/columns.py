"""Conversions of columns that several readers need."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from boxsift.dataset.model import IMAGE_SCHEMA
from boxsift.formats.json_files import to_text

# Columns that describe an image but are not conditions to test.
BOOKKEEPING = frozenset(
    {*IMAGE_SCHEMA, "sequence", "frame", "time", "latitude", "longitude", "extra", "size_assumed"}
)
_IN_USE = BOOKKEEPING | {"label_file", "found", "row", "file", "place"}


def from_inclusive(boxes: pl.DataFrame, first_pixel: int) -> pl.DataFrame:
    """Edges from corners that name a box's first and last pixel, counted from `first_pixel`."""
    edges = []
    for low, high in ((pl.col("x1"), pl.col("x2")), (pl.col("y1"), pl.col("y2"))):
        inverted = (low > high + 1).cast(pl.Float64)  # stays so, for the builder to report
        edges += [low + (inverted - first_pixel), high + (1 - inverted - first_pixel)]
    return boxes.with_columns(edges)


def images_named_like(files: Sequence[str], labels: str, images: str) -> pl.DataFrame:
    """A row for each label file. Its image has its stem, with `images` for the last `labels`."""
    name = pl.col("label_file").str.replace(r"\.[^./]*$", "")
    name = name.str.replace(f"(?i)^(.*/)?(?:{labels})/", "${1}" + images + "/")
    return pl.DataFrame({"label_file": files}, {"label_file": pl.String}).with_columns(image=name)


def attribute_name(name: str) -> str:
    """A name that none of boxsift's own columns has, and that Polars does not take as a pattern."""
    if name.startswith("^") or name == "*":
        name = "_" + name
    return f"{name}_attribute" if name in _IN_USE else name


def with_attributes(
    images: pl.DataFrame, records: Sequence[Mapping[str, Any]]
) -> tuple[pl.DataFrame, list[str]]:
    """Adds a column for each key of plain values in `records`, one for each image, and names them.

    Numbers stay numbers; anything else becomes text.
    """
    columns = {}
    for key in dict.fromkeys(key for record in records for key in record):
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        name = attribute_name(key)
        name += "_attribute" if name in images.columns else ""
        if kinds and kinds <= {int, float}:
            column = pl.Series(
                name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False
            )
        else:
            column = pl.Series(name, [to_text(value) or None for value in values], pl.String)
        if column.count():
            columns[name] = column
    return images.with_columns(*columns.values()), list(columns)
