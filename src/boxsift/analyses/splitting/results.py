"""What `split` returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from boxsift.analyses.result import Result, Table
from boxsift.analyses.splitting.tallies import Balance
from boxsift.analyses.stats import problem_tables
from boxsift.analyses.suggesting import command_line
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.wording import counted, listed

GROUPS_TO_BALANCE = 50  # with fewer, a part holds a handful of them, and gaps cannot be avoided
_ROWS_SHOWN, _PARTS_SHOWN = 40, 10


@dataclass(frozen=True)
class Part:
    images: int
    groups: int
    boxes: int
    share: float | None  # of the images that were split; None for a test split that was kept
    wanted: float | None


@dataclass(frozen=True)
class Leak:
    """How the split that the dataset came with mixed its groups."""

    groups: int  # that were in more than one split
    images: int  # held out, though their group was also in train
    held_out: int  # all the images of val and test


@dataclass(frozen=True)
class Split(Result):
    """`splits` has `train`, `val` and `test`, or `fold1`, `fold2` and so on and a kept `test`."""

    splits: dict[str, list[str]] = field(repr=False)
    parts: dict[str, Part]
    balance: list[Balance] = field(repr=False)
    left_out: list[str] = field(repr=False)  # images that share a group with the kept test split
    before: Leak
    folds: int | None
    grouped_by_pixels: bool
    notes: tuple[str, ...] = field(repr=False)
    problems: tuple[Problem, ...] = field(repr=False)
    source: Dataset = field(repr=False, compare=False)  # the images of `splits`, as they were
    part_of: pl.Series = field(repr=False, compare=False)  # for each image of `source`
    out: Path | None = None

    def dataset(self, fold: int = 1) -> Dataset:
        """The dataset with its new splits. Of folds, `fold` is `val`, and the others `train`."""
        if fold not in range(1, (self.folds or 1) + 1):
            has = f"{self.folds} folds, from 1" if self.folds else "no folds"
            raise BoxsiftError(f"There is no fold {fold}: this split has {has}.")
        split = self.part_of
        if self.folds:
            split = split.replace_strict({f"fold{fold}": "val", "test": "test"}, default="train")
        return replace(self.source, images=self.source.images.with_columns(split=split))

    @property
    def widest(self) -> Balance | None:
        """The largest gap among the classes, sizes and values that are in enough groups."""
        common = [each for each in self.balance if each.groups >= GROUPS_TO_BALANCE]
        return max(common, key=lambda each: each.gap, default=None)

    def summary(self) -> str:
        """What was done, in a sentence or two."""
        sizes = {name: part for name, part in self.parts.items() if part.wanted}
        into = f"{self.folds} folds" if self.folds else listed(list(sizes))
        images = counted(sum(part.images for part in sizes.values()), "image")
        groups = counted(sum(part.groups for part in sizes.values()), "group")
        text = f"{images} in {groups} went into {into}, with no group on two sides."
        if widest := self.widest:
            text += (
                f" Each class, size and value in {GROUPS_TO_BALANCE} groups or more has its share "
                f"of each part to within {widest.gap:.1%} of that share."
            )
        return text

    def advice(self) -> list[str]:
        advice, before = [], self.before
        if before.images:
            advice.append(
                f"Use the new split: in the old one, {before.images:,} of "
                f"{counted(before.held_out, 'held-out image')} shared a group with training "
                "images, so scores on them may be too high."
            )
        elif not before.held_out:
            advice.append("Use the new split to score your models: the dataset came without one.")
        scored = [name for name, part in self.parts.items() if part.wanted and name != "train"]
        classes = [each for each in self.balance if each.kind == "class"]
        if untaught := [each.name for each in classes if each.shares.get("train") == 0]:
            advice.append(f"Add images of {listed(untaught)}: train has none.")
        if rare := [each.name for each in classes if any(not each.shares[n] for n in scored)]:
            advice.append(
                f"Add images of {listed(rare)}, from more groups: some held-out part has none "
                "to score."
            )
        return advice

    def to_dict(self) -> dict[str, Any]:
        widest = self.widest
        return {
            "splits": self.splits,
            "parts": {name: asdict(part) for name, part in self.parts.items()},
            "balance": [asdict(each) for each in self.balance],
            "largest_gap": widest.gap if widest else None,
            "left_out": self.left_out,
            "before": asdict(self.before),
            "grouped_by_pixels": self.grouped_by_pixels,
            "out": str(self.out) if self.out else None,
            "notes": list(self.notes),
            "problems": [asdict(problem) for problem in self.problems],
        }

    def worth_showing(self, most: int) -> list[Balance]:
        """All, in order; or, of many, the widest gaps, with those in enough groups first."""
        if len(self.balance) <= most:
            return self.balance
        return sorted(self.balance, key=lambda b: (b.groups < GROUPS_TO_BALANCE, -b.gap))[:most]

    def tables(self) -> list[Table]:
        parts = [
            [name, f"{part.images:,}"]
            + ([f"{part.share:.1%}", f"{part.wanted:.1%}"] if part.wanted else ["kept", ""])
            + [f"{part.groups:,}", f"{part.boxes:,}"]
            for name, part in self.parts.items()
        ]
        columns = ["part", "images", "share", "wanted", "groups", "boxes"]
        tables = [Table("Split", columns, parts, self.summary())]
        if shown := self.worth_showing(_ROWS_SHOWN):
            names = list(shown[0].shares)[:_PARTS_SHOWN]
            rows = [
                [each.title, f"{each.groups:,}", f"{each.share:.1%}"]
                + [f"{each.shares[name]:.1%}" for name in names]
                + [f"{each.gap:.1%}"]
                for each in shown
            ]
            note = "Shares are of a part's boxes or, for a value, of its images."
            if more := len(self.balance) - len(shown):
                note += f" These are the widest gaps; --json lists {more:,} more."
            tables.append(Table("Balance", ["", "groups", "all", *names, "gap"], rows, note))
        if notes := [*self.advice(), *self._remarks(), *self.notes]:
            tables.append(Table("Notes", [], [], "\n".join(notes)))
        return [*tables, *problem_tables(self.problems), self._next()]

    def _remarks(self) -> Iterator[str]:
        if self.before.held_out and not self.before.groups and self.grouped_by_pixels:
            yield "The old split had no group on two sides either. Scores on it will not compare."
        for name, part in self.parts.items():
            if name in ("val", "test") and part.wanted and part.groups < FEWEST_GROUPS:
                yield (
                    f"{name} has only {counted(part.groups, 'group')}, so its score depends on "
                    "which they are. --folds scores on every group."
                )

    def _next(self) -> Table:
        if not self.out:
            return Table("Next", [], [], "To write it, give --out DIR.")
        first = self.out / "fold1" if self.folds else self.out
        shrink = command_line("pick", first, "--budget", "25%", "--out", "DIR")
        return Table(
            f"Written to {self.out}", [], [], f"Train on it as it is, or shrink it: {shrink}"
        )
