"""The upright box round a polygon or a turned rectangle."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from boxsift.formats.json_files import to_number

Corners = tuple[float, float, float, float]
NO_BOX: Corners = (math.nan,) * 4  # which the builder drops and reports
_PAIRS_AT_ONCE = 250_000


def as_floats(*values: Any) -> list[float]:
    """NaN for whatever is not a number."""
    return [math.nan if (number := to_number(value)) is None else number for value in values]


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The IoU of each row of corners in `first` with each in `second`."""
    a, b = first[:, None], second[None, :]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    union = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def overlaps_by_row(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of `overlaps`, worked out a few at a time, so that memory stays bounded."""
    step = _PAIRS_AT_ONCE // max(len(second), 1) + 1
    for start in range(0, len(first), step):
        yield from overlaps(first[start : start + step], second)


def best_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The greatest IoU of each row of `first` with any of `second`, or 0."""
    return np.array([row.max(initial=0) for row in overlaps_by_row(first, second)])


def around(points: Any) -> Corners:
    try:
        xs, ys = as_floats(*(x for x, *_ in points)), as_floats(*(y for _, y, *_ in points))
        return (min(xs), min(ys), max(xs), max(ys)) if math.isfinite(sum(xs + ys)) else NO_BOX
    except (TypeError, ValueError):
        return NO_BOX


def turned(box: Sequence[float], degrees: float, pivot: tuple[float, float]) -> Corners:
    """Round a box that is turned clockwise, as it looks on screen."""
    x1, y1, x2, y2 = box
    if not degrees or not math.isfinite(degrees):
        return x1, y1, x2, y2
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x in (x1, x2) for y in (y1, y2)]
    return around(
        [(pivot[0] + x * cos - y * sin, pivot[1] + x * sin + y * cos) for x, y in offsets]
    )
