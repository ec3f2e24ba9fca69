"""The dataset that conditions are measured on, and what a measure gives back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.dataset.model import Dataset
from boxsift.experiments.album import Album

FEWEST_WITH_VALUE = 40  # a little more than `relevance` needs, since a fold is held out


class NotMeasurableError(Exception):
    """Its text says why, and can follow "because"."""


@dataclass(frozen=True)
class Measure:
    codes: NDArray[np.int64]  # for each image, its place in `values`, or -1
    values: dict[str, str]  # each value's name, and what it means


@dataclass(frozen=True)
class Subject:
    """Arrays have an entry for each image of `dataset`. Pixels are read only on demand."""

    dataset: Dataset
    backbone: str | None
    device: str | None
    seed: int
    ray: str | None = None

    @cached_property
    def deciding(self) -> NDArray[np.bool_]:
        """The images that set the limits between values: not those of a test split."""
        untested = self.dataset.outside_test
        return untested if untested.any() else ~untested

    @cached_property
    def album(self) -> Album:
        return Album(self.dataset)

    def from_album(self, values: NDArray[np.number]) -> NDArray[np.float64]:
        """The album's rows as the dataset's, with NaN for the images that cannot be read."""
        read = self.album.dataset.images["image_id"].implode()
        whole = np.full((len(self.dataset), *values.shape[1:]), np.nan)
        whole[self.dataset.images["image_id"].is_in(read).to_numpy()] = values
        return whole

    def column(self, name: str) -> pl.Series:
        """One of the optional columns of the images."""
        column = self.dataset.images.get_column(name, default=None)
        if column is None or column.null_count() == len(column):
            raise NotMeasurableError(f"no image has a {name}")
        return column

    def require_enough(self, known: NDArray[np.bool_]) -> int:
        """How many of the deciding images have the measurement, if enough do for two values."""
        if (count := int((known & self.deciding).sum())) < 2 * FEWEST_WITH_VALUE:
            raise NotMeasurableError(
                f"two values need {2 * FEWEST_WITH_VALUE} images, and there are {count} to measure"
            )
        return count
