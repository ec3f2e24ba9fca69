"""Augmented training batches: windows of the images, rescaled, mirrored and recoloured.

Most windows are placed around an object. Where objects are small, that puts several times as many
of them into a step as whole images would.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxsift.boxes import Truth

_SMALLEST_WINDOW = 192
_WINDOW_PER_OBJECT = 2.5  # a window's side, as a multiple of that of a large object
_AROUND_OBJECTS = 0.85
_RARITY = 0.5  # a class is drawn as often as its count to the power of one less this
_ZOOM, _GAIN, _TINT = 0.3, 0.25, 0.04  # the reach of each, as a natural log
_LEAST_VISIBLE = 0.35  # of an object's area; a smaller piece is neither object nor background
_PADDING = (124, 116, 104)


@dataclass(frozen=True, eq=False)
class Examples:
    """Images by row, with their boxes in input pixels."""

    read: Callable[[int], NDArray[np.uint8]]
    sizes_wh: NDArray[np.int64]
    truth: Truth
    rows: NDArray[np.integer]  # those to train on
    classes: int
    sources: NDArray[np.int64] | None = None  # a number from 0 for every row


class Batch(NamedTuple):
    pixels: NDArray[np.uint8]  # windows x height x width x 3
    boxes: Truth  # `image` is the window
    rows: NDArray[np.integer]  # the image that each window is from

    def cut(self, windows: int) -> list["Batch"]:
        """In parts of at most so many windows."""
        parts = []
        for start in range(0, len(self.rows), windows):
            part, image = slice(start, start + windows), self.boxes.image - np.int32(start)
            boxes = replace(self.boxes, image=image).take((image >= 0) & (image < windows))
            parts.append(Batch(self.pixels[part], boxes, self.rows[part]))
        return parts


class Crops:
    def __init__(self, examples: Examples, mirror: bool, seed: int) -> None:
        self._examples, self._mirror, self._seed = examples, mirror, seed
        self._truth = truth = examples.truth.take(np.isin(examples.truth.image, examples.rows))
        self.objects = objects = truth.take(~truth.ignore)
        self._chances = np.cumsum(np.bincount(objects.label)[objects.label] ** -_RARITY)
        large = np.quantile(objects.xyxy[:, 2:] - objects.xyxy[:, :2], 0.9, axis=0)
        whole = np.quantile(examples.sizes_wh[examples.rows], 0.9, axis=0)
        window = np.minimum(np.maximum(_WINDOW_PER_OBJECT * large, _SMALLEST_WINDOW), whole)
        self.window_wh = (np.ceil(window / 32) * 32).clip(64).astype(int)
        # How many windows have as many pixels as all the images.
        self.per_epoch = examples.sizes_wh[examples.rows].prod(axis=1).sum() / self.window_wh.prod()

    def objects_by_source(self) -> list[float]:
        """In proportion to how often windows show them, and nothing without sources.

        A window drawn for one object also shows its neighbours, so crowded sources count for more.
        """
        examples, objects = self._examples, self.objects
        if examples.sources is None:
            return []
        image, sources = objects.image, examples.sources
        covered = np.minimum(1, self.window_wh / examples.sizes_wh[image]).prod(axis=1)
        shown = np.diff(self._chances, prepend=0) * (1 + (np.bincount(image)[image] - 1) * covered)
        known = sources[image] >= 0
        return np.bincount(sources[image][known], shown[known], sources.max() + 1).tolist()

    def batch(self, step: int, size: int) -> Batch:
        """It depends on the seed and `step` alone, so a resumed run sees the same ones."""
        random = np.random.default_rng([self._seed, step])
        rows, pixels, boxes = zip(*(self._window(random) for _ in range(size)), strict=True)
        label, xyxy, ignore = (np.concatenate(column) for column in zip(*boxes, strict=True))
        window = np.repeat(np.arange(size, dtype=np.int32), [len(each[0]) for each in boxes])
        truth = Truth(window, label, xyxy.astype(np.float32), ignore, _areas(xyxy))
        return Batch(np.stack(pixels), truth, np.array(rows))

    def _window(self, random: np.random.Generator) -> Any:
        examples, window = self._examples, self.window_wh
        zoom = np.exp(random.uniform(-_ZOOM, _ZOOM))
        if random.random() < _AROUND_OBJECTS:
            chosen = np.searchsorted(self._chances, random.random() * self._chances[-1])
            row, box = self.objects.image[chosen], self.objects.xyxy[chosen] * zoom
            corner = box[:2] - random.random(2) * (window - (box[2:] - box[:2]))
        else:
            row = random.choice(examples.rows)
            corner = random.random(2) * examples.sizes_wh[row] * zoom - window / 2
        # In the pixels of the zoomed image, which may be smaller than the window.
        whole = np.floor(examples.sizes_wh[row] * zoom).clip(1)
        extent, zoom = np.minimum(window, whole), whole / examples.sizes_wh[row]
        corner = corner.clip(0, whole - extent)
        region = np.minimum(np.array([corner, corner + extent]) / zoom, examples.sizes_wh[row])
        part = Image.fromarray(examples.read(int(row))).resize(
            tuple(extent.astype(int).tolist()), Image.Resampling.BILINEAR, tuple(region.ravel())
        )
        gains = np.exp(random.uniform(-_GAIN, _GAIN) + random.uniform(-_TINT, _TINT, (3, 1)))
        part = part.point((gains * np.arange(256)).clip(max=255).astype(int).ravel().tolist())

        own = self._truth.take(np.arange(*np.searchsorted(self._truth.image, [row, row + 1])))
        placed = own.xyxy * np.tile(zoom, 2) - np.tile(corner, 2)
        xyxy = placed.clip(0, np.tile(extent, 2))
        if self._mirror and random.random() < 0.5:
            part = part.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            xyxy[:, [0, 2]] = extent[0] - xyxy[:, [2, 0]]
        canvas = Image.new("RGB", tuple(window.tolist()), _PADDING)
        canvas.paste(part)
        seen = _areas(xyxy) > 0
        ignore = own.ignore | (_areas(xyxy) < _LEAST_VISIBLE * _areas(placed))
        return row, np.asarray(canvas), (own.label[seen], xyxy[seen], ignore[seen])


def _areas(xyxy: NDArray[Any]) -> NDArray[Any]:
    return np.prod(xyxy[:, 2:] - xyxy[:, :2], axis=1)
