"""LabelMe: a JSON file of shapes for each image, as AnyLabeling and others write it too."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import assemble, leave_out_broken
from boxsift.formats.columns import BOX_COLUMNS, images_named_like, with_attributes
from boxsift.formats.json_files import decode_json, to_table, to_text
from boxsift.formats.shapes import NO_BOX, Corners, around
from boxsift.formats.source import Source

SUFFIXES = ("json",)

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_COLUMNS = {"other_name": pl.String, "width": pl.Float64, "height": pl.Float64, "fault": pl.String}


class _Shape(msgspec.Struct):
    label: str | int | None = None
    points: list[list[float]] = []
    shape_type: str | None = None


class _File(msgspec.Struct):
    shapes: list[_Shape]
    imagePath: str | None = None
    imageWidth: float | None = None
    imageHeight: float | None = None
    flags: dict[str, Any] | None = None


def recognise(source: Source) -> list[str]:
    return source.find(SUFFIXES, r'"shapes"\s*:\s*\[', r'"(imagePath|imageData|points)"\s*:')


def read(source: Source, files: Sequence[str]) -> Dataset:
    heads: list[tuple[Any, ...]] = []
    boxes, flags, dropped = [], [], []
    for row, (file, data) in enumerate(zip(files, source.read(files), strict=True)):
        try:
            labels, fault = decode_json("", data.strip() or b'{"shapes": []}', _File), None
        except BoxsiftError as error:
            labels, fault = _File([]), str(error).lstrip(":, ")
        heads.append((labels.imagePath, labels.imageWidth, labels.imageHeight, fault))
        flags.append(labels.flags or {})
        for shape in labels.shapes:
            if shape.shape_type in _WITHOUT_AREA:
                dropped.append((file, shape.shape_type))
            else:
                boxes.append((row, to_text(shape.label), *_corners(shape), False))
    faults = pl.DataFrame(dropped, ["file", "place"], orient="row")
    source.report_rows(faults, "shape", "of points or lines: dropped")
    table = to_table(heads, _COLUMNS)
    images = images_named_like(files, "annotations|labels", "images", table["other_name"])
    images, attributes = with_attributes(source, images.hstack(table), flags)
    images, found = leave_out_broken(source, images, to_table(boxes, BOX_COLUMNS))
    return assemble(source, "labelme", images, found, add_unlisted=True, attributes=attributes)


def _corners(shape: _Shape) -> Corners:
    if shape.shape_type != "circle":
        return around(shape.points)
    if [len(point) for point in shape.points] != [2, 2]:
        return NO_BOX
    (x, y), radius = shape.points[0], math.dist(*shape.points)
    return x - radius, y - radius, x + radius, y + radius
