"""Label Studio's JSON and JSON-MIN exports. Regions are in percent of the image."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import msgspec
import polars as pl

from boxsift import limits
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.annotators import joined
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import BOX_COLUMNS, with_attributes
from boxsift.formats.json_files import read_json, to_number, to_table, to_text
from boxsift.formats.shapes import Corners, around, as_floats, turned
from boxsift.formats.source import IMAGE_SUFFIXES, Source, suffix_of

SUFFIXES = ("json",)

_IMAGE_COLUMNS = {
    **dict.fromkeys(("image", "other_name", "label_file"), pl.String),
    **dict.fromkeys(("width", "height"), pl.Float64),
}
_UPLOAD_PREFIX = re.compile(r"^(.*/)?[0-9a-f]{8}-")  # which the user's own copy does not have
_Note = tuple[str, str, str, str]  # file, place, noun, outcome


class _Result(msgspec.Struct):
    id: str | int | None = None
    type: str | None = None
    value: dict[str, Any] = {}
    from_name: str = ""
    to_name: str = ""
    item_index: int | None = None
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None


def recognise(source: Source) -> list[str]:
    keys = r'"((rectangle|polygon)labels|from_name|was_cancelled)"\s*:'
    return source.find(SUFFIXES, r"\A\s*[\[{]", keys)


def read(source: Source, files: Sequence[str]) -> Dataset:
    images: list[tuple[Any, ...]] = []
    boxes, conditions = [], []
    notes: list[_Note] = []
    for file in files:
        for name, annotations in _annotations_by_image(source, file, notes).items():
            regions = [list(_regions(results)) for results in annotations]
            drawn = [[(label, box) for label, box in some if box] for some in regions]
            limits.BOXES.check(max(map(len, drawn)), f"{source.root / file}, {name}")
            objects = joined(drawn)
            found, boxed = sum(map(len, regions)), sum(map(len, drawn))
            for count, noun, outcome in (
                (found - boxed, "region", "of points or a brush: dropped"),
                (len(annotations) > 1, "image", "with several annotations: they are joined"),
                (boxed - len(objects), "box", "that an earlier annotation has too: dropped"),
            ):
                notes += [(file, name, noun, outcome)] * count
            boxes += [(len(images), label, *corners, False) for label, corners in objects]
            every = [result for results in annotations for result in results]
            sizes = ((r.original_width, r.original_height) for r in every if r.original_width)
            images.append((name, _UPLOAD_PREFIX.sub("", name), file, *next(sizes, (None, None))))
            conditions.append(_conditions(every))
    faults = pl.DataFrame(notes, ["file", "place", "noun", "outcome"], orient="row")
    for (noun, outcome), some in faults.group_by("noun", "outcome", maintain_order=True):
        source.report_rows(some, noun, outcome)
    table, attributes = with_attributes(source, to_table(images, _IMAGE_COLUMNS), conditions)
    rows = to_table(boxes, BOX_COLUMNS)
    return assemble(source, "label_studio", table, rows, fractions=True, attributes=attributes)


def _annotations_by_image(
    source: Source, file: str, notes: list[_Note]
) -> dict[str, list[list[_Result]]]:
    """JSON-MIN repeats a task for each annotator, so an image's annotations may be far apart."""
    shape: Any = list[dict[str, Any]] | dict[str, Any]
    content = read_json(source.root / file, shape)
    found: dict[str, list[list[_Result]]] = {}
    for number, task in enumerate(content if isinstance(content, list) else [content], 1):
        place = f"task {task.get('id', number)}"
        try:
            names, annotations = _parse_task(task)
        except msgspec.ValidationError as error:
            raise BoxsiftError(f"{source.root / file}, {place}: {error}.") from error
        if not names or not annotations:
            notes.append((file, place, "task", "without an image or an annotation: left out"))
            continue
        for index, name in enumerate(names.values()):
            found.setdefault(name, []).extend(
                [r for r in annotation.result or () if _image_index(r, list(names)) == index]
                for annotation in annotations
            )
    return found


