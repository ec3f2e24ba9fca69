"""CVAT's XML, for images and for video. Shapes other than boxes give the box round them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import BOX_COLUMNS, with_attributes
from boxsift.formats.json_files import is_set, to_json, to_number, to_table
from boxsift.formats.shapes import Corners, around, as_floats, turned
from boxsift.formats.source import Source, folder_of, stem_of
from boxsift.formats.splits import split_of
from boxsift.formats.xml_files import Element, parse_xml, read_xml, text_of

SUFFIXES = ("xml",)

_IMAGE_COLUMNS = {
    **dict.fromkeys(("image", "label_file", "split", "sequence"), pl.String),
    **dict.fromkeys(("frame", "width", "height"), pl.Int64),
}
_BOX_COLUMNS = {**BOX_COLUMNS, "track": pl.String, "extra": pl.String}
_MOST_EMPTY_FRAMES = 1_000_000


@dataclass
class _Rows:
    images: list[tuple[Any, ...]] = field(default_factory=list)
    tags: list[dict[str, Any]] = field(default_factory=list)
    boxes: list[tuple[Any, ...]] = field(default_factory=list)
    without_area: list[tuple[str, str]] = field(default_factory=list)

    def add_shape(self, row: int, shape: Element, label: str | None, track: str | None) -> None:
        if (corners := _corners(shape)) is None:
            self.without_area.append((self.images[row][1], f"<{shape.tag}>"))
            return
        details = _attributes(shape)
        crowd = any(is_set(details.get(key)) for key in ("iscrowd", "is_crowd", "crowd"))
        extra = to_json({"occluded": shape.get("occluded"), **details})
        self.boxes.append((row, label, *corners, crowd, track, extra))


def recognise(source: Source) -> list[str]:
    return source.find(
        SUFFIXES, r"<(\w+:)?annotations[\s>]", r"[<:](meta|version|image|track)[\s>]"
    )


def read(source: Source, files: Sequence[str]) -> Dataset:
    rows, classes = _Rows(), []
    for file in files:
        root = read_xml(source.root / file)
        for label in root.iterfind("meta//labels/label"):
            is_object = text_of(label, "type") != "tag" and label.find("parent") is None
            if is_object and (name := text_of(label, "name")):
                classes.append(name)
        _read_images(root, file, rows)
        _read_tracks(root, file, rows)
    faults = pl.DataFrame(rows.without_area, ["file", "place"], orient="row")
    source.report_rows(faults, "shape", "of points or lines: dropped")
    images, attributes = with_attributes(source, to_table(rows.images, _IMAGE_COLUMNS), rows.tags)
    boxes = to_table(rows.boxes, _BOX_COLUMNS)
    return assemble(source, "cvat", images, boxes, classes=classes, attributes=attributes)


def _tasks(root: Element) -> dict[str | None, Element]:
    """Each task by its id. The key None holds the first."""
    tasks = root.findall("meta//task") or root.findall("meta/job") or [parse_xml(b"<task/>")]
    return {text_of(task, "id"): task for task in tasks} | {None: tasks[0]}


def _sequence(file: str, task: Element) -> str:
    return text_of(task, "name") or text_of(task, "source") or folder_of(file) or stem_of(file)


def _read_images(root: Element, file: str, rows: _Rows) -> None:
    tasks = _tasks(root)
    for image in root.iterfind("image"):
        task = tasks.get(image.get("task_id"), tasks[None])
        subset = image.get("subset") or text_of(task, "subset") or ""
        is_video = text_of(task, "mode") == "interpolation"
        place = (_sequence(file, task), to_number(image.get("id"))) if is_video else (None, None)
        size = to_number(image.get("width")), to_number(image.get("height"))
        name = f"{subset}/{image.get('name')}" if image.get("subset") else image.get("name")
        rows.images.append((name, file, split_of(subset.lower()), *place, *size))
        tags = image.findall("tag")
        labels = "+".join(sorted(tag.get("label", "") for tag in tags if not len(tag)))
        rows.tags.append(
            {"tag": labels} | {k: v for tag in tags for k, v in _attributes(tag).items()}
        )
        for shape in image:
            if shape.tag != "tag":
                rows.add_shape(len(rows.images) - 1, shape, shape.get("label"), None)


def _read_tracks(root: Element, file: str, rows: _Rows) -> None:
    tasks = _tasks(root)

    @cache
    def video_of(task: Element) -> tuple[str, str, list[float | None]]:
        holder = task if task.find("original_size") is not None else root
        size = [to_number(holder.findtext(f".//original_size/{s}")) for s in ("width", "height")]
        return text_of(task, "subset") or "", _sequence(file, task), size

    @cache
    def row_of(task: Element, frame: int) -> int:
        subset, sequence, size = video_of(task)
        name = f"frame_{frame:06}.png"
        name = f"{subset}/{sequence}/{name}".lstrip("/") if len(tasks) > 2 else name
        rows.images.append((name, file, split_of(subset.lower()), sequence, frame, *size))
        rows.tags.append({})
        return len(rows.images) - 1

    task = tasks[None]
    if len(tasks) <= 2 and root.find("image") is None and not text_of(task, "frame_filter"):
        first, last = as_floats(task.findtext("start_frame"), task.findtext("stop_frame"))
        if 0 <= first <= last < _MOST_EMPTY_FRAMES:
            for frame in range(int(first), int(last) + 1):
                row_of(task, frame)
    for track in root.iterfind("track"):
        task = tasks.get(track.get("task_id"), tasks[None])
        for shape in track:
            (number,) = as_floats(shape.get("frame"))
            if not 0 <= number < 1e9:
                rows.without_area.append((file, f"<{shape.tag}> without a frame"))
            elif not is_set(shape.get("outside")):
                rows.add_shape(
                    row_of(task, int(number)), shape, track.get("label"), track.get("id")
                )


def _attributes(element: Element) -> dict[str, str]:
    return {a.get("name", ""): (a.text or "").strip() for a in element.iterchildren("attribute")}


def _corners(shape: Element) -> Corners | None:
    (degrees,) = as_floats(shape.get("rotation", 0))
    if shape.tag == "box":
        x1, y1, x2, y2 = as_floats(*map(shape.get, ("xtl", "ytl", "xbr", "ybr")))
        return turned((x1, y1, x2, y2), degrees, ((x1 + x2) / 2, (y1 + y2) / 2))
    if shape.tag == "polygon":
        return around([point.split(",") for point in shape.get("points", "").split(";")])
    if shape.tag == "mask":
        x, y, width, height = as_floats(*map(shape.get, ("left", "top", "width", "height")))
        return x, y, x + width, y + height
    if shape.tag == "ellipse":
        x, y, rx, ry = as_floats(*map(shape.get, ("cx", "cy", "rx", "ry")))
        angle = math.radians(degrees) if math.isfinite(degrees) else 0
        across = math.hypot(rx * math.cos(angle), ry * math.sin(angle))
        down = math.hypot(rx * math.sin(angle), ry * math.cos(angle))
        return x - across, y - down, x + across, y + down
    return None
