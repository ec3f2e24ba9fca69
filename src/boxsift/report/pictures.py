"""Small JPEGs of a dataset's images, for the report and the review page."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from boxsift.cores import on_all_cores
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError

Region = tuple[int, int, int, int]  # pixel xyxy
Size = tuple[int | None, int | None]  # width and height
Item = TypeVar("Item")
Made = TypeVar("Made")

_MOST_PIXELS = 64_000_000  # a larger image takes seconds to decode
# Only a very busy picture needs a lower quality than the first. This is what bounds a page's size.
_QUALITIES, _BYTES_PER_PIXEL, _HEADER_BYTES = (70, 50, 30, 15, 5), 0.25, 1500
_THREADS = 4


@dataclass(frozen=True)
class Picture:
    image: str
    jpeg: str  # in base64
    region: Region  # of the image, in its own pixels


def picture(
    root: Path, image: str, size_wh: Size, side: int, region: Region | None = None
) -> Picture | None:
    """For a page to hold. None if the image cannot be read, or would take too long."""
    width, height = size_wh[0] or 0, size_wh[1] or 0
    if width * height > _MOST_PIXELS:
        return None
    try:
        view = _reduced(root / image, size_wh, side, region)
    except BoxsiftError:
        return None
    for quality in _QUALITIES:
        encoded = _encoded(view, quality)
        if len(encoded) <= _HEADER_BYTES + _BYTES_PER_PIXEL * view.width * view.height:
            break
    return Picture(image, base64.b64encode(encoded).decode(), region or (0, 0, width, height))


def jpeg(
    path: Path, size_wh: Size, side: int, region: Region | None = None, *, quality: int
) -> bytes:
    """The upright image, or a region of it, with no side longer than `side`."""
    return _encoded(_reduced(path, size_wh, side, region), quality)


def in_threads(make: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    return list(on_all_cores(make, list(items), _THREADS))


def in_turn(kinds: Iterable[Iterable[Item]]) -> list[Item]:
    """The first of each kind, then the second of each, and so on."""
    return [item for turn in zip_longest(*kinds) for item in turn if item is not None]


def is_repeat(groups: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Whether an earlier image is from the same group, and so probably looks much the same."""
    return ~pl.Series(groups).is_first_distinct().to_numpy()


def _reduced(path: Path, size_wh: Size, side: int, region: Region | None) -> Image.Image:
    width, height = size_wh
    if not (width and height):
        raise BoxsiftError(f"{path}: cannot read the image.")
    x1, y1, x2, y2 = region or (0, 0, width, height)
    if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height):
        raise BoxsiftError(f"{region} is not a region of the image.")
    scale = min(side / max(x2 - x1, y2 - y1), 1)
    image = Image.fromarray(
        read_pixels(path, (max(round(width * scale), 1), max(round(height * scale), 1)))
    )
    if not region:
        return image
    left, top = int(x1 * scale), int(y1 * scale)
    return image.crop(
        (left, top, max(round(x2 * scale), left + 1), max(round(y2 * scale), top + 1))
    )


def _encoded(image: Image.Image, quality: int) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
