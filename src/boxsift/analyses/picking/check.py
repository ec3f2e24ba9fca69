"""Trains on the picks and on random sets, and scores both on images that played no part."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from boxsift.analyses.confirming.claims import Claim, learned_nothing
from boxsift.analyses.subsets.scoring import (
    MOST_SCORED,
    difference,
    first_of,
    planned,
    room_for,
    scored_classes,
    trial,
)
from boxsift.analyses.subsets.sides import Rows
from boxsift.experiments.lab import Lab
from boxsift.statistics.effects import LEVEL, Effect

Verdict = Literal["beats random", "worse than random", "inconclusive", "not checked"]
REPEATS, MOST_TRAINED = 5, 1500


@dataclass(frozen=True)
class Check:
    """`effect` is AP50 from the picks minus AP50 from random sets that cost as much."""

    effect: Effect
    repeats: int
    training_images: int  # of the picks in each trial: a sample of them, if they are many
    scored_images: int
    scored_on: str
    classes: list[str]
    trainer: str

    @property
    def learned_nothing(self) -> bool:
        return learned_nothing(self.effect)

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.effect, self.effect.p)

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self)
        effect = values.pop("effect")
        scores = {"ap50": effect.pop("ap50_with"), "ap50_random": effect.pop("ap50_without")}
        return scores | effect | values


def verdict_of(effect: Effect, p: float) -> Verdict:
    if learned_nothing(effect) or p >= 1 - LEVEL:
        return "inconclusive"
    return "beats random" if effect.effect > 0 else "worse than random"


def random_within(pool: Rows, costs: Rows, budget: int, random: np.random.Generator) -> Rows:
    """Images in a random order, each taken if it still fits, until the budget is spent."""
    taken, order = [], random.permutation(pool)
    for row, cost in zip(order.tolist(), costs[order].tolist(), strict=True):
        if budget > 0 and cost <= budget:
            taken.append(row)
            budget -= cost
    return np.array(taken, np.int64)


def against_random(
    lab: Lab, picks: Rows, pool: Rows, costs: Rows, validation: Rows, scored_on: str, seed: int
) -> tuple[Check, Claim] | None:
    """None if `validation` holds too little for an interval. The claim still lacks its advice."""
    most, most_scored, room = MOST_TRAINED, MOST_SCORED, room_for(lab, pool)
    if len(pool) + len(validation) > room:  # the feature maps must fit beside the picker's
        most, most_scored = min(most, room // 8), min(most_scored, room // 4)
    validation, size = first_of(lab.album, validation, most_scored), min(len(picks), most)
    if not (classes := scored_classes(lab, pool, size, validation)):
        return None
    picks, pool = (first_of(lab.album, rows, 3 * most) for rows in (picks, pool))
    random, trials = np.random.default_rng([seed, 2]), []
    for repeat in range(REPEATS):
        own = random.permutation(picks)[:size]
        rival = random_within(pool, costs, int(costs[own].sum()), random)
        trials += [trial(lab, rows, validation, seed, repeat) for rows in (own, rival)]
    found = list(lab.run(trials))
    effect = difference(lab, classes, [validation] * REPEATS, found[::2], found[1::2])
    names = [lab.dataset.classes[label] for label in classes]
    if effect is None:
        return None
    check = Check(effect, REPEATS, size, len(validation), scored_on, names, lab.trainer)
    statement, plan = "the picks beat random sets", planned(trials[::2], trials[1::2], classes)
    claim = Claim("pick", statement, "", effect, lab, plan)
    if effect.effect < 0:
        claim = replace(claim, statement="the picks do worse than random sets", side="below")
    return check, claim
