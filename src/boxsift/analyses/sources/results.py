"""What `affinity` returns."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from boxsift.analyses.confirming.claims import learned_nothing
from boxsift.analyses.confirming.results import Confirmations
from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.result import Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Problem
from boxsift.wording import counted, interval, listed, points

Verdict = Literal["holds", "fails", "inconclusive", "keep all", "untested"]
Outcome = Literal["found", "missed", "false alarm", "confident", "best guess"]

EXPECTED_UNFAMILIAR = 0.05  # of the pool's own objects, when their group is held out
MUCH_UNFAMILIAR = 0.25
_EXAMPLES = 50


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval, which is None where the target has too few groups to give one."""

    value: float
    low: float | None
    high: float | None

    def as_percent(self) -> str:
        known = self.low is not None
        return f"{self.value:.1%}" + (f" ({self.low:.0%} to {self.high:.0%})" if known else "")


@dataclass(frozen=True)
class Difference(Estimate):
    """In AP50."""

    p: float | None

    def as_points(self) -> str:
        ends = " to ".join(points(end) for end in (self.low, self.high) if end is not None)
        return points(self.value) + (f" ({ends})" if ends else "")


@dataclass(frozen=True)
class Settings:
    by: str
    margin: float
    repeats: int
    confirm: bool
    confidence: float
    seed: int
    trainer: str
    backbone: str
    size: int


@dataclass(frozen=True)
class Source:
    name: str
    images: int  # trained on
    boxes: int
    share: Estimate


@dataclass(frozen=True)
class Arm:
    """One training set, scored on the half of the target that had no say in the choice."""

    name: str  # full, top two, rest, kept, dropped or random
    sources: list[str]
    images: int
    boxes: int
    ap50: float
    ap: float
    shares: dict[str, float]  # of its own true positives
    versus_full: Difference | None


@dataclass(frozen=True)
class Step:
    """A set that the search tried, and its AP50 on the choosing half."""

    sources: list[str]
    ap50: float


@dataclass(frozen=True)
class Confirmation:
    arms: list[Arm]
    versus_random: Difference | None  # kept minus random
    search: list[Step]
    choosing_images: int
    confirming_images: int
    confirming_groups: int

    def arm(self, name: str) -> Arm | None:
        return next((arm for arm in self.arms if arm.name == name), None)


@dataclass(frozen=True)
class Neighbour:
    """A training box. `image` is relative to the pool's root."""

    image: str
    size_wh: list[int]  # of the image
    xyxy: list[float]
    source: str
    distance: float


@dataclass(frozen=True)
class Explained:
    """A detection, or a missed object. `image` is relative to the target's root."""

    image: str
    size_wh: list[int]
    xyxy: list[float]
    label: str
    outcome: Outcome
    score: float | None
    source: str | None  # that with the highest score; a missed object has none
    affinity: dict[str, float]  # the scores of at least 1%
    distance: float  # the mean of those in `nearest`
    is_unfamiliar: bool
    nearest: list[Neighbour]


@dataclass(frozen=True)
class Findings:
    """All that was measured."""

    sources: list[Source]  # by falling share
    basis: str  # what the shares count: "true positives" or "confident detections"
    counted: int  # how many of those a detector gave
    unfamiliar_share: Estimate
    threshold: float  # the distance beyond which a box is unfamiliar
    keep: list[str]
    verdict: Verdict  # on keeping only the chosen sources
    conclusion: str  # the verdict in words, with its figures
    confirmation: Confirmation | None
    target_images: int
    trials: int
    detections: list[Explained] = field(repr=False)


