"""Conditions that are one number for each image, cut into low, middle and high."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from boxsift import storage
from boxsift.analyses.auditing.lightness import lightness
from boxsift.analyses.measuring.subject import (
    FEWEST_WITH_VALUE,
    Measure,
    NotMeasurableError,
    Subject,
)
from boxsift.cores import in_chunks
from boxsift.experiments.album import Album
from boxsift.experiments.vectors import per_image
from boxsift.statistics.grouping import natural_cuts

Numbers = NDArray[np.float64]

_SMALLEST_SHARE = 0.2  # of the images, for each value
_IMAGES_FOR_THREE = 200
_SIDE, _SMEAR = 320, 7  # pixels: the longer side that is looked at, and the blur that is added
_FORMAT = 1  # raise it when the same pixels would give other numbers


@dataclass(frozen=True)
class Scale:
    """The names of the values are comparative, since the limits come from the dataset."""

    low: str
    high: str
    meaning: str  # with a place for the range
    digits: str
    least_gap: float  # between the medians of low and high, after `spacing`, to be worth a test
    spacing: Callable[[Numbers], Numbers] = np.asarray

    def cut(self, subject: Subject, numbers: Numbers) -> Measure:
        known = np.isfinite(numbers)
        count = subject.require_enough(known)
        spaced, is_fit = self.spacing(numbers), known & subject.deciding
        fewest = max(FEWEST_WITH_VALUE, round(_SMALLEST_SHARE * count))
        cuts = natural_cuts(spaced[is_fit], 3 if count >= _IMAGES_FOR_THREE else 2, fewest)
        codes = np.where(known, np.searchsorted(cuts, spaced, side="right"), -1)
        members = [is_fit & (codes == code) for code in range(len(cuts) + 1)]
        if np.median(spaced[members[-1]]) - np.median(spaced[members[0]]) < self.least_gap:
            raise NotMeasurableError("it hardly varies")
        starts = [format(numbers[each].min(), self.digits) for each in members[1:]]
        inner = [f"{low} to under {high}" for low, high in pairwise(starts)]
        ranges = [f"under {starts[0]}", *inner, f"{starts[-1]} or more"]
        names = [self.low, *["middle"] * len(inner), self.high]
        return Measure(codes, dict(zip(names, map(self.meaning.format, ranges), strict=True)))


def brightness(subject: Subject) -> Measure:
    scale = Scale("darker", "brighter", "lightness {}", ".0f", 8)
    return scale.cut(subject, subject.from_album(lightness(subject.album)))


def blur(subject: Subject) -> Measure:
    scale = Scale("sharper", "blurrier", "blur {}", ".2f", 0.05)
    return scale.cut(subject, subject.from_album(_blurs(subject.album)))


def crowding(subject: Subject) -> Measure:
    scale = Scale("sparser", "denser", "{} objects", ".0f", np.log(1.5), np.log1p)
    return scale.cut(subject, _of_objects(subject, pl.len()).fill_null(0).to_numpy().astype(float))


def object_size(subject: Subject) -> Measure:
    scale = Scale("smaller", "larger", "median object side {}", ".1%", np.log(1.3), np.log)
    area = (pl.col("x2") - pl.col("x1")) * (pl.col("y2") - pl.col("y1"))
    longer = subject.dataset.images.select(pl.max_horizontal("width", "height")).to_series()
    return scale.cut(subject, (_of_objects(subject, area.sqrt().median()) / longer).to_numpy())


def blur_of(pixels: NDArray[np.uint8]) -> float:
    """The share of the edges' strength that survives more blurring; NaN if there are no edges.

    It is the same for a dark copy as for a bright one. It is the larger of across and down, since
    motion blurs only one way.
    """
    grey = np.asarray(Image.fromarray(pixels).convert("L"), np.float32)
    shares = []
    for lines in (grey, grey.T):
        smeared = np.abs(lines[_SMEAR:] - lines[:-_SMEAR]) / _SMEAR  # the steps of a running mean
        steps = np.abs(np.diff(lines, axis=0))[_SMEAR // 2 :][: len(smeared)]
        if steps.any():
            shares.append(float(np.minimum(steps, smeared).sum() / steps.sum()))
    return max(shares, default=np.nan)


def _blurs(album: Album) -> NDArray[np.float32]:
    sizes = (album.sizes_wh * _SIDE / album.sizes_wh.max(axis=1, keepdims=True)).round().clip(1)

    def one(row: int) -> float:
        width, height = map(int, sizes[row])
        return blur_of(album.read(row, (width, height)))

    def compute(rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        return (np.array(chunk, np.float32) for chunk in in_chunks(one, rows))

    return per_image("Blur", storage.digest("blur", _FORMAT, _SIDE, _SMEAR), album.keys, compute)


def _of_objects(subject: Subject, summary: pl.Expr) -> pl.Series:
    """A summary of each image's objects; null if it has none."""
    objects = subject.dataset.boxes.filter(~pl.col("ignore"))
    if objects.is_empty():
        raise NotMeasurableError("there are no boxes")
    table = objects.group_by("image_id").agg(summary=summary)
    ids = subject.dataset.images.select("image_id")
    return ids.join(table, on="image_id", how="left", maintain_order="left")["summary"]
