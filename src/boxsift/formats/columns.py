"""Conversions of columns that several readers need."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from boxsift import limits
from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import IMAGE_SCHEMA
from boxsift.formats.cells import one_spelling_of_words
from boxsift.formats.json_files import to_text
from boxsift.formats.source import IMAGE_ENDING, Source
from boxsift.formats.spreadsheet import column_name

BOX_COLUMNS: dict[str, Any] = {
    "image_id": pl.UInt32,
    "class": pl.String,
    **dict.fromkeys(CORNERS, pl.Float64),
    "ignore": pl.Boolean,
}
# Columns that describe an image but are not conditions to test.
BOOKKEEPING = frozenset(
    {*IMAGE_SCHEMA, "sequence", "frame", "time", "latitude", "longitude", "extra", "size_assumed"}
)
_TOTAL = r"(?i)^((grand |sub)?totals?|sum):?$"  # a spreadsheet's last row
_IN_USE = BOOKKEEPING | {"label_file", "found", "other_name", "in_named_folder", "fault"}


def from_inclusive(boxes: pl.DataFrame, first_pixel: int) -> pl.DataFrame:
    """Edges from corners that name a box's first and last pixel, counted from `first_pixel`."""
    edges = []
    for low, high in ((pl.col("x1"), pl.col("x2")), (pl.col("y1"), pl.col("y2"))):
        inverted = (low > high + 1).cast(pl.Float64)  # stays so, for the builder to report
        edges += [low + (inverted - first_pixel), high + (1 - inverted - first_pixel)]
    return boxes.with_columns(edges)


def images_named_like(
    files: Sequence[str], labels: str, images: str, suffixes: pl.Series | str = ".jpg"
) -> pl.DataFrame:
    """A row for each label file. Its image has its stem, with `images` for the last `labels`.

    Any suffix will do for an image that is there; one that is absent gets `suffixes`.
    """
    name = pl.col("label_file").str.replace(r"\.[^./]*$", "")
    name = name.str.replace(f"(?i)^(.*/)?(?:{labels})/", "${1}" + images + "/")
    suffix = pl.lit(suffixes).str.extract(IMAGE_ENDING).fill_null(".jpg")
    table = pl.DataFrame({"label_file": files}, {"label_file": pl.String})
    return table.with_columns(
        image=pl.when(name.str.contains(IMAGE_ENDING)).then(name).otherwise(name + suffix)
    )


def images_of_rows(
    source: Source, rows: pl.DataFrame, of_image: Sequence[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Parts boxes, each with its `image`, `label_file` and `line`, into the two tables."""
    rows = rows.with_columns(pl.when(~pl.col("image").str.contains(_TOTAL)).then("image"))
    nameless = rows.filter(pl.col("image").is_null())
    faults = nameless.select(file="label_file", place=pl.format("line {}", "line"))
    source.report_rows(faults, "row", "without an image: dropped")
    key = ["label_file", "image"]
    images = rows.drop_nulls("image").group_by(key, maintain_order=True)
    table = images.agg(pl.col(of_image).drop_nulls().first())
    numbered = table.select(key).with_row_index("image_id")
    return table, rows.join(numbered, on=key, maintain_order="left").drop(*key, *of_image)


def tidy(names: pl.Series) -> pl.Series:
    """Names that look the same are the same: no spaces round them, and one Unicode form."""
    return names.str.strip_chars().str.normalize("NFC").replace("", None)


def attribute_name(name: str) -> str:
    """A name that none of boxsift's own columns has."""
    return f"{name}_attribute" if name in _IN_USE else column_name(name)


def with_attributes(
    source: Source, images: pl.DataFrame, records: Sequence[Mapping[str, Any]]
) -> tuple[pl.DataFrame, list[str]]:
    """Adds a column for each key of plain values in `records`, one for each image, and names them.

    Numbers stay numbers; anything else becomes text.
    """
    columns = {}
    keys = dict.fromkeys(key for record in records for key in record)
    limits.ATTRIBUTES.check(len(keys), source.path)
    for key in keys:
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        name = attribute_name(key)
        name += "_attribute" if name in images.columns else ""
        if kinds and kinds <= {int, float}:
            column = pl.Series(
                name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False
            )
        else:
            texts = values if kinds == {str} else list(map(to_text, values))
            column = tidy(pl.Series(name, texts, pl.String))
            merged, note = one_spelling_of_words(column)
            if note:
                column = merged
                source.report(".", note)
        if column.count():
            columns[name] = column
    return images.with_columns(*columns.values()), list(columns)