@dataclass(frozen=True)
class Affinity(Findings, Screened):
    """Which sources a target rests on, and which to keep."""

    settings: Settings
    trials_run: int
    target_root: Path
    predictions: str | None  # the name of the file whose detections were explained
    notes: tuple[str, ...]
    problems: tuple[Problem, ...] = field(repr=False)
    out: Path | None = None
    report: Path | None = None

    @property
    def shares(self) -> dict[str, float]:
        """By falling share. They sum to 1, or are all 0 if nothing was detected."""
        return {source.name: source.share.value for source in self.sources}

    @property
    def unfamiliar(self) -> float:
        return self.unfamiliar_share.value

    @property
    def is_much_unfamiliar(self) -> bool:
        return self.unfamiliar >= MUCH_UNFAMILIAR

    @property
    def dropped(self) -> list[str]:
        return [name for name in self.shares if name not in self.keep]

    def judged_by(self, found: Confirmations) -> Self:
        """The slower trainer has the last word on `keep`, by the rule that the screening used."""
        judged = super().judged_by(found)
        own = judged.confirmations.results if judged.confirmations else []
        if not own:
            return judged
        effect, verdict, keep = own[0].effect, self.verdict, self.keep
        if effect is None or learned_nothing(effect):
            said = f"{self.conclusion} The {found.trainer} learned too little to check this."
            return replace(judged, conclusion=said)
        figures = f"changes by {points(effect.effect)} points ({interval(effect)})"
        said = f"{self.conclusion} The {found.trainer} leaves this open: its AP50 {figures}."
        if effect.effect < -self.settings.margin:
            verdict, keep = "fails", [*self.keep, *self.dropped]
            said = (
                f"The {found.screened_with} chose {listed(self.keep)}, but with those alone the "
                f"{found.trainer}'s AP50 {figures}."
            )
        elif own[0].verdict == "confirmed" and self.dropped:
            verdict = "holds"
            said = (
                f"With those alone, the {found.trainer}'s AP50 {figures} on images that had no say "
                "in the choice."
            )
        return replace(judged, verdict=verdict, keep=keep, conclusion=said)

    def advice(self) -> list[str]:
        """What to do, claiming no more than was shown."""
        advice, sources = [], len(self.keep) + len(self.dropped)
        kept = f"{listed(self.keep)} ({len(self.keep)} of {sources} sources)"
        if self.is_much_unfamiliar:
            advice.append(
                f"Label some images of the target's own kind: {self.unfamiliar_share.as_percent()} "
                f"of its objects resemble no source, where {EXPECTED_UNFAMILIAR:.0%} is usual."
            )
        if not self.dropped:
            action = "Keep every source"
        elif self.verdict == "holds":
            action = f"For the target, train on only {kept}"
        else:
            action = f"Try {kept}, but drop no source yet"
        said = f"{action}: {self.conclusion[0].lower()}{self.conclusion[1:]}"
        control = self.confirmation.versus_random if self.confirmation and self.dropped else None
        if control and (control.low is None or control.low <= 0):
            said += " They are not shown to beat as many images drawn at random from the pool."
        return [*advice, said]

    def to_dict(self) -> dict[str, Any]:
        step = max(1, -(-len(self.detections) // _EXAMPLES))
        return {
            "shares": self.shares,
            "unfamiliar": self.unfamiliar,
            "keep": self.keep,
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "sources": [asdict(source) for source in self.sources],
            "basis": self.basis,
            "counted": self.counted,
            "unfamiliar_interval": [self.unfamiliar_share.low, self.unfamiliar_share.high],
            "threshold": self.threshold,
            "confirmation": self.confirmation and asdict(self.confirmation),
            "examples": [asdict(each) for each in self.detections[::step]],
            "target_images": self.target_images,
            "predictions": self.predictions,
            "trials": {"run": self.trials_run, "reused": max(0, self.trials - self.trials_run)},
            "settings": asdict(self.settings),
            "out": self.out and str(self.out),
            "report": self.report and str(self.report),
            "notes": list(self.notes),
            "problems": [asdict(problem) for problem in self.problems],
        } | self._confirmation_values()

    def to_frame(self, rows: str | None = None) -> pl.DataFrame:
        """A row for each source, with its share, or the rows under another key of `to_dict`."""
        if rows not in (None, "sources"):
            return super().to_frame(rows)
        frame = pl.DataFrame(map(asdict, self.sources), infer_schema_length=None).unnest("share")
        return frame.rename({"value": "share"}).with_columns(keep=pl.col("name").is_in(self.keep))

    def tables(self) -> list[Table]:
        word = "yes" if self.verdict == "holds" or not self.dropped else "try"
        rows = [
            [s.name, f"{s.images:,}", f"{s.boxes:,}", s.share.as_percent(), word * is_kept]
            for s in self.sources
            for is_kept in [s.name in self.keep]
        ]
        note = (
            f"Shares of {self.counted:,} {self.basis} in {counted(self.target_images, 'image')}, "
            f"with 95% intervals.\nUnfamiliar, or unlike every source: "
            f"{self.unfamiliar_share.as_percent()} of the objects."
        )
        columns = [self.settings.by, "images", "boxes", "share", "keep"]
        tables = [Table("Which sources does the target rest on?", columns, rows, note)]
        if self.confirmation:
            tables.append(_arms_table(self.confirmation))
        tables += self._confirmation_tables()
        tables.append(Table("What to do", [], [], "\n".join([*self.advice(), *self.notes])))
        tables += problem_tables(self.problems)
        if self.out:
            written = f"A dataset of {listed(self.keep)}, and the report {self.report}"
            tables.append(Table(f"Written to {self.out}", [], [], written))
        return tables


def _arms_table(confirmation: Confirmation) -> Table:
    def foremost(shares: dict[str, float]) -> str:
        best = sorted(shares, key=lambda name: -shares[name])[:3]
        return ", ".join(f"{name} {shares[name]:.0%}" for name in best if shares[name] >= 0.005)

    rows = [
        [
            arm.name,
            str(len(arm.sources)),
            f"{arm.images:,}",
            f"{100 * arm.ap50:.1f}",
            f"{100 * arm.ap:.1f}",
            arm.versus_full.as_points() if arm.versus_full else "",
            foremost(arm.shares),
        ]
        for arm in confirmation.arms
    ]
    note = (
        f"Sources were chosen on {counted(confirmation.choosing_images, 'image')} of the target, "
        f"and are scored here on the other {confirmation.confirming_images:,}. Top two is by "
        "share; rest is the others."
    )
    if confirmation.versus_random:
        note += (
            "\nRandom is as many images as were kept, from the whole pool. Kept minus random: "
            f"{confirmation.versus_random.as_points()} points of AP50."
        )
    columns = ["trained on", "sources", "images", "AP50", "AP", "AP50 minus full", "largest shares"]
    return Table("What does each part of the pool give?", columns, rows, note)
