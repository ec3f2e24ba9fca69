"""What `relevance` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.domains.actions import Action, action_for, is_small, usefulness
from boxsift.analyses.result import Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Problem
from boxsift.statistics.effects import Effect
from boxsift.wording import counted, interval, points

Verdict = Literal["helps", "harms", "no effect", "inconclusive", "too few images"]
_UNTESTED_SHOWN, _MOST_ADVISED = 12, 3
_MANY_GROUPS = 25
_SENTENCES: dict[Action, str] = {
    "collect": "Collect more images with {}, which are rare: training on them changes AP50 by {}.",
    "keep": "Keep the images with {} in any subset: training on them changes AP50 by {}.",
    "check": "Check the boxes of the images with {}: training on them changes AP50 by {}.",
}


@dataclass(frozen=True)
class Settings:
    sample: int  # images, before any shrinking
    share: float  # of each sample that has the tested value
    pairs: int
    redraw: bool  # a new sample for each pair
    margin: float  # an interval within this of zero is "no effect"
    seed: int
    backbone: str
    size: int
    trainer: str = "probe"


@dataclass(frozen=True)
class ThesisTest:
    """The thesis's own statistic: each pair scored on its own fold alone."""

    differences: list[float]
    median: float
    p: float  # Wilcoxon's signed-rank test


@dataclass(frozen=True)
class Measurement:
    """One value's experiment. Each effect is AP50 with the value in training minus AP50 without."""

    own: Effect | None  # on held-out images that have the value
    rest: Effect | None  # on those that do not
    on_values: dict[str, Effect]  # on those of each value of the same attribute
    classes: dict[str, Effect | None]  # on the value's own images, for each scored class
    # Classes and sizes ("small boxes") that the twin could not match to within 10%, with the mean
    # share of their boxes that it lacks; negative if it has extra.
    unbalanced: dict[str, float]
    balanced_only: Effect | None  # `own` without the unbalanced classes, if there are any
    thesis: ThesisTest | None
    thesis_rest: ThesisTest | None
    pairs: int
    training_images: int  # in each arm
    scored_images: int  # distinct images behind `own`
    strata: list[str]  # the attributes that the sample was stratified by
    groups: int | None = None  # that the value's images come from

    @property
    def has_few_groups(self) -> bool:
        """So few that they, more than the noise of training, keep the interval wide."""
        return self.groups is not None and self.groups < _MANY_GROUPS


@dataclass(frozen=True, repr=False)
class Finding:
    """The answer for one value of one attribute."""

    attribute: str
    value: str
    images: int
    verdict: Verdict
    note: str = ""  # what limits the answer, and what to change
    images_needed: int | None = None  # with the value, if it has too few
    corrected_p: float | None = None  # by Holm's method, over all the values tested
    measurement: Measurement | None = None

    @property
    def own(self) -> Effect | None:
        return self.measurement.own if self.measurement else None

    @property
    def effect(self) -> float | None:
        return self.own.effect if self.own else None

    @property
    def low(self) -> float | None:
        return self.own.low if self.own else None

    @property
    def high(self) -> float | None:
        return self.own.high if self.own else None

    @property
    def p(self) -> float | None:
        return self.own.p if self.own else None

    def __repr__(self) -> str:
        figures = f"{points(self.own.effect)} ({interval(self.own)}), " if self.own else ""
        return f"<Finding {self.attribute} = {self.value}: {figures}{self.verdict}>"

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        measured = values.pop("measurement") or {"pairs": 0}
        own = measured.pop("own", None) or dict.fromkeys(Effect.__dataclass_fields__)
        return values | own | measured


