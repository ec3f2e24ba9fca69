"""UA-DETRAC: an XML file for each sequence, with regions that are ignored in all its frames."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import BOX_COLUMNS, with_attributes
from boxsift.formats.json_files import to_json, to_number, to_table
from boxsift.formats.shapes import NO_BOX, Corners, as_floats
from boxsift.formats.source import Source, stem_of
from boxsift.formats.videos import frames_of
from boxsift.formats.xml_files import Element, child, read_xml

SUFFIXES = ("xml",)

_COLUMNS = {"frame": pl.Int64, **BOX_COLUMNS, "track": pl.String, "extra": pl.String}


def recognise(source: Source) -> list[str]:
    files = source.find(
        SUFFIXES, r"<(\w+:)?sequence[\s>]", r"[<:](sequence_attribute|ignored_region|target_list)"
    )
    # The download may hold each sequence twice, the second time as `_v3` with finer classes.
    stems = set(map(stem_of, files))
    return [f for f in files if not (stem_of(f).endswith("_v3") and stem_of(f)[:-3] in stems)]


def read(source: Source, files: Sequence[str]) -> Dataset:
    sequences, conditions, tables = [], [], []
    for row, file in enumerate(files):
        root = read_xml(source.root / file)
        sequences.append(root.get("name") or stem_of(file))
        stated = _attributes(root.find("sequence_attribute"))
        conditions.append({"weather": stated.pop("sence_weather", None), **stated})
        tables.append(to_table(_rows(root, row), _COLUMNS))
    videos = pl.DataFrame({"label_file": files, "sequence": sequences})
    videos, attributes = with_attributes(source, videos, conditions)
    boxes = pl.concat(tables).rename({"image_id": "file"})
    images, boxes = frames_of(source, videos, boxes, "{sequence}/img{frame:05}.jpg")
    boxes = boxes.drop_nulls("ignore")
    return assemble(source, "detrac", images, boxes, attributes=attributes)


def _rows(root: Element, video: int) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = [
        (None, video, None, *_corners(box), True, None, None)
        for box in root.iterfind("ignored_region/box")
    ]
    for position, frame in enumerate(root.iterfind("frame"), 1):
        number = to_number(frame.get("num"))
        number = number if number is not None and 0 <= number < 1e9 else position
        rows.append((number, video, None, *NO_BOX, None, None, None))  # keeps an empty frame
        for target in frame.iterfind("target_list/target"):
            details = _attributes(child(target, "attribute"))
            name, box = details.pop("vehicle_type", "vehicle"), _corners(child(target, "box"))
            rows.append((number, video, name, *box, False, target.get("id"), to_json(details)))
    return rows


def _attributes(element: Element | None) -> dict[str, str]:
    return {} if element is None else dict(element.attrib)


def _corners(box: Element | None) -> Corners:
    x, y, width, height = as_floats(*map(_attributes(box).get, ("left", "top", "width", "height")))
    return x, y, x + width, y + height
