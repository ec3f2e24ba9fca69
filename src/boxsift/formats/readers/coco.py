"""COCO JSON: `bbox` is x, y, width and height in pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from boxsift import limits
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import assemble
from boxsift.formats.json_files import read_json, to_json, to_number, to_table, to_text
from boxsift.formats.readers.coco_annotations import read_annotations
from boxsift.formats.source import Source, by_folder, stem_of

SUFFIXES = ("json",)

_OTHER_TASKS = re.compile(r"(captions|person_keypoints|stuff|panoptic|image_info)_")
_RESULTS = re.compile(r"(?i)(?<![a-z])(pred|results|detections|dets)[^/]*$")
_NAME_KEYS = ("file_name", "filename", "file", "path", "name", "coco_url")
_IMAGE_COLUMNS = {
    "coco_id": pl.String,
    "image": pl.String,
    "width": pl.Float64,
    "height": pl.Float64,
    "sequence": pl.String,
    "frame": pl.Int64,
    "extra": pl.String,
}


class _Layout(msgspec.Struct):
    images: list[dict[str, Any]]
    annotations: list[msgspec.Raw] | None = None
    annotation: list[msgspec.Raw] | None = None  # as HIT-UAV spells it
    categories: list[dict[str, Any]] | None = None
    info: Any = None
    licenses: Any = None
    videos: Any = None


@dataclass
class Labels:
    """The tables that `assemble` takes."""

    images: pl.DataFrame
    boxes: pl.DataFrame
    classes: dict[str, int | str]
    extra: dict[str, Any]


class _Classes:
    """Each class keeps the id that it first had, unless another has that."""

    def __init__(self) -> None:
        self.ids: dict[str, int | str] = {}
        self._taken: set[int | str] = set()
        self._highest = 0

    def add(self, name: str, wanted: Any) -> None:
        if name in self.ids:
            return
        id_ = wanted if type(wanted) is int else to_text(wanted) or ""
        self.ids[name] = id_ = self._highest + 1 if id_ in self._taken else id_
        self._taken.add(id_)
        if isinstance(id_, int):
            self._highest = max(self._highest, id_)


def recognise(source: Source) -> list[str]:
    files = _in_coco_form(source)
    files = [file for file in files if not _holds_results(source, file)] or files
    return [f for folder in by_folder(files).values() for f in _for_detection(folder)]


def _in_coco_form(source: Source) -> list[str]:
    lists = r'"(images|annotations|categories)"\s*:\s*\['
    records = r'"(file_?name|image_id|coco_url)"\s*:|"annotations"\s*:\s*\[\s*\]'
    return source.find(SUFFIXES, r"\A\s*\{", lists, records)


def _holds_results(source: Source, file: str) -> bool:
    """A detector's results may lie beside the labels, but labels that a model began have scores."""
    if '"score"' not in source.sample(file):
        return False
    return bool(_RESULTS.search(file)) or not (source.split_of(file) or "annot" in file.lower())


def _for_detection(files: list[str]) -> list[str]:
    """COCO's download describes the same images again for other tasks."""
    return [file for file in files if not _OTHER_TASKS.match(stem_of(file))] or files


def read(source: Source, files: Sequence[str]) -> Dataset:
    for file in _in_coco_form(source):
        if file not in files and _holds_results(source, file):
            source.report(file, "has scores, as a detector's results do: not read")
    return to_dataset(source, "coco", read_labels(source, files))


def to_dataset(
    source: Source, format: str, labels: Labels, attributes: Sequence[str] = ()
) -> Dataset:
    return assemble(
        source,
        format,
        labels.images,
        labels.boxes,
        classes=list(labels.classes),
        class_ids=list(labels.classes.values()),
        attributes=attributes,
        extra=labels.extra,
    )


def read_labels(source: Source, files: Sequence[str]) -> Labels:
    """Files may number their categories differently, so classes are matched by name."""
    images, boxes, rows = [], [], 0
    classes = _Classes()
    extra: dict[str, Any] = {}
    categories: dict[str, dict[str, Any]] = {}
    for file in files:
        layout = read_json(source.root / file, _Layout)
        names = _class_names(source, file, layout.categories or [])
        for category in layout.categories or []:
            name = names.get(to_text(category.get("id")) or "")
            if name is not None and name not in classes.ids:
                classes.add(name, category["id"])
                categories[name] = {**category, "id": classes.ids[name], "name": name}
        table = _read_images(source, file, layout)
        records = layout.annotations or layout.annotation or []
        found = read_annotations(source.root / file, records)
        found = _name_classes(source, file, _link(source, file, found, table), names, classes)
        images.append(table)
        boxes.append(found.with_columns(pl.col("image_id") + rows))
        rows += table.height
        for key in ("info", "licenses", "videos"):
            if (value := getattr(layout, key)) is not None:
                extra.setdefault(key, value)
    table = pl.concat(images)
    extra["categories"] = list(categories.values())
    return Labels(table, pl.concat(boxes, how="diagonal"), classes.ids, extra)


