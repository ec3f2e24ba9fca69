"""Turns COCO's annotations into columns: quickly where they are regular, and always rightly."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from boxsift.formats.json_files import decode_json, is_set, to_json, to_number, to_table, to_text

_BATCH = 20_000  # Python objects for all annotations at once would take several times the file.
_NUMBERS = ("x", "y", "width", "height")
_MODELLED = ("id", "image_id", "category_id", "bbox", "area", "iscrowd")
_COLUMNS = {
    "image_id": pl.String,
    "class": pl.String,
    **dict.fromkeys((*_NUMBERS, "area"), pl.Float64),
    "ignore": pl.Boolean,
    "extra": pl.String,
}
_NOTHING = ("[]", "null")  # as in the `"segmentation": []` of a plain box


class _Box(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: float
    y: float
    width: float
    height: float


def read_annotations(path: Path, records: Sequence[msgspec.Raw]) -> pl.DataFrame:
    """Boxes whose `image_id` and `class` are still the file's ids, as integers or as text."""
    parts = []
    for start in range(0, max(len(records), 1), _BATCH):
        batch = records[start : start + _BATCH]
        data = b"[" + b",".join(batch) + b"]"
        try:
            parts.append(_read_regular(data, batch[0]))
        except (ValueError, OverflowError, IndexError, RecursionError):
            parts.append(_read_any(decode_json(path, data, list[dict[str, Any]])))
    boxes = pl.concat(parts, how="vertical_relaxed")
    x, y, width, height = map(pl.col, _NUMBERS)
    boxes = boxes.with_columns(x1=x, y1=y, x2=x + width, y2=y + height).drop(_NUMBERS)
    if boxes["extra"].str.contains('"track_id":', literal=True).any():
        return boxes.with_columns(track=pl.col("extra").str.json_path_match("$.track_id"))
    return boxes


def _read_regular(data: bytes, first: msgspec.Raw) -> pl.DataFrame:
    """For records with whole-number ids, a box of four numbers, and the first record's keys."""
    keys = msgspec.json.decode(first, type=dict[str, msgspec.Raw])
    others = tuple(key for key in keys if key not in _MODELLED)
    records = _decoder(others).decode(data)

    def column(name: str, dtype: type, rows: Sequence[Any] = records) -> np.ndarray:
        return np.fromiter(map(attrgetter(name), rows), dtype, len(rows))

    boxes = [record.bbox for record in records]
    pairs = []
    for index, key in enumerate(others):
        # Raw values keep their line breaks but never hold a NUL, so that can separate them.
        values = b"\0".join(map(attrgetter(f"other{index}"), records)).decode()
        if values + "\0" == "[]\0" * len(records):
            continue
        text = pl.Series([values]).str.split("\0").explode()
        label = msgspec.json.encode(key).decode() + ":"
        pairs.append(pl.when(~text.is_in(_NOTHING)).then(pl.lit(label) + text))
    extra = pl.lit(None, pl.String)
    if pairs:
        fields = pl.concat_str(pairs, separator=",", ignore_nulls=True)
        extra = pl.when(fields != "").then(pl.lit("{") + fields + pl.lit("}"))
    return pl.DataFrame(
        {
            "image_id": column("image_id", np.int64),
            "class": column("category_id", np.int64),
            **{name: column(name, np.float64, boxes) for name in _NUMBERS},
            "area": column("area", np.float64),
            "ignore": column("iscrowd", np.bool_),
        }
    ).with_columns(extra=extra)


@lru_cache(maxsize=16)
def _decoder(others: tuple[str, ...]) -> msgspec.json.Decoder:
    fields: list[Any] = [
        ("image_id", int),
        ("category_id", int),
        ("bbox", _Box),
        ("id", int | str | None, None),
        ("area", float, 0.0),
        ("iscrowd", int | bool, 0),
        *((f"other{index}", msgspec.Raw, msgspec.Raw(b"null")) for index in range(len(others))),
    ]
    names = {f"other{index}": key for index, key in enumerate(others)}
    record: Any = msgspec.defstruct(
        "Annotation", fields, rename=names, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(list[record])


def _read_any(records: list[dict[str, Any]]) -> pl.DataFrame:
    rows = []
    for record in records:
        others = {k: v for k, v in record.items() if k not in _MODELLED and v not in ([], None)}
        ids = to_text(record.get("image_id")), to_text(record.get("category_id"))
        area, crowd = to_number(record.get("area")), is_set(record.get("iscrowd"))
        rows.append((*ids, *_box_of(record), area, crowd, to_json(others)))
    return to_table(rows, _COLUMNS)


def _box_of(record: dict[str, Any]) -> Sequence[float | None]:
    """The box or, where a tool wrote only polygons, the box round them."""
    box, polygons = record.get("bbox"), record.get("segmentation")
    if isinstance(box, list) and len(box) == 4:
        return [to_number(value) for value in box]
    try:
        points = np.concatenate([np.array(p, float).reshape(-1, 2) for p in polygons or ()])
        return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
    except (TypeError, ValueError, OverflowError):
        return [None] * 4
