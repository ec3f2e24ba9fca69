"""Figures as a page prints them."""

from boxsift.analyses.domains import results
from boxsift.statistics.effects import Effect


def points(ap: float) -> str:
    """With a true minus sign, at which no line breaks."""
    return results.points(ap).replace("-", "−")


def plain(ap: float) -> str:
    """In points, without a sign."""
    return results.points(abs(ap))[1:]


def interval(effect: Effect) -> str:
    return results.interval(effect).replace("-", "−")


def with_interval(effect: Effect) -> str:
    return f"{points(effect.effect)} ({interval(effect)})"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.0%}" if 0.1 <= share < 0.99 else f"{share:.1%}"


def p_value(p: float) -> str:
    """One that is under 0.05 never reads as 0.050."""
    return "<0.001" if p < 0.001 else "<0.05" if 0.0495 <= p < 0.05 else f"{p:.3f}"


def thousands(number: int) -> str:
    return f"{number:,}"
