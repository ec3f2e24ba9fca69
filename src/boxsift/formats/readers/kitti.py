"""KITTI: rows of a class and 14 numbers, of which the fourth to seventh are the box's edges.

The object benchmark has a file for each image. The tracking benchmark has one for each sequence,
whose rows start with a frame and a track.
"""

from collections.abc import Sequence

import polars as pl

from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import images_named_like
from boxsift.formats.copies import without_copies
from boxsift.formats.source import Source, stem_of
from boxsift.formats.text_rows import find_label_texts, parse_lines, split_fields
from boxsift.formats.videos import frames_of

SUFFIXES = ("txt",)

_ROW = r"(?m)^[ \t]*(\d+ +-?\d+ +)?[^\d\s][^\n:]{0,60}?([ \t]+-?\d[\d.,e+-]*){14,15}\s*$"
_PARTS = r"^(?:(?<frame>\d+)\s+(?<track>-?\d+)\s+)?(?<class>\D.*?)\s+(?<numbers>-?\d[\d\s.,eE+-]*)$"


def recognise(source: Source) -> list[str]:
    return find_label_texts(source, _ROW)


def read(source: Source, files: Sequence[str]) -> Dataset:
    files = without_copies(source, files, "label_2")
    boxes = parse_lines(source, files, _parse, "a class and 14 numbers")
    if boxes["frame"].count():
        videos = pl.DataFrame({"label_file": files, "sequence": list(map(stem_of, files))})
        name = "image_02/{sequence}/{frame:06}.png"
        images, boxes = frames_of(source, videos, boxes.drop_nulls("frame"), name)
        return assemble(source, "kitti", images, boxes)
    images = images_named_like(files, "label_2", "image_2", ".png")
    boxes = boxes.drop("frame", "track").rename({"file": "image_id"})
    return assemble(source, "kitti", images, boxes, add_unlisted=True)


def _parse(lines: pl.DataFrame) -> pl.DataFrame:
    parts = lines["text"].str.extract_groups(_PARTS).struct.unnest()
    fields = split_fields(
        parts["numbers"], " ", ("truncated", "occluded", "alpha", *CORNERS, "rest")
    )
    corners = fields.select(pl.col(CORNERS).cast(pl.Float64, strict=False))
    return lines.hstack(corners).with_columns(
        parts["class"],
        parts["frame"].cast(pl.Int64, strict=False),
        parts["track"].replace("-1", None),
        extra=fields.select(pl.struct("truncated", "occluded").struct.json_encode()).to_series(),
        valid=pl.all_horizontal(pl.col(CORNERS).is_not_null()),
    )
