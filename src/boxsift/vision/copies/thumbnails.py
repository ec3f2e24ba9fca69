"""Small grey squares of a picture, without the bars that pad it to another shape."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Reader = Callable[[tuple[int, int]], NDArray[np.uint8]]  # from a width and height to RGB pixels
SIDE = 64
BAR_UNITS = 512  # a bar's thickness is counted in this many parts of the picture
_FLAT = 6  # grey levels that compression may add to a bar


def thumbnail(read: Reader) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The square, and the thickness of the bars at its sides and at its top and bottom."""
    pixels, bars = square(read, SIDE, np.zeros(2, np.uint8)), np.zeros(2, np.uint8)
    if _bar(pixels.T) or _bar(pixels):
        large = square(read, BAR_UNITS, bars)
        bars = np.array([_bar(large.T), _bar(large)], np.uint8)
        pixels = _inside(Image.fromarray(large), bars, SIDE)
    return pixels, bars


def square(read: Reader, side: int, bars: NDArray[np.uint8]) -> NDArray[np.uint8]:
    width, height = np.rint(side / shown(bars)).astype(int).tolist()
    return _inside(Image.fromarray(read((width, height))).convert("L"), bars, side)


def shown(bars: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The share of the width and of the height that lies between the bars."""
    return 1 - bars / (BAR_UNITS / 2)


def _inside(image: Image.Image, bars: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    x, y = bars / BAR_UNITS * image.size
    region = (x, y, image.width - x, image.height - y)
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, region))


def _bar(pixels: NDArray[np.uint8]) -> int:
    """How many lines at both the top and the bottom are one flat tone, up to a straight edge."""
    tone = int(pixels[0, 0])
    if abs(int(pixels[-1, -1]) - tone) > _FLAT:
        return 0
    is_off = np.abs(pixels.astype(np.int16) - tone) > _FLAT
    is_picture = is_off.mean(1) > 0.1
    top, bottom = int(is_picture.argmax()), int(is_picture[::-1].argmax())
    slack, thickness = len(pixels) // SIDE, max(top, bottom)
    if abs(top - bottom) > slack or not slack < thickness < 0.4 * len(pixels):
        return 0
    # An object on a plain ground, or a rotated picture, does not fill the lines next to the bars.
    is_straight = is_off[[thickness + slack, -1 - thickness - slack]].any(0).mean() > 0.8
    return thickness if is_straight else 0
