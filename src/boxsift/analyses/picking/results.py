"""What `pick` returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.picking.check import Check, Verdict
from boxsift.analyses.result import Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Dataset, Problem
from boxsift.wording import counted, interval, points

_IMAGES_SHOWN, _KINDS_SHOWN = 5, 30


@dataclass(frozen=True)
class Content:
    """The boxes of a class or size, or the images with a value."""

    name: str
    unit: Literal["boxes", "images"]
    picked: int
    at_random: float  # expected in a random set that costs as much


@dataclass(frozen=True)
class Pick(Screened):
    """`images` are the picks, best first. Without a `check`, `unchecked` says why."""

    images: list[str] = field(repr=False)
    boxes: int
    budget: int
    unit: Literal["images", "boxes"]
    candidates: int  # the images that it chose among
    to_label: bool  # they have no labels yet
    aim: str | None  # the target or condition
    check: Check | None
    unchecked: str
    contents: list[Content] = field(repr=False)
    notes: tuple[str, ...]
    problems: tuple[Problem, ...] = field(repr=False)
    export: Dataset = field(repr=False)
    out: Path | None = None

    def dataset(self) -> Dataset:
        """The picks as `train`, and a `val` that shares no group with them, if any was left."""
        return self.export

    @property
    def verdict(self) -> Verdict:
        return self.check.verdict if self.check else "not checked"

    def summary(self) -> str:
        """What was picked, in a sentence."""
        held = " to label" if self.to_label else f", with {counted(self.boxes, 'box')}"
        aim = f", for {self.aim}" if self.aim else ""
        return f"Picked {len(self.images):,} of {counted(self.candidates, 'image')}{held}{aim}."

    def finding(self) -> str:
        """What the check showed, in plain words."""
        if not (check := self.check):
            return f"The picks were not checked against random sets, because {self.unchecked}."
        effect = check.effect
        if check.learned_nothing:
            return (
                f"The check shows nothing: the {check.trainer} learned next to nothing from either "
                f"set (AP50 {100 * effect.ap50_with:.1f} and {100 * effect.ap50_without:.1f})."
            )
        outcome = {"beats random": "beat", "worse than random": "did worse than"}.get(
            check.verdict, "were not shown to beat"
        )
        return (
            f"The picks {outcome} random sets with as many {self.unit}: AP50 "
            f"{100 * effect.ap50_with:.1f} against {100 * effect.ap50_without:.1f}, a difference "
            f"of {points(effect.effect)} points (95% interval {interval(effect)})."
        )

    def method(self) -> str:
        if not (check := self.check):
            return ""
        trained = "the picks"
        if check.training_images < len(self.images):
            trained = f"samples of {check.training_images:,} of the picks"
        return (
            f"The {check.trainer} was trained {check.repeats} times on {trained} and on as many "
            f"random sets, and scored over {counted(len(check.classes), 'class')} on "
            f"{counted(check.scored_images, 'image')} of {check.scored_on}, from groups that "
            "played no part in the choice."
        )

    def advice(self) -> list[str]:
        return self._amended(self._advice())

    def _advice(self) -> list[str]:
        picks = counted(len(self.images), "picked image")
        if self.to_label:
            return [f"Label the {picks} next. The choice cannot be checked until they have labels."]
        if not self.check or self.check.learned_nothing:
            return []
        effect = self.check.effect
        gain = f"{points(effect.effect)} points of AP50 ({interval(effect)})"
        if self.check.training_images < len(self.images):
            gain += f", in samples of {self.check.training_images:,}"
        budget = (
            f"For a budget of {counted(self.budget, 'box' if self.unit == 'boxes' else 'image')}"
        )
        if self.verdict == "beats random":
            return [f"{budget}, train on the {picks}: they beat random sets by {gain}."]
        if self.verdict == "worse than random":
            return [f"{budget}, take a random sample: the picks did worse, by {gain}."]
        return [f"{budget}, do not count on the picks to beat a random sample: they gave {gain}."]

    def to_dict(self) -> dict[str, Any]:
        split = self.export.images["split"]
        return {
            "images": self.images,
            "boxes": self.boxes,
            "budget": self.budget,
            "unit": self.unit,
            "candidates": self.candidates,
            "to_label": self.to_label,
            "aim": self.aim,
            "verdict": self.verdict,
            "finding": self.finding(),
            "check": self.check and self.check.to_dict(),
            "val": self.export.images["image"].filter(split.eq_missing("val")).to_list(),
            "contents": [asdict(each) for each in self.contents],
            "out": str(self.out) if self.out else None,
            "notes": list(self.notes),
            "problems": [asdict(problem) for problem in self.problems],
        } | self._confirmation_values()

    def worth_showing(self, most: int) -> list[Content]:
        """All, in order; or, of many, the commonest."""
        order = sorted(range(len(self.contents)), key=lambda at: -self.contents[at].at_random)
        return [self.contents[at] for at in sorted(order[:most])]

    def tables(self) -> list[Table]:
        more = len(self.images) - _IMAGES_SHOWN
        note = f"And {more:,} more; --json lists them all." if more > 0 else ""
        first = [[image] for image in self.images[:_IMAGES_SHOWN]]
        tables = [Table(self.summary(), ["best first"], first, note)]
        if shown := self.worth_showing(_KINDS_SHOWN):
            rows = [[c.name, c.unit, f"{c.picked:,}", f"{c.at_random:,.0f}"] for c in shown]
            more = len(self.contents) - len(shown)
            note = f"These are the commonest; --json lists {more:,} more." if more else ""
            tables.append(Table("What they hold", ["", "of", "picked", "at random"], rows, note))
        written = "To write them, give --out DIR."
        if self.out:
            written = f"Written to {self.out}, ready to {'label' if self.to_label else 'train on'}."
        lines = [self.finding(), self.method(), *self.notes, written]
        tables.append(Table(self.verdict.capitalize(), [], [], "\n".join(filter(None, lines))))
        return tables + self._confirmation_tables() + problem_tables(self.problems)