def _parse_task(task: dict[str, Any]) -> tuple[dict[str, str], list[_Annotation]]:
    if "result" in task and isinstance(task.get("task"), dict):  # as cloud storage saves them
        task = {"data": task["task"].get("data"), "annotations": [task]}
    listed = task.get("annotations", task.get("completions"))
    if listed is None:
        listed = [{"result": list(_results_of_minimal(task))}] if "data" not in task else []
    annotations = msgspec.convert(listed, list[_Annotation], strict=False)
    annotations = [annotation for annotation in annotations if not annotation.was_cancelled]
    truth = [annotation for annotation in annotations if annotation.ground_truth]
    controls = {result.to_name for annotation in annotations for result in annotation.result or ()}
    return _images_of(task.get("data", task), controls), truth[:1] or annotations


def _images_of(data: Any, controls: set[str]) -> dict[str, str]:
    """The task's images by key. Of several, such as a photo and its mask, the labelled ones."""
    if not isinstance(data, dict):
        return {}
    single = {key: _path_of(value) for key, value in data.items() if isinstance(value, str)}
    named = {key: path for key, path in single.items() if suffix_of(path) in IMAGE_SUFFIXES}
    listed = [path for path in map(_path_of, _texts(data)) if suffix_of(path) in IMAGE_SUFFIXES]
    if labelled := {key: path for key, path in named.items() if key in controls}:
        return labelled
    if listed and not named:
        return {f"#{index}": path for index, path in enumerate(listed)}
    key = "image" if "image" in single else next(iter(named or single), None)
    return {} if key is None else {key: single[key]}


def _results_of_minimal(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for values in task.values():
        for value in values if isinstance(values, list) else ():
            if isinstance(value, dict):
                yield {key: value.get(key) for key in ("original_width", "original_height")} | {
                    "value": value
                }


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _texts(value)


def _path_of(url: str) -> str:
    """Local files are served as `/data/local-files/?d=PATH`."""
    return unquote(url.partition("?d=")[2] or url.partition("?")[0])


def _image_index(result: _Result, keys: list[str]) -> int:
    """A task may hold several images, whose controls are named after them or numbered."""
    if result.to_name in keys:
        return keys.index(result.to_name)
    number = re.search(r"\d{1,6}$", result.to_name)
    index = result.item_index if result.item_index is not None else int(number[0]) if number else 0
    return index if 0 <= index < len(keys) else 0


def _is_region(result: _Result) -> bool:
    return any(key in result.value for key in ("x", "points", "rle"))


def _regions(results: list[_Result]) -> Iterator[tuple[str | None, Corners | None]]:
    """Results with one id describe one region: its shape, its labels and its other answers."""
    regions: dict[Any, list[_Result]] = {}
    for number, result in enumerate(filter(_is_region, results)):
        regions.setdefault(result.id or number, []).append(result)
    for parts in regions.values():
        lists = (v for part in parts for k, v in part.value.items() if k.endswith("labels"))
        labels = [label for some in lists if isinstance(some, list) for label in some] or [None]
        for label in labels:
            yield to_text(label), _corners(parts[0])


def _corners(result: _Result) -> Corners | None:
    value = result.value
    if "points" in value:
        x1, y1, x2, y2 = around(value["points"])
        return x1 / 100, y1 / 100, x2 / 100, y2 / 100
    if "height" not in value and "radiusX" not in value:
        return None
    # A turn is one in pixels, so it needs the image's shape.
    aspect = abs((result.original_width or 1) / (result.original_height or 1)) or 1
    x, y, width, height, rx, ry = as_floats(
        *map(value.get, ("x", "y", "width", "height", "radiusX", "radiusY"))
    )
    box = (x, y, x + width, y + height) if "height" in value else (x - rx, y - ry, x + rx, y + ry)
    wide = (box[0] * aspect, box[1], box[2] * aspect, box[3])
    x1, y1, x2, y2 = turned(wide, to_number(value.get("rotation")) or 0, (x * aspect, y))
    return x1 / aspect / 100, y1 / 100, x2 / aspect / 100, y2 / 100


def _conditions(results: list[_Result]) -> dict[str, Any]:
    """Answers about the whole image."""
    answers = {}
    for result in results:
        answer = result.value.get(result.type or "")
        if not _is_region(result) and result.type in ("choices", "taxonomy", "rating", "number"):
            answers[result.from_name] = (
                "+".join(_texts(answer)) if isinstance(answer, list) else answer
            )
    return answers
