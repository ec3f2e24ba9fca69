"""Builds label text a column at a time, and writes it. No Python runs for each box."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl


def number(value: pl.Expr, decimals: int = 4) -> pl.Expr:
    """A number as short text: rounded, and without `.0` if it is whole."""
    return value.round(decimals).cast(pl.String).str.strip_suffix(".0")


def filled(template: str, *values: pl.Expr | str) -> pl.Expr:
    """The template with a column in place of each `%`. Unlike `pl.format` it leaves braces be."""
    first, *rest = map(pl.lit, template.split("%"))
    return pl.concat_str(first, *(part for pair in zip(values, rest, strict=True) for part in pair))


def per_image(
    images: pl.DataFrame, boxes: pl.DataFrame, text: pl.Expr, glue: str = ""
) -> pl.Series:
    """For each image, the `text` of its boxes joined together."""
    joined = (
        boxes.select("image_id", text=text)
        .group_by("image_id")
        .agg("text")
        .with_columns(pl.col("text").list.join(glue))
    )
    rows = images.select("image_id").join(joined, on="image_id", how="left", maintain_order="left")
    return rows["text"].fill_null("")


def by_label(texts: Iterable[str]) -> pl.Expr:
    """Each box's text, given one for each class."""
    return pl.lit(pl.Series(list(texts), dtype=pl.String)).gather(pl.col("label"))


def json_text(value: Any) -> str:
    """The value as compact JSON."""
    return msgspec.json.encode(value).decode()


def json_values(values: pl.Expr) -> pl.Expr:
    """Each value as JSON text."""
    return pl.struct(_=values).struct.json_encode().str.strip_prefix('{"_":').str.strip_suffix("}")


def more_keys(objects: pl.Expr) -> pl.Expr:
    """The members of JSON objects, each ready to follow the last member of another object."""
    members = objects.str.strip_prefix("{").str.strip_suffix("}")
    return pl.when(members != "").then("," + members).otherwise(pl.lit(""))


def write_json(file: IO[bytes], text: str) -> None:
    """Write JSON as ASCII: pycocotools and others read in the system's own encoding."""
    if not text.isascii():
        text = re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)
    file.write(text.encode("ascii"))


def write_json_list(file: IO[bytes], batches: Iterable[pl.Series]) -> None:
    """Write JSON values, given in batches, as one list with a value on each line."""
    file.write(b"[\n")
    for number, values in enumerate(batch for batch in batches if len(batch)):
        file.write(b",\n" if number else b"")
        write_json(file, values.str.join(",\n").item())
    file.write(b"\n]")


def write_texts(folder: Path, names: pl.Series, texts: pl.Series) -> None:
    """Write many small files, as UTF-8 with the line ends that the texts have."""
    prefix = f"{folder}{os.sep}"
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    # The buffered `open` would double the time.
    for name, data in zip(names.to_list(), texts.cast(pl.Binary).to_list(), strict=True):
        file = os.open(prefix + name, flags, 0o666)
        try:
            while data:
                data = data[os.write(file, data) :]
        finally:
            os.close(file)
