"""A conclusion of the screening, with the trials that would put it to the test again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.statistics.effects import LEVEL, Effect

Verdict = Literal["confirmed", "contradicted", "inconclusive"]
PAIRS = 5  # of trainings for each claim
LEARNED_NOTHING = 0.05  # AP50 that neither arm reaches


@dataclass(frozen=True, eq=False)
class Plan:
    """The effect is AP50 of the pairs' first trials minus that of their second, over `classes`.

    Both trials of a pair are scored on the same images. `shared` is as for `paired_effect`.
    """

    pairs: Sequence[tuple[Trial, Trial]]
    classes: Sequence[int]
    shared: float = 0


@dataclass(frozen=True, eq=False)
class Claim:
    """That an effect lies on one `side` of `bound`."""

    step: str  # the command that it comes from
    statement: str  # to follow "the finding that"
    advice: str  # the sentence of the result's advice that rests on it
    effect: Effect  # as screened
    lab: Lab = field(repr=False)
    plan: Callable[[], Plan] = field(repr=False)  # called only when confirming
    side: Literal["above", "below"] = "above"
    bound: float = 0
    screened: int = 1  # the effects that it was chosen from, on the same images

    def corrected(self, p: float) -> float:
        """Over all that were screened, so that having been chosen gives it no head start."""
        return min(1.0, p * self.screened)

    def verdict(self, effect: Effect | None) -> Verdict:
        if effect is None or learned_nothing(effect):
            return "inconclusive"
        is_chance = self.bound == 0 and self.corrected(effect.p) >= 1 - LEVEL
        if is_chance or effect.low <= self.bound <= effect.high:
            return "inconclusive"
        is_above = effect.low > self.bound
        return "confirmed" if is_above == (self.side == "above") else "contradicted"


def learned_nothing(effect: Effect) -> bool:
    return max(effect.ap50_with, effect.ap50_without) < LEARNED_NOTHING
