"""What `compare` returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.picking.check import Verdict
from boxsift.analyses.result import Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Problem
from boxsift.statistics.effects import Effect
from boxsift.wording import counted, interval, points

METRICS = {
    f"{key}_{size}".rstrip("_"): f"{title} {size}".rstrip()
    for key, title in (("ap50", "AP50"), ("ap", "AP"))
    for size in ("", "small", "medium", "large")
}
VALIDATION_SETS = {
    "complete": "complete",
    "random": "random half",
    "powerset": "powerset half",
    "powerset_as_train": "powerset half, as train",
    "iterative": "iterative half",
}


@dataclass(frozen=True)
class Score:
    """One figure on one validation set, as the thesis gives it."""

    median: float
    difference: float | None  # from the median of the random samples
    p: float | None  # Wilcoxon's rank-sum test against them
    folds: list[float] = field(repr=False)


@dataclass(frozen=True)
class Entry:
    """One sampler or list. The baseline has no `effect` and no `verdict`."""

    sampler: str
    title: str
    ap50: float
    effect: Effect | None  # against random, on the complete validation set
    corrected_p: float | None  # by Holm's method, over the samplers
    verdict: Verdict | None
    boxes_per_image: dict[str, float]  # by size
    scores: dict[str, dict[str, Score]] = field(repr=False)  # by validation set and metric

    @property
    def thesis(self) -> Score:
        return self.scores["complete"]["ap50"]

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        effect = values.pop("effect") or {"effect": 0.0, "low": 0.0, "high": 0.0, "p": 1.0}
        ours = {key: effect[key] for key in ("effect", "low", "high", "p")}
        thesis = {"ap": self.scores["complete"]["ap"].median, "rank_sum_p": self.thesis.p}
        return {"sampler": self.sampler, "ap50": self.ap50} | ours | thesis | values


@dataclass(frozen=True)
class Compare(Screened):
    """`results` start with the random baseline."""

    results: list[Entry]
    budget: int
    candidates: int
    folds: int
    classes: list[str]  # that were scored
    validation: dict[str, int]  # the images in each set
    strata: list[str]  # the attributes; none means the classes that an image holds
    merged: dict[str, list[str]]  # the values of each that count as one
    trainer: str
    trials_run: int
    trials_reused: int
    notes: tuple[str, ...]
    problems: tuple[Problem, ...] = field(repr=False)
    report: Path | None = None

    @property
    def best(self) -> Entry | None:
        """Of those that were shown to beat random, the one with the highest AP50."""
        winners = [each for each in self.results if each.verdict == "beats random"]
        return max(winners, key=lambda each: each.ap50, default=None)

    def summary(self) -> str:
        budget = counted(self.budget, "image")
        if not (best := self.best) or not best.effect:
            return f"At {budget}, no sampler was shown to beat random."
        return (
            f"At {budget}, the highest AP50 came from {best.title}: {points(best.effect.effect)} "
            f"points over random ({interval(best.effect)})."
        )

    def method(self) -> list[str]:
        strata = ", ".join(self.strata) or "the classes that an image holds"
        return [
            f"Each sampler drew {self.budget:,} of {counted(self.candidates, 'image')} in each of "
            f"{self.folds} folds. The {self.trainer} was scored over "
            f"{counted(len(self.classes), 'class')} on {self.validation['complete']:,} other "
            f"images. A1 to A3 stratify on {strata}.",
            *(
                f"These values of {name} had no effect, and count as one: {', '.join(values)}."
                for name, values in self.merged.items()
            ),
            *self.notes,
        ]

    def advice(self) -> list[str]:
        advice, budget = [], f"For a budget of {counted(self.budget, 'image')}"
        for each in self.results:
            if each.effect and (each is self.best or each.verdict == "worse than random"):
                gain = f"{points(each.effect.effect)} points of AP50 ({interval(each.effect)})"
                verb = "use" if each is self.best else "avoid"
                advice.append(f"{budget}, {verb} {each.title}: against random it gave {gain}.")
        if not self.best:
            advice.append(f"{budget}, use a random sample: no sampler was shown to beat it.")
        advice.sort(key=lambda sentence: not sentence.startswith(f"{budget}, use"))
        return self._amended(advice[:3])

    def to_dict(self) -> dict[str, Any]:
        values = self._values()
        trials = {"run": values.pop("trials_run"), "reused": values.pop("trials_reused")}
        lists = {"notes": list(self.notes), "problems": list(values["problems"])}
        results = [each.to_dict() for each in self.results]
        report = str(self.report) if self.report else None
        return values | lists | {"results": results, "trials": trials, "report": report}

    def tables(self) -> list[Table]:
        ranking = [
            [e.title, f"{100 * e.ap50:.1f}"]
            + ([points(e.effect.effect), interval(e.effect)] if e.effect else ["", ""])
            + ["" if e.thesis.p is None else _p(e.thesis.p), e.verdict or "baseline"]
            for e in self.results
        ]
        columns = ["sampler", "AP50", "effect", "95% interval", "rank-sum p", "verdict"]
        note = "\n".join([self.summary(), *self.method()])
        metrics = list(self.results[0].scores["complete"])
        by_size = [
            [e.title, *(_cell(e.scores["complete"][m]) for m in metrics)] for e in self.results
        ]
        by_set = [
            [e.title, *(_cell(e.scores[name].get("ap50")) for name in self.validation)]
            for e in self.results
        ]
        boxes = [[e.title, *(f"{n:.2f}" for n in e.boxes_per_image.values())] for e in self.results]
        key = "Medians over the folds; * differs from random at a rank-sum p under 0.05."
        return [
            Table("Which sampler trains the best detector?", columns, ranking, note),
            Table("By object size", ["sampler", *map(METRICS.__getitem__, metrics)], by_size, key),
            Table("AP50 by validation set", ["sampler", *VALIDATION_SETS.values()], by_set),
            Table("Boxes per image", ["sampler", *self.results[0].boxes_per_image], boxes),
            *self._confirmation_tables(),
            *problem_tables(self.problems),
            *([Table("Report", [], [], str(self.report))] if self.report else []),
        ]


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _cell(score: Score | None) -> str:
    if score is None:
        return ""
    return f"{100 * score.median:.1f}" + "*" * (score.p is not None and score.p < 0.05)
