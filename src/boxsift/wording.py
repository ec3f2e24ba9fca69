"""Counts, lists, times and differences in AP, as people read them."""

from collections.abc import Sequence
from typing import Protocol


class _Interval(Protocol):
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def counted(number: int, noun: str) -> str:
    """`1 box`, `2 boxes`."""
    ending = "" if number == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a`, `a and b`, `a, b and c`, or `a, b and 7 more`, which names `most` of them."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def points(ap: float) -> str:
    return f"{100 * ap:+z.1f}"


def interval(effect: _Interval) -> str:
    return f"{points(effect.low)} to {points(effect.high)}"


def duration(seconds: float) -> str:
    """An estimate, so it is rounded."""
    minutes, hours = seconds / 60, seconds / 3600
    if minutes < 1.5:
        return "a minute or so"
    if hours > 72:
        return f"about {hours / 24:,.0f} days"
    return f"about {hours:.0f} hours" if hours > 2 else f"about {minutes:.0f} minutes"
