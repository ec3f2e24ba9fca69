"""`predict`: a trained detector's boxes on a dataset, as COCO results."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from boxsift import limits
from boxsift.analyses.arguments import require, require_between
from boxsift.analyses.pooling.label_map import key
from boxsift.analyses.result import Result, Table
from boxsift.analyses.saving import claim_file
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.files import atomic_file
from boxsift.formats.loading import ReadOptions, load
from boxsift.vision.settings import check_size, input_sizes

if TYPE_CHECKING:
    from boxsift.vision.detector.inference import Found
    from boxsift.vision.detector.model_file import Description

CONFIDENT = 0.3  # the score from which a detection counts in the summary
MOST_DETECTIONS = limits.DETECTIONS.most  # in one image
_ROWS_AT_ONCE, _ROWS_SHOWN = 100_000, 30


@dataclass(frozen=True)
class Predicted(Result):
    """`classes` and `shares` count the confident detections. `shares` needs an affinity head."""

    predictions: Path
    images: int
    trained_on: int  # of those images
    detections: int
    classes: dict[str, int] = field(repr=False)
    shares: dict[str, float] = field(repr=False)
    problems: tuple[Problem, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        problems = [vars(problem) for problem in self.problems]
        return vars(self) | {"predictions": str(self.predictions), "problems": problems}

    def tables(self) -> list[Table]:
        commonest = sorted(self.classes.items(), key=lambda each: -each[1])[:_ROWS_SHOWN]
        note = f"Of {self.detections:,} detections in {self.images:,} images."
        if self.trained_on:
            note += (
                f" The model trained on {self.trained_on:,} of these images, so a score on them "
                "would flatter it: choose others, as with --split val."
            )
        rows = [[name, f"{number:,}"] for name, number in commonest]
        shares = [[name, f"{share:.1%}"] for name, share in self.shares.items()]
        return [
            Table(f"Detections that score {CONFIDENT} or more", ["class", "boxes"], rows, note),
            *([Table("Their affinity", ["source", "share"], shares)] if shares else []),
            *problem_tables(self.problems),
            Table("Predictions", [], [], str(self.predictions)),
        ]


def predict(
    model: str | PathLike[str],
    data: Dataset | str | PathLike[str],
    *,
    out: str | PathLike[str],
    min_score: float = 0.003,
    most: int = 100,
    size: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Predicted:
    """Write the detections of a model from `train` to `out`: at most `most` for each image.

    `data` needs no labels. Its own ids are used for images, and for the classes that it has.

    >>> predict("bdd.safetensors", "bdd100k", split="val", out="val.json")  # doctest: +SKIP
    """
    require("min-score", min_score, 0 <= min_score < 1, "from 0 to below 1")
    require_between("most", most, 1, MOST_DETECTIONS)
    check_size(size)
    dataset, source, path = load(data, **reading), Path(model).expanduser(), Path(out).expanduser()
    if path.resolve() == source.resolve():
        raise BoxsiftError(f"--out {path} is the model. Choose another file.")
    claim_file(path, dataset.root, overwrite)

    from boxsift.vision.detector.inference import Detector
    from boxsift.vision.detector.model_file import load_model, marks
    from boxsift.vision.device import Device

    loaded = load_model(source)
    detector = Detector(loaded.network, Device.choose(device), most, min_score)
    album, described = Album(dataset), loaded.description
    sizes_wh = input_sizes(album.sizes_wh, size or described.size)
    found = detector.detect_all(
        np.arange(len(album)), sizes_wh, lambda row: album.read(row, tuple(sizes_wh[row].tolist()))
    )
    found = replace(found, xyxy=found.xyxy * np.tile(album.sizes_wh / sizes_wh, 2)[found.image])
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(_as_json(found, album.dataset, described))

    sure = found.take(found.score >= CONFIDENT)
    classes = np.bincount(sure.label, minlength=len(described.classes)).tolist()
    shares = []
    if described.sources and len(sure):
        votes = np.bincount(sure.affinity.argmax(axis=1), minlength=len(described.sources))
        shares = list(zip(described.sources, (votes / len(sure)).tolist(), strict=True))
    return Predicted(
        path.absolute(), len(album), int(np.isin(marks(album.keys), loaded.trained_on).sum()),
        len(found), dict(zip(described.classes, classes, strict=True)),
        dict(sorted(shares, key=lambda each: -each[1])), album.dataset.problems,
    )  # fmt: skip


def _as_json(found: "Found", dataset: Dataset, model: "Description") -> Iterator[str]:
    image_ids = _numbers_if_all_are(dataset.images["coco_id"])
    class_ids = _numbers_if_all_are(pl.Series([str(each) for each in _class_ids(dataset, model)]))
    yield "["
    for start in range(0, len(found), _ROWS_AT_ONCE):
        part = found.take(np.arange(start, min(len(found), start + _ROWS_AT_ONCE)))
        corner, far = part.xyxy[:, :2], part.xyxy[:, 2:]
        columns = {
            "image_id": image_ids.gather(part.image),
            "file_name": dataset.images["image"].gather(part.image),
            "category_id": class_ids.gather(part.label),
            "category": pl.Series(model.classes).gather(part.label),
            "bbox": np.hstack([corner, far - corner]).round(2),
            "score": part.score.astype(float).round(5),
            "objectness": part.objectness.astype(float).round(5),
        }
        if model.sources:
            affinity = pl.DataFrame(
                part.affinity.astype(float).round(4), model.sources, orient="row"
            )
            columns["affinity"] = affinity.to_struct()
        yield "," * bool(start) + pl.DataFrame(columns).write_json()[1:-1]
    yield "]\n"


def _numbers_if_all_are(ids: pl.Series) -> pl.Series:
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).eq_missing(ids).all() else ids


def _class_ids(dataset: Dataset, model: "Description") -> list[int | str]:
    """The dataset's id for each of the model's classes; for one that it lacks, an unused one."""
    if not dataset.classes:
        return model.class_ids
    exact = dict(zip(dataset.classes, dataset.class_ids, strict=True))
    known = {key(name): number for name, number in exact.items()}
    unused = count(
        1 + max((each for each in dataset.class_ids if isinstance(each, int)), default=0)
    )
    return [exact.get(name, known.get(key(name), next(unused))) for name in model.classes]
