"""Pairs of pictures that have something in common. Reading them back needs no compiled code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boxsift.vision.copies.poses import Poses

SAME_VIEW = 0.62  # unrelated pictures stay below this `view`
COPY_CORRELATION = 0.75  # copies stay above it


@dataclass(frozen=True, eq=False)
class Links:
    pairs: NDArray[np.int64]  # n x 2
    view: NDArray[np.float32]  # from 0 to 1: how surely the two show one scene
    correlation: NDArray[np.float32]  # of their detail, which is near 1 for a copy
    poses: Poses  # from the first picture to the second

    @classmethod
    def none(cls) -> Self:
        nothing = np.zeros(0, np.float32)
        return cls(np.zeros((0, 2), np.int64), nothing, nothing, np.zeros((0, 3, 3)))

    @classmethod
    def joined(cls, parts: Sequence["Links"]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __or__(self, other: "Links") -> Self:
        return self.joined([self, other])

    def take(self, which: NDArray) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))
