"""A trial, and the store that keeps finished ones."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.boxes import Attributed, Detections, Truth


@dataclass(frozen=True, eq=False)
class Trial:
    """Train on some images and detect in others. Both are ascending rows of one dataset.

    With `sources`, a number from 0 for every row of the dataset, a trainer that has an affinity
    head trains it too, and its detections are `Attributed`.
    """

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    seed: int
    effort: float = 1.0  # how long to train, as a multiple of the trainer's usual length
    sources: NDArray[np.int64] | None = None

    def __post_init__(self) -> None:
        if np.intersect1d(self.train, self.validation).size:
            raise ValueError("a trial cannot be scored on images that it trains on")

    def is_futile(self, truth: Truth) -> bool:
        """It has no object to learn from, or no image to detect in."""
        return not len(self.validation) or bool(
            truth.ignore[np.isin(truth.image, self.train)].all()
        )

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.concatenate([self.train, self.validation])


def stored_detections(key: str) -> Detections | None:
    """None if the trial has not finished, or its file is damaged."""
    try:
        arrays = load(storage.read(storage.entry("trials", key)))
    except SafetensorError:
        return None
    return (Attributed if "affinity" in arrays else Detections)(**arrays)


def store_detections(key: str, detections: Detections) -> None:
    arrays = {column.name: getattr(detections, column.name) for column in fields(detections)}
    storage.write(storage.entry("trials", key), save(arrays))
