"""Reads a detector's output: COCO results, a COCO file with scores, or Scalabel frames."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.columns import from_inclusive
from boxsift.formats.json_files import read_json, to_text
from boxsift.formats.results_scanner import scan_results
from boxsift.wording import counted

Key = int | float | str
Codes = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class DetectionFile:
    """Detections in the file's order. `image` and `label` index the file's own keys."""

    path: Path
    images: list[str]  # also those that it lists without a detection
    image: Codes
    classes: list[str]
    label: Codes
    xyxy: NDArray[np.float64]
    score: NDArray[np.float64]
    names_images: bool = False  # its keys are known to be names, never ids
    names_classes: bool = False
    problems: tuple[Problem, ...] = ()


class _Result(msgspec.Struct, gc=False):
    image_id: Key | None = None
    file_name: str | None = None
    category_id: Key | None = None
    bbox: tuple[float, float, float, float] | None = None
    score: float | None = None


class _Corners(msgspec.Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float


class _Label(msgspec.Struct, gc=False):
    category: Key | None = None
    box2d: _Corners | None = None
    score: float | None = None


class _Entry(_Result, gc=False):
    """An item of a list is either a COCO result or a Scalabel frame."""

    name: str | None = None
    videoName: Key | None = None
    labels: list[_Label] | None = None


class _Named(msgspec.Struct):
    id: Key
    name: Key | None = None
    file_name: str | None = None


class _Document(msgspec.Struct):
    annotations: list[_Result] | None = None
    images: list[_Named] | None = None
    categories: list[_Named] | None = None
    frames: list[_Entry] | None = None


def read_detections(path: Path) -> DetectionFile:
    """Every detection has an image, a class, and five finite numbers; otherwise it is an error."""
    path = path.expanduser()
    if columns := scan_results(path):
        image_ids, class_ids, xywh, score = columns
        return DetectionFile(
            path, *_numbered(image_ids), *_numbered(class_ids), _corners(xywh), score
        )
    shape: Any = list[_Entry] | _Document
    content = read_json(path, shape)
    if isinstance(content, list):
        is_frames = content and content[0].name is not None and content[0].bbox is None
        return _from_frames(path, content) if is_frames else _from_results(path, content)
    if content.frames is not None:
        return _from_frames(path, content.frames)
    if content.annotations is not None:
        return _from_results(
            path, content.annotations, content.images or (), content.categories or ()
        )
    raise BoxsiftError(
        f"{path} holds no detections. It should be a list of COCO results, such as "
        '[{"image_id": 1, "category_id": 3, "bbox": [x, y, width, height], "score": 0.9}].'
    )


def _from_results(
    path: Path,
    results: Sequence[_Result],
    images: Sequence[_Named] = (),
    categories: Sequence[_Named] = (),
) -> DetectionFile:
    def column(key: str) -> list[Any]:
        return _complete(path, key, list(map(attrgetter(key), results)), "detection {}".format)

    # Where a file brings names, its ids may be its own and mean nothing in the dataset.
    names_images = bool(results) and all(result.file_name for result in results)
    image_keys, image = _keyed(column("file_name" if names_images else "image_id"))
    if not names_images and images and all(each.file_name for each in images):
        image_keys = _renamed(path, "image", image_keys, [(i.id, i.file_name) for i in images])
        image_keys += sorted({str(each.file_name) for each in images}.difference(image_keys))
        names_images = True
    class_keys, label = _keyed(column("category_id"))
    names_classes = bool(categories) and all(each.name is not None for each in categories)
    if names_classes:
        class_keys = _renamed(path, "category", class_keys, [(c.id, c.name) for c in categories])
    xywh = np.fromiter(chain.from_iterable(column("bbox")), np.float64).reshape(-1, 4)
    xyxy, score = _corners(xywh), np.array(column("score"), np.float64)
    _check_finite(path, xyxy, score, "detection {}".format)
    return DetectionFile(
        path, image_keys, image, class_keys, label, xyxy, score, names_images, names_classes
    )


def _from_frames(path: Path, frames: Sequence[_Entry]) -> DetectionFile:
    names = _complete(path, "name", [frame.name for frame in frames], "frame {}".format)
    image_keys, codes = _keyed(
        [
            name if f.videoName is None else f"{f.videoName}/{name}"
            for f, name in zip(frames, names, strict=True)
        ]
    )
    boxed = [[label for label in frame.labels or () if label.box2d] for frame in frames]
    labels = list(chain.from_iterable(boxed))
    image = np.repeat(codes, list(map(len, boxed)))

    def place(number: int) -> str:
        return f"a label of {image_keys[image[number - 1]]}"

    class_keys, label = _keyed(_complete(path, "category", [x.category for x in labels], place))
    score = np.array(_complete(path, "score", [x.score for x in labels], place), np.float64)
    corners = chain.from_iterable(msgspec.structs.astuple(x.box2d) for x in labels if x.box2d)
    table = pl.from_numpy(np.fromiter(corners, np.float64).reshape(-1, 4), CORNERS, orient="row")
    xyxy = from_inclusive(table, 0).select(CORNERS).to_numpy(order="c")
    _check_finite(path, xyxy, score, place)
    others = sum(len(frame.labels or ()) for frame in frames) - len(labels)
    problem = Problem(path.name, f"{counted(others, 'label')} without a box2d: left out")
    return DetectionFile(
        path,
        image_keys,
        image,
        class_keys,
        label,
        xyxy,
        score,
        True,
        True,
        (problem,) if others else (),
    )


def _complete(path: Path, key: str, values: list[Any], place: Callable[[int], str]) -> list[Any]:
    if None in values:
        raise BoxsiftError(
            f"{path}: in {place(values.index(None) + 1)}, '{key}' is missing, null or NaN. "
            "Give a detector's output, with an image, a class, a box and a score for each."
        )
    return values


def _check_finite(
    path: Path, xyxy: NDArray[np.float64], score: NDArray[np.float64], place: Callable[[int], str]
) -> None:
    finite = np.isfinite(xyxy).all(axis=1) & np.isfinite(score)
    if not finite.all():
        raise BoxsiftError(f"{path}: {place(int(finite.argmin()) + 1)} holds NaN or infinity.")


def _corners(xywh: NDArray[np.float64]) -> NDArray[np.float64]:
    """In place. As complex numbers, both coordinates are added in one pass."""
    points = xywh.view(np.complex128)
    points[:, 1] += points[:, 0]
    return xywh


def _numbered(ids: NDArray[np.int64]) -> tuple[list[str], Codes]:
    """The distinct ids, and the place of each id among them."""
    lowest = ids.min()
    codes: NDArray[np.integer]
    if ids.max() - lowest > 4 * len(ids):
        distinct, codes = np.unique(ids, return_inverse=True)
    else:
        ids -= lowest
        used = np.bincount(ids) > 0
        distinct, codes = np.flatnonzero(used) + lowest, (np.cumsum(used, dtype=np.int32) - 1)[ids]
    return list(map(str, distinct.tolist())), codes.astype(np.int32, copy=False)


def _keyed(values: Sequence[Key]) -> tuple[list[str], Codes]:
    """The same for ids of any type, where `7` and `"7"` are one."""
    texts: dict[str, int] = {}
    codes = {key: texts.setdefault(str(to_text(key)), len(texts)) for key in dict.fromkeys(values)}
    return list(texts), np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


def _renamed(path: Path, kind: str, keys: list[str], pairs: Iterable[tuple[Key, Any]]) -> list[str]:
    names: dict[str | None, str] = {}
    for key, name in pairs:
        if names.setdefault(to_text(key), str(name)) != str(name):
            raise BoxsiftError(f"{path}: the {kind} id {key} is used twice. Give each its own.")
    if missing := [key for key in keys if key not in names]:
        raise BoxsiftError(
            f"{path}: a detection has the {kind} id {missing[0]}, which is not listed."
        )
    return [names[key] for key in keys]
