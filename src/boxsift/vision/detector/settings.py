"""What decides the detector's training. This module needs no PyTorch."""

from typing import NamedTuple

import msgspec

CPU_BATCH, GPU_BATCH = 8, 32  # windows in a step


class LossWeights(NamedTuple):
    """The four terms of the affinity paper's equation 2. Each is a mean over the objects' cells."""

    objectness: float = 1.0
    classes: float = 1.0
    box: float = 2.0
    affinity: float = 0.3


PAPER_WEIGHTS = LossWeights(objectness=0.7, classes=0.3, box=0.05, affinity=0.3)


class Schedule(msgspec.Struct, frozen=True):
    """Training ends after `minutes` if they are given, and else after `epochs`."""

    epochs: float
    minutes: float | None = None
    fewest_steps: int = 1
    batch: int | None = None  # windows in a step; by default suited to the device
    rate: float = 0.001
    weights: LossWeights = LossWeights()
    mirror: bool = True
    seed: int = 0
