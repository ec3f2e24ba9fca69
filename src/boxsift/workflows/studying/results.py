"""What `study` returns."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.confirming.results import Confirmations
from boxsift.analyses.confirming.retraining import confirm_claims
from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.curve import Curve
from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.picking.results import Pick
from boxsift.analyses.result import Result, Table
from boxsift.analyses.sources.results import Affinity
from boxsift.analyses.splitting.results import Split
from boxsift.analyses.stats import Stats, problem_tables
from boxsift.analyses.suggesting import command_line
from boxsift.experiments.trainers import TrainerChoice
from boxsift.workflows.contrast import Contrast

STEPS = ("audit", "split", "contrast", "relevance", "affinity", "curve", "pick")


@dataclass(frozen=True, repr=False)
class Study(Result):
    """A step that did not run is None, and `skipped` says why."""

    report: Path
    stats: Stats
    skipped: dict[str, str] = field(default_factory=dict)
    audit: Audit | None = None
    split: Split | None = None
    contrast: Contrast | None = None
    relevance: Relevance | None = None
    affinity: Affinity | None = None
    curve: Curve | None = None
    pick: Pick | None = None
    confirmations: Confirmations | None = None

    def __repr__(self) -> str:
        return f"Study(report={self.report!r}, ran={list(self._ran())})"

    def confirmed_by(self, trainer: TrainerChoice) -> Self:
        """This study, with the findings of all its steps tested again by `trainer`."""
        if trainer is None:
            return self
        screened = {n: step for n, step in self._ran().items() if isinstance(step, Screened)}
        claims = [claim for step in screened.values() for claim in step.claims]
        found = confirm_claims(claims, trainer)
        steps: Any = {name: step.judged_by(found) for name, step in screened.items()}
        return replace(self, confirmations=found, **steps)

    def advice(self) -> list[tuple[str, str]]:
        """What to do, in the order to do it, each with the step that shows why."""
        return [(name, text) for name, result in self._ran().items() for text in result.advice()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": str(self.report),
            "advice": [{"step": name, "text": text} for name, text in self.advice()],
            "skipped": self.skipped,
            "confirmations": self.confirmations and self.confirmations.to_dict(),
            "stats": self.stats.to_dict(),
        } | {name: result.to_dict() for name, result in self._ran().items()}

    def tables(self) -> list[Table]:
        steps = [f"{number}. {text}" for number, (_, text) in enumerate(self.advice(), 1)]
        written = [str(self.report)]
        if self.pick and self.pick.out:
            written.append(f"The picked set: {self.pick.out}")
        if self.audit and self.audit.findings:
            written.append(f"To settle the findings: {command_line('review', self.report.parent)}")
        skipped = "\n".join(f"{name}: {why}" for name, why in self.skipped.items())
        relevance = self.relevance and replace(self.relevance, confirmations=None)
        return [
            *(relevance.tables() if relevance else problem_tables(self.stats.problems)),
            *(self.curve.tables()[:1] if self.curve else []),
            *(self.confirmations.tables() if self.confirmations else []),
            *([Table("Not done", [], [], skipped)] if skipped else []),
            Table("What to do", [], [], "\n".join(steps) or "No step found anything to change."),
            Table("Report", [], [], "\n".join(written)),
        ]

    def _ran(self) -> dict[str, Any]:
        return {name: result for name in STEPS if (result := getattr(self, name)) is not None}
