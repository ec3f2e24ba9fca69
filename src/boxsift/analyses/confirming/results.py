"""What a slow trainer made of the screening's conclusions."""

from dataclasses import asdict, dataclass
from typing import Any

from boxsift.analyses.confirming.claims import Verdict, learned_nothing
from boxsift.analyses.result import Result, Table
from boxsift.statistics.effects import Effect
from boxsift.wording import interval, points


@dataclass(frozen=True)
class Confirmation:
    step: str
    statement: str
    advice: str  # the screening's sentence that rests on it
    screening: Effect
    effect: Effect | None  # the slow trainer's; None if there was too little to score
    bound: float  # the statement is about which side of this the effect lies on
    corrected_p: float | None
    verdict: Verdict
    pairs: int

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        del values["advice"]
        return values | (values.pop("effect") or dict.fromkeys(Effect.__dataclass_fields__))


@dataclass(frozen=True)
class Confirmations(Result):
    results: list[Confirmation]
    trainer: str
    screened_with: str

    def amended(self, advice: str) -> str:
        """A sentence of advice, in the light of what the slow trainer found."""
        found = next((each for each in self.results if each.advice == advice), None)
        if found is None:
            return advice
        if found.effect is None or learned_nothing(found.effect):
            return f"{advice} The {self.trainer} learned too little to check this."
        gave = f"{points(found.effect.effect)} points ({interval(found.effect)})"
        if found.verdict == "contradicted":
            return (
                f"Do not rely on the {self.screened_with}'s finding that {found.statement}: the "
                f"{self.trainer} contradicts it, with {gave}."
            )
        outcome = "confirms this" if found.verdict == "confirmed" else "leaves this open"
        return f"{advice} The {self.trainer} {outcome}, with {gave}."

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"results": [each.to_dict() for each in self.results]}

    def tables(self) -> list[Table]:
        def cell(effect: Effect | None) -> str:
            return f"{points(effect.effect)} ({interval(effect)})" if effect else ""

        rows = [[c.statement, cell(c.screening), cell(c.effect), c.verdict] for c in self.results]
        columns = ["finding", self.screened_with, self.trainer, "verdict"]
        note = "Points of AP50, with 95% intervals."
        if not rows:
            note = "No advice rests on an effect, so there was nothing to confirm."
        return [Table(f"Does the {self.trainer} agree?", columns, rows, note)]
