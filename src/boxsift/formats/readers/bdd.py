"""BDD100K and Scalabel: lists of frames, and the 2018 release's file for each image.

`x2` and `y2` name a box's last pixel, as in Scalabel's own conversion to COCO, so each gains 1.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import BOX_COLUMNS, from_inclusive, with_attributes
from boxsift.formats.json_files import is_set, read_json, to_json, to_table, to_text
from boxsift.formats.readers.bdd_info import add_sensors
from boxsift.formats.source import Source, stem_of

SUFFIXES = ("json",)

CLASSES = (
    "pedestrian",
    "rider",
    "car",
    "truck",
    "bus",
    "train",
    "motorcycle",
    "bicycle",
    "traffic light",
    "traffic sign",
)
NAMES_OF_2018 = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle"}
_IGNORED_AS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_ONLY_IN_BDD = ("motor", "rider", "traffic sign", "other person", "other vehicle")
_IMAGE_COLUMNS = {
    "image": pl.String,
    "label_file": pl.String,
    "width": pl.Float64,
    "height": pl.Float64,
    "sequence": pl.String,
    "frame": pl.Int64,
    "timestamp": pl.Float64,
    "extra": pl.String,
}
_BOX_COLUMNS = {**BOX_COLUMNS, "track": pl.String, "extra": pl.String}


class _Corners(msgspec.Struct, gc=False):
    x1: float | None = None
    y1: float | None = None
    x2: float | None = None
    y2: float | None = None


class _Label(msgspec.Struct, omit_defaults=True, gc=False):
    """Every key of Scalabel's labels, and those of the 2018 release."""

    id: Any = None
    category: str | int | None = None
    box2d: _Corners | None = None
    attributes: dict[str, Any] | None = None
    index: Any = None
    manualShape: Any = None
    manualAttributes: Any = None
    score: Any = None
    box3d: Any = None
    poly2d: Any = None
    rle: Any = None
    graph: Any = None


class _Size(msgspec.Struct):
    width: float | None = None
    height: float | None = None


class _Frame(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    url: Any = None
    videoName: str | int | None = None
    frameIndex: int | None = None
    index: Any = None
    timestamp: float | int | None = None
    size: _Size | None = None
    attributes: dict[str, Any] | None = None
    intrinsics: Any = None
    extrinsics: Any = None
    labels: list[_Label] | None = None
    objects: list[_Label] | None = None


class _File(_Frame):
    frames: list[_Frame] | None = None
    config: Any = None


def recognise(source: Source) -> list[str]:
    keys = r'"(box2d|videoName|timeofday)"|(?i:\.(jpe?g|png))"[\s\S]{0,2000}?"labels"\s*:'
    files = source.find(SUFFIXES, r"\A\s*(\[\s*)?\{", r'"(name|url)"\s*:', keys)
    # The download also has lanes, masks and tracks, and both releases of the boxes.
    if latest := [file for file in files if "/det_20/" in f"/{file}"]:
        return latest
    if len(files) > 100:
        return files
    return [file for file in files if _holds_true_boxes(source.sample(file))] or files


def _holds_true_boxes(sample: str) -> bool:
    return '"score"' not in sample and ('"box2d"' in sample or '"poly2d"' not in sample)


def read(source: Source, files: Sequence[str]) -> Dataset:
    images: list[tuple[Any, ...]] = []
    tables, boxes, conditions = [], [], []
    extra: dict[str, Any] = {}
    for file in files:
        for number, frame in enumerate(_read_frames(source, file, extra), 1):
            if not (name := frame.name or to_text(frame.url)):
                raise BoxsiftError(f"{source.root / file}: frame {number} has no name.")
            conditions.append(frame.attributes or {})
            video, size = to_text(frame.videoName), frame.size or _Size()
            if video and "/" not in name and not name.startswith(video):
                name = f"{video}/{name}"  # where Scalabel's tools look for a video's frames
            boxes += _take_boxes(frame, len(images), tracked=video is not None)
            head = (name, file, size.width, size.height, video, frame.frameIndex, frame.timestamp)
            frame.name = frame.size = frame.attributes = None
            images.append((*head, to_json(msgspec.to_builtins(frame))))
            if len(boxes) > 50_000:
                tables.append(to_table(boxes, _BOX_COLUMNS))
                boxes = []
    found = pl.concat([*tables, to_table(boxes, _BOX_COLUMNS)])
    table, attributes = with_attributes(source, to_table(images, _IMAGE_COLUMNS), conditions)
    is_bdd = table["image"].str.contains(r"[0-9a-f]{8}-[0-9a-f]{8}").any()
    is_bdd = is_bdd or found["class"].is_in(_ONLY_IN_BDD).any()
    found, classes = _standard_classes(from_inclusive(found, 0), extra.get("config"), is_bdd)
    table = add_sensors(source, table).drop("timestamp")
    return assemble(
        source,
        "bdd",
        table,
        found,
        classes=classes,
        attributes=attributes,
        extra=extra,
    )


def _read_frames(source: Source, file: str, extra: dict[str, Any]) -> list[_Frame]:
    shape: Any = list[_Frame] | _File
    content = read_json(source.root / file, shape)
    if isinstance(content, list):
        return content
    if content.config is not None:
        extra.setdefault("config", content.config)
    if content.frames is None:
        return [content]
    for frame in content.frames:
        if frame.name is None:  # The 2018 release gives these once for the file.
            frame.name, frame.attributes = content.name or stem_of(file), content.attributes
    return content.frames


def _take_boxes(frame: _Frame, row: int, tracked: bool) -> list[tuple[Any, ...]]:
    """The frame's boxes. It keeps only its other labels, such as lanes."""
    boxes, others = [], []
    encode = msgspec.json.encode
    for label in frame.labels or frame.objects or ():
        box, name, flags = label.box2d, label.category, label.attributes
        if box is None:
            others.append(label)
            continue
        label.box2d = label.category = None
        ignore = flags is not None and (is_set(flags.get("crowd")) or is_set(flags.get("ignored")))
        track = to_text(label.id) if tracked else None
        name = name if type(name) is str else to_text(name)
        boxes.append(
            (row, name, box.x1, box.y1, box.x2, box.y2, ignore, track, encode(label).decode())
        )
    frame.labels, frame.objects = others or None, None
    return boxes


def _standard_classes(
    boxes: pl.DataFrame, config: Any, is_bdd: bool
) -> tuple[pl.DataFrame, Sequence[str]]:
    """BDD100K's ten classes under their 2020 names, unless the labels have classes of their own."""
    declared = _declared_classes(config.get("categories")) if isinstance(config, dict) else []
    if declared and tuple(declared) != CLASSES:
        return boxes, declared
    used = set(boxes["class"].drop_nulls().unique())
    if not used <= {*CLASSES, *NAMES_OF_2018, *_IGNORED_AS} or not (declared or is_bdd):
        return boxes, declared
    name = pl.col("class")
    ignore = pl.col("ignore") | name.is_in(list(_IGNORED_AS)).fill_null(False)
    return boxes.with_columns(name.replace(NAMES_OF_2018 | _IGNORED_AS), ignore=ignore), CLASSES


def _declared_classes(categories: Any) -> list[str]:
    names = []
    for category in categories if isinstance(categories, list) else ():
        if isinstance(category, dict) and category.get("subcategories"):
            names += _declared_classes(category["subcategories"])
        elif name := to_text(category.get("name") if isinstance(category, dict) else category):
            names.append(name)
    return names
