"""A trial, and the store that keeps finished ones."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.boxes import Detections
from boxsift.files import atomic_file


@dataclass(frozen=True, eq=False)
class Trial:
    """Train on some images and detect in others. Both are ascending rows of one dataset."""

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    seed: int

    def __post_init__(self) -> None:
        if np.intersect1d(self.train, self.validation).size:
            raise ValueError("a trial cannot be scored on images that it trains on")


def stored_detections(key: str) -> Detections | None:
    """None if the trial has not finished, or its file is damaged."""
    path = storage.entry("trials", key)
    try:
        arrays = load(path.read_bytes())
    except (OSError, SafetensorError):
        return None
    storage.mark_used(path)
    return Detections(**arrays)


def store_detections(key: str, detections: Detections) -> None:
    arrays = {column.name: getattr(detections, column.name) for column in fields(detections)}
    with atomic_file(storage.entry("trials", key)) as scratch:
        scratch.write_bytes(save(arrays))
