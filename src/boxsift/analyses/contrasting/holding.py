"""Draws a value's two samples so that they differ in the other attributes as little as they can."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.sampling.matched import Matched, matched_samples

MOST_IMAGES = 500  # on each side; more would hardly narrow the interval


@dataclass(frozen=True)
class Controls:
    """What was done about each of the dataset's other attributes."""

    held: dict[str, str | None] = field(default_factory=dict)  # at one value; None is "no value"
    matched: list[str] = field(default_factory=list)  # both sides have the same mix
    free: list[str] = field(default_factory=list)  # so it may be part of the difference

    def __str__(self) -> str:
        held = ", ".join(f"{name} = {value or '(no value)'}" for name, value in self.held.items())
        kinds = {"held at": held, "matched on": ", ".join(self.matched)}
        kinds["not held:"] = ", ".join(self.free)
        return "; ".join(f"{words} {names}" for words, names in kinds.items() if names)


def controlled_samples(
    has_value: pl.Series, others: dict[str, pl.Series], groups: NDArray[np.int64], needed: int,
    random: np.random.Generator,
) -> tuple[Matched, Controls]:  # fmt: skip
    """Hold `others` at their commonest values among the value's images, as the thesis does.

    If that leaves under `needed` a side, they are matched instead. One that would still leave too
    few, and under a quarter of what there is, is left free.
    """
    own = has_value.fill_null(False).to_numpy()
    known = np.flatnonzero(has_value.is_not_null().to_numpy())
    codes = {
        name: (column.to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()
        for name, column in others.items()
    }
    strata = np.zeros(len(own), np.int64)

    def draw(rows: NDArray[np.int64], strata: NDArray[np.int64]) -> Matched:
        return matched_samples(rows, own, groups, strata, max(MOST_IMAGES, needed), random)

    is_held, held = np.ones(len(own), bool), {}
    for name, code in codes.items():
        has_commonest = code == np.bincount(code[own], minlength=1).argmax()
        is_held &= has_commonest
        held[name] = others[name][int(has_commonest.argmax())]
    if (sample := draw(known[is_held[known]], strata)).size >= needed:
        return sample, Controls(held)

    sample, controls = draw(known, strata), Controls()
    enough = max(FEWEST_GROUPS, min(needed, sample.size / 4))
    for name, code in codes.items():
        finer = np.unique(strata * (code.max() + 1) + code, return_inverse=True)[1]
        if (matched := draw(known, finer)).size >= enough:
            sample, strata = matched, finer
            controls.matched.append(name)
        else:
            controls.free.append(name)
    return sample, controls
