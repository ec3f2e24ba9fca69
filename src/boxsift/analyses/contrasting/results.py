"""What `contrast` returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.contrasting.holding import Controls
from boxsift.analyses.domains.results import Finding, Relevance, meanings
from boxsift.analyses.result import Result, Table
from boxsift.analyses.stats import problem_tables
from boxsift.dataset.model import Problem
from boxsift.statistics.hotelling import Difference
from boxsift.wording import points

Verdict = Literal["differs", "inconclusive", "by construction", "too few images"]
_UNTESTED_SHOWN = 12


@dataclass(frozen=True)
class Look:
    """How one value's images look against the others."""

    attribute: str
    value: str
    images: int  # that have the value
    sample: int  # images on each side
    verdict: Verdict
    controls: Controls
    difference: Difference | None = None
    corrected_p: float | None = None  # by Holm's method, over all the values tested
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        difference = values.pop("difference") or dict.fromkeys(Difference.__dataclass_fields__)
        controls = values.pop("controls")
        return values | difference | controls


@dataclass(frozen=True, eq=False)
class Map:
    """Some of the images, placed by the embeddings' first two principal components."""

    images: list[str]
    xy: NDArray[np.float64]
    values: dict[str, pl.Series]  # for each attribute that was asked about


@dataclass(frozen=True)
class Contrast(Result):
    """Values by attribute, the most different first. `relevance` is there if it was asked for."""

    results: list[Look]
    explained: list[float]  # each principal component's share of the variance
    components: int  # up to the knee
    sample_needed: int  # on each side, by equation 20
    permutations: int
    backbone: str
    seed: int
    map: Map = field(repr=False, compare=False)
    measured: dict[str, dict[str, str]] = field(repr=False)  # what measured values mean
    unmeasured: dict[str, str] = field(repr=False)  # the measures that were left out, and why
    problems: tuple[Problem, ...] = field(repr=False)
    relevance: Relevance | None = field(default=None, repr=False)
    report: Path | None = None

    def beside(self, relevance: Relevance | None) -> list[tuple[Look, Finding | None]]:
        """Each value with its finding, if it has one: the thesis's Table 12."""
        findings = {(f.attribute, f.value): f for f in relevance.results} if relevance else {}
        return [(look, findings.get((look.attribute, look.value))) for look in self.results]

    @property
    def foremost(self) -> Look | None:
        """The value that differs most, of those that are shown to."""
        shown = [look for look in self.results if look.verdict == "differs"]
        return min(shown, key=by_distance, default=None)

    def advice(self) -> list[str]:
        look = self.foremost
        if look is None or look.difference is None:
            return []
        found = look.difference
        return [
            f"Score your model on {look.attribute} = {look.value} separately: of the conditions "
            f"tested it looks the most different, by {found.distance:.1f} standard deviations "
            f"({found.low:.1f} to {found.high:.1f})."
        ]

    def to_dict(self) -> dict[str, Any]:
        settings = ("components", "sample_needed", "permutations", "backbone", "seed")
        return {
            "results": [look.to_dict() for look in self.results],
            "explained": self.explained,
            "settings": {name: getattr(self, name) for name in settings},
            "measured": self.measured,
            "unmeasured": self.unmeasured,
            "problems": [asdict(problem) for problem in self.problems],
            **({"relevance": self.relevance.to_dict()} if self.relevance else {}),
            **({"report": str(self.report)} if self.report else {}),
        }

    def tables(self) -> list[Table]:
        rows, notes = [], meanings(self.measured, self.unmeasured)
        for look, finding in self.beside(self.relevance):
            if not (found := look.difference):
                continue
            row = [look.attribute, look.value, f"{look.sample:,}", f"{found.t2:,.1f}"]
            row += [f"{found.p:.4f}", f"{found.distance:.2f}"]
            row += [f"{found.low:.2f} to {found.high:.2f}", f"{found.chance:.2f}", look.verdict]
            if finding:
                row += [points(finding.own.effect) if finding.own else "", finding.verdict]
            rows.append(row)
            if look.controls.free:
                notes.append(f"{look.attribute} = {look.value}: {look.controls}.")
        columns = ["attribute", "value", "each side", "T²", "p", "distance", "95% interval"]
        columns += ["chance", "looks", *(["effect", "in training"] if self.relevance else [])]
        tables = [
            Table("Which conditions look different?", columns, rows, "\n".join(self.key() + notes))
        ][: len(rows)]
        untested = [
            [look.attribute, look.value, f"{look.images:,}", look.note]
            for look in self.results
            if not look.difference
        ]
        if untested:
            more = len(untested) - _UNTESTED_SHOWN
            note = f"And {more:,} more; --json lists them all." if more > 0 else ""
            columns = ["attribute", "value", "images", "what it would take"]
            tables.append(Table("Too few images", columns, untested[:_UNTESTED_SHOWN], note))
        if self.report:
            tables.append(Table("Report", [], [], str(self.report)))
        return tables + problem_tables(self.problems)

    def key(self) -> list[str]:
        """How to read the figures."""
        lines = [
            "Distance: standard deviations between the mean look of the images with the value and "
            "without. Chance: what it stays under, 19 times in 20, when they are shuffled."
        ]
        tested = [look for look in self.results if look.difference]
        if any(look.sample < self.sample_needed for look in tested):
            lines.append(
                f"With under {self.sample_needed} images a side, p still holds, but the test sees "
                "only large differences and the interval is rough."
            )
        if any(look.verdict == "by construction" for look in tested):
            lines.append("Clusters come from the same embeddings, so their p is no evidence.")
        return lines


def by_distance(look: Look) -> tuple[float, float, int]:
    """The most different first, and then the untested by their number of images."""
    found = look.difference
    return (-found.distance, -found.t2, 0) if found else (1, 0, -look.images)
