"""FLIR ADAS: COCO files for a thermal and a visible camera, which the attribute `source` parts."""

import re
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.columns import with_attributes
from boxsift.formats.readers import coco
from boxsift.formats.source import Source

SUFFIXES = ("json",)

CAMERAS = THERMAL, VISIBLE = "thermal", "visible"

_FILE = re.compile(r"(?i)(^|/)(thermal_annotations|(images|video)_(thermal|rgb)_\w+/coco)\.json$")
_RGB_FILE = r"(?i)_rgb_\w+/[^/]*$"
_CONDITIONS = ("hours", "scene", "weather")


def recognise(source: Source) -> list[str]:
    files = source.in_scope(source.files(*SUFFIXES))
    return [file for file in files if _FILE.search(f"{source.root.name}/{file}")]


def read(source: Source, files: Sequence[str]) -> Dataset:
    labels = coco.read_labels(source, files)
    place = source.root.name + "/" + pl.col("label_file")
    camera = pl.when(place.str.contains(_RGB_FILE)).then(pl.lit(VISIBLE))
    # The first release numbers the frames of its one video, and has no other sequences.
    frame = pl.col("image").str.extract(r"FLIR_video_(\d{1,9})").cast(pl.Int64)
    images = labels.images.with_columns(source=camera.otherwise(pl.lit(THERMAL)))
    if images.select(frame.count()).item():
        sequence = pl.when(frame.is_not_null()).then(pl.lit("FLIR_video"))
        images = images.with_columns(frame=frame, sequence=sequence)
    images, attributes = with_attributes(
        source, images, [_conditions(extra) for extra in images["extra"]]
    )
    return coco.to_dataset(source, "flir", replace(labels, images=images), ["source", *attributes])


def _conditions(extra: str | None) -> dict[str, object]:
    stated = msgspec.json.decode(extra or "{}").get("extra_info")
    return {key: stated.get(key) for key in _CONDITIONS} if isinstance(stated, dict) else {}