def _class_names(source: Source, file: str, categories: list[dict[str, Any]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        if (id_ := to_text(category.get("id"))) is None:
            raise BoxsiftError(f"{source.root / file}: the category {category} has no id.")
        name = (to_text(category.get("name")) or "").strip() or id_
        if names.setdefault(id_, name) != name:
            raise BoxsiftError(
                f"{source.root / file}: the categories {names[id_]!r} and {name!r} both have the "
                f"id {id_}, so its boxes could be either. Give each its own id."
            )
    return names


def _read_images(source: Source, file: str, layout: _Layout) -> pl.DataFrame:
    videos = layout.videos if isinstance(layout.videos, list) else []
    video_names = {
        to_text(video.get("id")): to_text(video.get("name") or video.get("file_name"))
        for video in videos
        if isinstance(video, dict)
    }
    rows = []
    for number, image in enumerate(layout.images, 1):
        name = image.pop("file_name", None) or next(filter(None, map(image.get, _NAME_KEYS)), None)
        id_ = to_text(image.pop("id", None))
        if not isinstance(name, str) and id_ is None:
            raise BoxsiftError(f"{source.root / file}: image {number} has no file_name and no id.")
        size = to_number(image.pop("width", None)), to_number(image.pop("height", None))
        sequence = frame = None
        if (video := image.get("video_id")) is not None:
            sequence = video_names.get(to_text(video)) or f"{stem_of(file)}/{video}"
            frame = to_number(image.get("frame_id", image.get("frame_index")))
        rows.append((id_, to_text(name) or id_, *size, sequence, frame, to_json(image)))
    return to_table(rows, _IMAGE_COLUMNS).with_columns(label_file=pl.lit(file))


def _link(source: Source, file: str, boxes: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Puts rows of `images` in place of the boxes' image ids."""
    ids = images.select("coco_id", "image").with_row_index("row").drop_nulls("coco_id")
    ids = ids.unique(["coco_id", "image"], keep="first", maintain_order=True)
    shared = ids.filter(pl.col("coco_id").is_duplicated())
    if shared.height:
        shared = shared.filter(pl.col("coco_id").is_in(boxes["image_id"].cast(pl.String).implode()))
    if shared.height:
        first, second = shared.filter(coco_id=shared[0, "coco_id"])["image"][:2]
        raise BoxsiftError(
            f"{source.root / file}: {first} and {second} both have the id {shared[0, 'coco_id']}, "
            "so its boxes could belong to either. Give each image its own id."
        )
    keys = ids.select(pl.col("coco_id").cast(boxes.schema["image_id"], strict=False), "row")
    keys = keys.drop_nulls().unique("coco_id", keep="first")
    rows = boxes["image_id"].replace_strict(keys["coco_id"], keys["row"], default=None)
    if rows.has_nulls():
        orphans = boxes.filter(rows.is_null()).select(place=pl.format("image_id {}", "image_id"))
        source.report_rows(
            orphans.with_columns(file=pl.lit(file)), "box", "of no listed image: dropped"
        )
    return boxes.with_columns(image_id=rows.cast(pl.UInt32)).drop_nulls("image_id")


def _name_classes(
    source: Source, file: str, boxes: pl.DataFrame, names: dict[str, str], classes: _Classes
) -> pl.DataFrame:
    used = boxes["class"].drop_nulls().unique().sort()
    limits.CLASSES.check(len(used), source.root / file)
    for id_ in used:
        if str(id_) not in names:
            source.report(file, f"the category {id_} is used but not listed: named by its id")
            classes.add(str(id_), id_)
    named = pl.Series([names.get(str(id_), str(id_)) for id_ in used], dtype=pl.String)
    return boxes.with_columns(
        pl.col("class").replace_strict(used, named, default=None).cast(pl.String)
    )
