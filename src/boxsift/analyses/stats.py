"""What is in a dataset: its counts, and what was wrong in its files."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from boxsift.analyses.conditions import conditions, images_by_condition
from boxsift.analyses.result import Result, Table
from boxsift.dataset.database import SIZES, objects
from boxsift.dataset.model import Dataset, Problem
from boxsift.formats.splits import SPLITS

_CLASSES_SHOWN, _VALUES_SHOWN, _PROBLEMS_SHOWN = 100, 12, 10


@dataclass(frozen=True)
class Stats(Result):
    """`boxes` counts objects; ignore regions and crowds are in `ignored`."""

    format: str
    images: int
    groups: int  # an image without a group counts as one
    empty_images: int
    boxes: int
    ignored: int
    classes: dict[str, int]  # boxes of each class, in the dataset's order
    sizes: dict[str, dict[str, int]]  # class, then small, medium or large
    splits: dict[str, int]
    attributes: dict[str, dict[str, int]]  # images by value: commonest first, or numbers in bins
    problems: tuple[Problem, ...]

    def to_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in Stats.__dataclass_fields__}
        return counts | {"problems": [asdict(problem) for problem in self.problems]}

    def tables(self) -> list[Table]:
        totals = {
            "images": self.images,
            **{f"in {split}": count for split, count in self.splits.items()},
            "without boxes": self.empty_images,
            "groups": self.groups,
            "boxes": self.boxes,
            "ignored": self.ignored,
        }
        row = [f"{count:,}" for count in totals.values()]
        tables = [Table(f"Dataset ({self.format})", list(totals), [row])]
        if self.classes:
            tables.append(self._class_table())
        tables += [self._attribute_table(name) for name in self.attributes]
        return tables + problem_tables(self.problems)

    def _class_table(self) -> Table:
        rows = [
            [name, f"{count:,}", _share(count, self.boxes)]
            + [f"{self.sizes[name][size]:,}" for size in SIZES]
            for name, count in Counter(self.classes).most_common(_CLASSES_SHOWN)
        ]
        note = _more(len(self.classes), len(rows))
        return Table("Classes", ["class", "boxes", "share", *SIZES], rows, note)

    def _attribute_table(self, name: str) -> Table:
        counts = self.attributes[name]
        shown = list(counts.items())[:_VALUES_SHOWN]
        note = _more(len(counts), len(shown))
        if missing := self.images - sum(counts.values()):
            shown.append(("(no value)", missing))
        rows = [[value, f"{count:,}", _share(count, self.images)] for value, count in shown]
        return Table(f"Attribute {name}", ["value", "images", "share"], rows, note)


def problem_tables(problems: tuple[Problem, ...], title: str = "Problems") -> list[Table]:
    """A table of the first few, if there are any."""
    rows = [[problem.file, problem.message] for problem in problems[:_PROBLEMS_SHOWN]]
    note = _more(len(problems), len(rows))
    return [Table(title, ["file", "problem"], rows, note)] if rows else []


def count(dataset: Dataset) -> Stats:
    """Count what the dataset holds. Reads no pixels."""
    boxes = objects(dataset)
    tallies = boxes.group_by("class", "size").len()
    sizes = {name: dict.fromkeys(SIZES, 0) for name in dataset.classes}
    for name, size, number in tallies.drop_nulls("size").iter_rows():
        sizes[name][size] = number
    groups = dataset.images["group"]
    splits = dict(dataset.images["split"].value_counts().rows())
    return Stats(
        format=dataset.format,
        images=len(dataset),
        groups=groups.drop_nulls().n_unique() + groups.null_count(),
        empty_images=len(dataset) - boxes["image_id"].n_unique(),
        boxes=boxes.height,
        ignored=dataset.boxes.height - boxes.height,
        classes=dict.fromkeys(dataset.classes, 0)
        | dict(tallies.group_by("class").agg(pl.sum("len")).iter_rows()),
        sizes=sizes,
        splits={name: splits[name] for name in SPLITS if name in splits},
        attributes={name: _attribute_tally(dataset, name) for name in dataset.attributes},
        problems=dataset.problems,
    )


def _attribute_tally(dataset: Dataset, name: str) -> dict[str, int]:
    counts = images_by_condition(conditions(dataset, name))
    is_text = dataset.images.schema[name] == pl.String
    return dict(Counter(counts).most_common()) if is_text else counts


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _more(total: int, shown: int) -> str:
    return f"And {total - shown:,} more; --json lists them all." if total > shown else ""
