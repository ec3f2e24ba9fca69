"""Figures as a page prints them."""

from boxsift import wording
from boxsift.statistics.effects import Effect


def points(ap: float) -> str:
    """With a true minus sign, at which no line breaks."""
    return wording.points(ap).replace("-", "−")


def plain(ap: float) -> str:
    """In points, without a sign."""
    return wording.points(abs(ap))[1:]


def interval(effect: Effect) -> str:
    return wording.interval(effect).replace("-", "−")


def with_interval(effect: Effect) -> str:
    return f"{points(effect.effect)} ({interval(effect)})"


def percent(share: float) -> str:
    """Rounding never makes some into none, nor most into all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.1 <= share < 0.99 else f"{share:.1%}"


def p_value(p: float) -> str:
    """One that is under 0.05 never reads as 0.050."""
    return "<0.001" if p < 0.001 else "<0.05" if 0.0495 <= p < 0.05 else f"{p:.3f}"


def thousands(number: float) -> str:
    return f"{number:,.0f}"


def figure(number: float) -> str:
    """With as many digits as it needs."""
    return f"{number:z,.10g}".replace("-", "−")


def signed(ap: float) -> str:
    """The same in points, for the ticks of a plot of effects."""
    return "+" * (ap > 0) + figure(100 * ap)
