"""How good are these detections? COCO's box scores, overall and by class, size and attribute."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.alignment import Aligned, align
from boxsift.analyses.conditions import conditions
from boxsift.analyses.result import Result, Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.detections import read_detections
from boxsift.formats.loading import ReadOptions, load
from boxsift.statistics.matching import MAX_DETECTIONS, SIZES, Matches, match
from boxsift.statistics.precision import FIGURES, coco_figures, tally
from boxsift.wording import counted

MOST_VALUES = 50  # an attribute with more is scored only when it is asked for


@dataclass(frozen=True)
class Scores:
    """The twelve COCO figures, from 0 to 1; None where there is no true box to find."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar1: float | None
    ar10: float | None
    ar100: float | None
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None
    images: int
    boxes: int
    detections: int
    classes: dict[str, "Scores"] = field(default_factory=dict, repr=False)

    def figures(self) -> dict[str, float | None]:
        """The twelve, in the order of pycocotools' summary."""
        return {name: getattr(self, name) for name in FIGURES}

    def to_dict(self) -> dict[str, Any]:
        """The figures and counts, then those of each class."""
        own = {name: value for name, value in vars(self).items() if name != "classes"}
        classes = {name: scores.to_dict() for name, scores in self.classes.items()}
        return {**own, "classes": classes} if classes else own


@dataclass(frozen=True)
class Evaluation(Scores, Result):
    """The scores of all scored images, and of those with each value of each attribute."""

    splits: tuple[str, ...] = ()
    attributes: dict[str, dict[str, Scores]] = field(default_factory=dict, repr=False)
    problems: tuple[Problem, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "splits": list(self.splits),
            "attributes": {
                name: {value: scores.to_dict() for value, scores in values.items()}
                for name, values in self.attributes.items()
            },
            "problems": [asdict(problem) for problem in self.problems],
        }

    def tables(self) -> list[Table]:
        scope = f" of {' and '.join(self.splits)}" if self.splits else ""
        overall = (self.ap, self.ap50, self.ap75, self.ar1, self.ar10, self.ar100)
        sizes = [
            [size, *_points(getattr(self, f"ap_{size}"), getattr(self, f"ar_{size}"))]
            for size in SIZES
            if size != "all"
        ]
        seen = {name: each for name, each in self.classes.items() if each.boxes or each.detections}
        tables = [
            Table(
                f"Scores in points, on {counted(self.images, 'image')}{scope}",
                ["AP", "AP50", "AP75", "AR1", "AR10", "AR100"],
                [_points(*overall)],
            ),
            Table("By size", ["Size", "AP", "AR100"], sizes),
            _table("class", seen),
            *(_table(name, values) for name, values in self.attributes.items()),
        ]
        return tables + problem_tables(self.problems, "Notes and problems")


def _points(*figures: float | None) -> list[str]:
    return ["-" if figure is None else f"{100 * figure:.1f}" for figure in figures]


def _table(subject: str, parts: dict[str, Scores]) -> Table:
    rows = [
        [
            name,
            f"{s.images:,}",
            f"{s.boxes:,}",
            f"{s.detections:,}",
            *_points(s.ap, s.ap50, s.ar100),
        ]
        for name, s in parts.items()
    ]
    columns = [subject, "Images", "Boxes", "Detections", "AP", "AP50", "AR100"]
    return Table(f"By {subject}", columns, rows)


