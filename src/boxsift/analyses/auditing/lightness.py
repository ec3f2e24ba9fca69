"""How light each image is, and where a dataset's days end and its nights begin."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.cores import in_chunks
from boxsift.experiments.album import Album
from boxsift.experiments.vectors import per_image
from boxsift.statistics.contradiction import separation

_FORMAT = 1  # raise it when the same pixels would give other figures
_SIDE = 40
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])

_FEWEST_IMAGES = 3  # of days, and of nights
_SEPARATED = 0.9  # the share of pairs of a day and a night in which the day is lighter
_TAIL = 0.002  # of the days, and of the nights, may lie past their cut-off


class CutOffs(NamedTuple):
    """A night is at most `dark`, and a day at least `light`. Between them it may be either."""

    dark: float
    light: float


def mean_lightness(pixels: NDArray[np.uint8]) -> float:
    """CIELAB's L*, from 0 to 100, averaged over sRGB pixels (domain thesis, equation 23)."""
    luminance = _LINEAR[pixels] @ _LUMINANCE
    cubic = 116 * np.cbrt(luminance) - 16
    return float(np.where(luminance > (6 / 29) ** 3, cubic, (29 / 3) ** 3 * luminance).mean())


def lightness(album: Album) -> NDArray[np.float32]:
    def measure(row: int) -> np.float32:
        return np.float32(mean_lightness(album.read(row, (_SIDE, _SIDE))))

    def compute(rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        return map(np.array, in_chunks(measure, rows))

    return per_image("Lightness", storage.digest("lightness", _FORMAT, _SIDE), album.keys, compute)


def is_lighter(days: NDArray[np.floating], nights: NDArray[np.floating]) -> bool | None:
    """Whether days are plainly lighter than nights. None if there are too few to tell."""
    if min(len(days), len(nights)) < _FEWEST_IMAGES:
        return None
    return separation(nights, days) >= _SEPARATED


def cut_offs(days: NDArray[np.floating], nights: NDArray[np.floating]) -> CutOffs:
    """From images whose labels are not in doubt. A gap between the two is shared out."""
    dark, light = float(np.quantile(nights, 1 - _TAIL)), float(np.quantile(days, _TAIL))
    middle = (dark + light) / 2
    return CutOffs(max(dark, middle), min(light, middle))