@dataclass(frozen=True)
class Relevance(Screened):
    """Findings by attribute, largest effect first."""

    results: list[Finding]
    settings: Settings
    trials_run: int
    trials_reused: int
    problems: tuple[Problem, ...] = field(repr=False)
    images: int = 0  # that could be trained on
    measured: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # their meanings
    unmeasured: dict[str, str] = field(default_factory=dict, repr=False)  # and why
    test_images: int = 0  # that were left alone

    def leading(self) -> list[tuple[Finding, str]]:
        """The largest effects that were shown, each with its sentence of advice."""
        leading = []
        for finding in sorted(self.results, key=usefulness):
            action, own = self._action(finding), finding.own
            if own and action in _SENTENCES and not is_small(finding, self.settings):
                worth = f"{points(own.effect)} points on such images ({interval(own)})"
                if finding.measurement and finding.measurement.unbalanced:
                    worth += ", though unequal numbers of boxes may be part of that"
                leading.append((finding, _SENTENCES[action].format(self._named(finding), worth)))
        return leading[:_MOST_ADVISED]

    def advice(self) -> list[str]:
        """For the leading findings; then, if there is room, for effects that were ruled out."""
        advice = [sentence for _, sentence in self.leading()]
        findings = sorted(self.results, key=usefulness)
        if replaceable := [self._named(f) for f in findings if self._action(f) == "replaceable"]:
            advice.append(
                f"Do not seek out {' or '.join(replaceable[:_MOST_ADVISED])}: other images do as "
                f"well, to within ±{100 * self.settings.margin:g} in points of AP50."
            )
        tested = [f.measurement for f in self.results if f.measurement]
        is_open = all(f.verdict in ("inconclusive", "too few images") for f in self.results)
        if is_open and tested and all(each.has_few_groups for each in tested):
            most = max(each.groups or 0 for each in tested)
            advice.append(
                "Add images from other places or videos before you choose among conditions: none "
                f"has images from more than {most} groups, too few to show what it is worth."
            )
        return self._amended(advice[:_MOST_ADVISED])

    def _action(self, finding: Finding) -> Action:
        return action_for(finding, finding.images / max(self.images, 1), self.settings)

    def _named(self, finding: Finding) -> str:
        meaning = self.measured.get(finding.attribute, {}).get(finding.value)
        return f"{finding.attribute} = {finding.value}" + (f" ({meaning})" if meaning else "")

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [finding.to_dict() for finding in self.results],
            "trials": {"run": self.trials_run, "reused": self.trials_reused},
            "settings": asdict(self.settings),
            "measured": self.measured,
            "unmeasured": self.unmeasured,
            "problems": [asdict(problem) for problem in self.problems],
        } | self._confirmation_values()

    def tables(self) -> list[Table]:
        rows = [
            [
                f.attribute,
                f.value,
                f"{f.images:,}",
                points(f.own.effect),
                interval(f.own),
                f.verdict,
            ]
            for f in self.results
            if f.own
        ]
        notes = [
            "Effect: points of AP50 on a value's held-out images, trained with it minus without.",
            *(f"{f.attribute} = {f.value}: {f.note}" for f in self.results if f.own and f.note),
            *meanings(self.measured, self.unmeasured),
        ]
        if self.test_images:
            notes.append(f"The test split, {counted(self.test_images, 'image')}, was left alone.")
        columns = ["attribute", "value", "images", "effect", "95% interval", "verdict"]
        tables = [Table("Which conditions must be in training?", columns, rows, "\n".join(notes))]
        untested = [
            [f.attribute, f.value, f"{f.images:,}", f.note] for f in self.results if not f.own
        ]
        if untested:
            more = len(untested) - _UNTESTED_SHOWN
            note = f"And {more:,} more; --json lists them all." if more > 0 else ""
            columns = ["attribute", "value", "images", "what it would take"]
            tables.append(Table("Too few images", columns, untested[:_UNTESTED_SHOWN], note))
        return (
            tables[0 if rows else 1 :] + self._confirmation_tables() + problem_tables(self.problems)
        )


def meanings(measured: dict[str, dict[str, str]], unmeasured: dict[str, str]) -> list[str]:
    """A line for each measured attribute whose values need explaining, and for each left out."""
    return [
        f"{name}: " + "; ".join(f"{value} ({text})" for value, text in values.items())
        for name, values in measured.items()
        if any(values.values())
    ] + [f"{name} is left out, because {why}." for name, why in unmeasured.items()]