def evaluate(
    data: Dataset | str | PathLike[str],
    predictions: str | PathLike[str],
    *,
    by: str | Sequence[str] | None = None,
    class_ids: str | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Score a file of detections against a dataset, with the figures that pycocotools gives.

    Only the splits that the file has detections for are scored. `by` names the attributes to break
    the scores down by; the default is all that have up to 50 values. `class_ids` says how the file
    numbers the classes, where that is not as the dataset does. Whatever is left out is counted in
    the result's `problems`.
    """
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_detections, Path(predictions))
        # Images outside the choice are needed too, to tell their detections from strays.
        choice: ReadOptions = {
            "split": options.pop("split", None),
            "where": options.pop("where", None),
        }
        whole = load(data, **options)
        chosen, is_whole = load(whole, **choice), not isinstance(data, Dataset)
        aligned = align(reading.result(), chosen, whole, class_ids, is_whole=is_whole)
    return scored(aligned, by, Path(predictions).name)


def scored(aligned: Aligned, by: str | Sequence[str] | None = None, file: str = ".") -> Evaluation:
    """The scores of detections that are already in memory. `file` names them in `problems`."""
    dataset, problems = aligned.dataset, aligned.problems
    if aligned.truth.ignore.all():
        raise BoxsiftError(f"{dataset.root}: the images to score have no labelled boxes.")

    matches = match(aligned.truth, aligned.detections)
    if surplus := int((matches.rank >= MAX_DETECTIONS).sum()):
        message = f"past the best {MAX_DETECTIONS} of an image and class: not counted, as in COCO"
        problems.append(Problem(file, f"{counted(surplus, 'detection')} {message}"))

    columns = _breakdowns(dataset, [by] if isinstance(by, str) else by, problems)
    codes = [np.zeros(len(dataset), np.int32)]
    codes += [c.to_physical().cast(pl.Int32).fill_null(len(_values(c))).to_numpy() for c in columns]
    [overall], *parts = _scores(aligned, matches, codes)
    return Evaluation(
        **vars(overall),
        splits=tuple(dataset.images["split"].drop_nulls().unique().sort()),
        attributes={  # images without a value are one more group, which is not shown
            column.name: dict(zip(_values(column), scores, strict=False))
            for column, scores in zip(columns, parts, strict=True)
        },
        problems=(*problems, *dataset.problems),
    )


def _values(column: pl.Series) -> list[str]:
    return column.dtype.categories.to_list()  # type: ignore[attr-defined]


def _breakdowns(
    dataset: Dataset, by: Sequence[str] | None, problems: list[Problem]
) -> list[pl.Series]:
    """The conditions of each attribute to score by."""
    columns = []
    for name in dataset.attributes if by is None else by:
        column = conditions(dataset, name)
        count = len(_values(column))
        if by is None and count > MOST_VALUES:
            message = f"'{name}' has {count:,} values: not scored by it unless --by names it"
            problems.append(Problem(".", message))
        elif count or by is not None:
            columns.append(column)
    return columns


def _scores(
    aligned: Aligned, matches: Matches, groupings: Sequence[NDArray[np.int32]]
) -> list[list[Scores]]:
    """For each grouping of the images, the scores of each group."""
    names, detections = aligned.dataset.classes, aligned.detections
    objects = aligned.truth.take(~aligned.truth.ignore)
    figures = coco_figures(aligned.truth, detections, matches, len(names), groupings)
    pairs = pl.Series(objects.image.astype(np.int64) * len(names) + objects.label).unique()
    holders = np.divmod(pairs.to_numpy(), len(names))  # each image with each class in it
    counted_things = (holders, (objects.image, objects.label), (detections.image, detections.label))

    def grouping_scores(groups: NDArray[np.int32], table: NDArray[np.float64]) -> list[Scores]:
        counts = np.stack(
            [tally(groups[image], label, table.shape[:2]) for image, label in counted_things],
            axis=2,
        )
        means = np.ma.masked_invalid(table).mean(axis=1).tolist()
        scores = []
        for group, images in enumerate(np.bincount(groups).tolist()):
            # The whole lists every class; a part, those that occur in it.
            listed = np.flatnonzero(counts[group].any(axis=1) | (groups is groupings[0]))
            rows = np.ma.masked_invalid(table[group, listed]).tolist()
            classes = {
                names[label]: Scores(*row, *counts[group, label].tolist())
                for label, row in zip(listed, rows, strict=True)
            }
            totals: list[Any] = [images, *counts[group, :, 1:].sum(axis=0).tolist(), classes]
            scores.append(Scores(*means[group], *totals))
        return scores

    return list(map(grouping_scores, groupings, figures))
