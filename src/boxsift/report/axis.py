"""The scale of a plot. Places are percentages, so a plot fits any width."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]

    @classmethod
    def over(
        cls, low: float, high: float, *, steps: int = 6, room: float = 0.05, finest: float = 0
    ) -> Self:
        """With round ticks, at most `steps` steps of at least `finest`, and `room` at each end."""
        least = max((high - low) / steps, finest)
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least * (1 - 1e-9))
        first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
        ticks = [round(number * step, 12) for number in range(first, last + 1)]
        return cls(low - room * (high - low), high + room * (high - low), ticks)

    def share(self, value: float) -> float:
        """How far along the value lies, held within the plot."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)

    def at(self, value: float) -> str:
        return f"{self.share(value):.2%}"
