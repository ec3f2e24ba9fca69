"""Hugging Face imagefolder: a metadata file beside the images, with `objects` in each row.

`bbox` is x, y, width and height in pixels, unless only corners fit inside the images.
"""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from boxsift import limits
from boxsift.dataset.headers import Header, read_headers
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import add_splits, add_unlisted_images, assemble
from boxsift.formats.claims import locate
from boxsift.formats.columns import BOX_COLUMNS, with_attributes
from boxsift.formats.json_files import decode_json, is_set, to_json, to_table, to_text
from boxsift.formats.shapes import NO_BOX, as_floats
from boxsift.formats.source import Source, suffix_of
from boxsift.formats.spreadsheet import read_table
from boxsift.formats.texts import read_text
from boxsift.formats.yaml_files import parse_yaml

SUFFIXES = ("jsonl",)

_BOX_KEYS = ("bbox", "bboxes", "boxes")
_CLASS_KEYS = ("categories", "category", "category_id", "label", "labels", "class")
_NAME_KEYS = ("names", "name", "category_name", "class_name")
_NOT_CONDITIONS = ("file_name", "objects", "width", "height", "image_id", "id", "text", "caption")
_SAMPLE = 200  # images that are measured to tell corners from sizes


def recognise(source: Source) -> list[str]:
    files = source.in_scope(
        source.named(r"metadata\.(jsonl|parquet|csv)", "jsonl", "parquet", "csv")
    )
    return sorted(
        file
        for file in files
        if "file_name" in source.sample(file)
        and (suffix_of(file) != "csv" or "objects" in source.sample(file))
    )


def read(source: Source, files: Sequence[str]) -> Dataset:
    heads: list[tuple[Any, ...]] = []
    conditions, boxes = [], []
    names = _names_in_card(source)
    for file in files:
        for line, record in _records(source, file):
            if not isinstance(name := record.get("file_name"), str):
                raise BoxsiftError(f"{source.root / file}, line {line}: there is no file_name.")
            try:
                objects = _objects(record)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
                raise BoxsiftError(
                    f"{source.root / file}, line {line}: `objects` must hold lists of one length, "
                    "such as `bbox` and `categories`."
                ) from error
            boxes += [(len(heads), *_box(fields, names), line) for fields in objects]
            heads.append((name, file, *as_floats(record.get("width"), record.get("height"))))
            conditions.append({k: v for k, v in record.items() if k not in _NOT_CONDITIONS})
    schema = {"image": pl.String, "label_file": pl.String, "width": pl.Int32, "height": pl.Int32}
    images, attributes = with_attributes(source, to_table(heads, schema), conditions)
    found = to_table(boxes, {**BOX_COLUMNS, "extra": pl.String, "line": pl.Int64})
    images = locate(source, images.with_columns(split=pl.lit(None, pl.String)))
    fractions = (found.select(pl.max_horizontal("x1", "y1", "x2", "y2")).to_series() <= 1.01).all()
    if _are_corners(source, images, found):
        source.report(files[0], "boxes fit their images only as x1, y1, x2, y2: read as that")
    else:
        found = found.with_columns(pl.col("x2") + pl.col("x1"), pl.col("y2") + pl.col("y1"))
    images = add_splits(source, add_unlisted_images(source, images, False))
    classes = [names[key] for key in sorted(names, key=lambda key: (len(key), key))]
    return assemble(
        source,
        "hf",
        images,
        found,
        fractions=fractions and found.height > 0,
        classes=classes,
        attributes=attributes,
    )


def _records(source: Source, file: str) -> list[tuple[int, dict[str, Any]]]:
    path = source.root / file
    if suffix_of(file) == "csv":
        return list(enumerate(read_table(path).iter_rows(named=True), 2))
    if suffix_of(file) == "parquet":
        try:
            return list(enumerate(pl.read_parquet(path, glob=False).iter_rows(named=True), 1))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise BoxsiftError(f"{path}: not a readable Parquet file: {error}") from error
    return [
        (line, decode_json(f"{path}, row {line}", text.encode(), dict[str, Any]))
        for line, text in enumerate(read_text(path).split("\n"), 1)
        if text.strip()
    ]


def _objects(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A record for each box, from parallel lists, a list of records, or either as text."""
    objects = record.get("objects", record if record.keys() & _BOX_KEYS else None)
    if isinstance(objects, str):
        objects = ast.literal_eval(objects)
    if isinstance(objects, dict):
        lists = {key: values for key, values in objects.items() if isinstance(values, list)}
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [dict(fields) for fields in objects or ()]


def _take(fields: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((fields.pop(key) for key in keys if key in fields), None)


def _box(fields: dict[str, Any], names: dict[str, str]) -> tuple[Any, ...]:
    box, number = _take(fields, _BOX_KEYS), to_text(_take(fields, _CLASS_KEYS))
    name = to_text(_take(fields, _NAME_KEYS))
    if number is not None:
        names.setdefault(number, name or number)
    values = as_floats(*box) if isinstance(box, list | tuple) and len(box) == 4 else NO_BOX
    crowd = is_set(fields.get("iscrowd"))
    return name or names.get(number or ""), *values, crowd, to_json(fields)


def _names_in_card(source: Source) -> dict[str, str]:
    """The class names in a dataset card's `class_label`, by number."""
    for file in source.named(r"README\.md", "md")[:1]:
        with suppress(BoxsiftError):
            text = read_text(source.root / file, limits.SETTINGS_BYTES)
            card = text.partition("name: objects")[2]
            block = re.search(r"class_label:\s*names:\n((?:[ \t]+'?\d+'?:.*\n?)+)", card)
            names = parse_yaml(file, block[1]) if block else None
            if isinstance(names, dict):
                return {number: name for number, name in names.items() if isinstance(name, str)}
    return {}


def _are_corners(source: Source, images: pl.DataFrame, boxes: pl.DataFrame) -> bool:
    x1, y1, x2, y2 = map(pl.col, ("x1", "y1", "x2", "y2"))
    if boxes.is_empty() or not boxes.select(((x2 >= x1) & (y2 >= y1)).all()).item():
        return False
    sample = images.with_row_index("image_id").filter("found").head(_SAMPLE)
    headers = read_headers(source.absolute(sample["image"]))
    pairs = zip(sample["image_id"], headers, strict=True)
    sizes = [(row, *header[:2]) for row, header in pairs if isinstance(header, Header)]
    schema = {"image_id": pl.UInt32, "width": pl.Int32, "height": pl.Int32}
    right, bottom = pl.col("width") + 1, pl.col("height") + 1
    as_sizes, as_corners = (
        boxes.join(to_table(sizes, schema), on="image_id")
        .select(
            sizes=((x1 + x2 > right) | (y1 + y2 > bottom)).sum() - pl.len() / 10,
            corners=((x2 > right) | (y2 > bottom)).sum(),
        )
        .row(0)
    )
    return as_sizes > 2 + as_corners
