"""Boxes of many images as plain arrays, the form that trainers and scorers exchange."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Boxes:
    """One entry per box in every array, sorted by image."""

    image: NDArray[np.int32]  # the row of the image
    label: NDArray[np.int32]  # the index of the class
    xyxy: NDArray[np.floating]  # n x 4, in pixels

    def __post_init__(self) -> None:
        # Compiled code reads these arrays without checking bounds.
        count = len(self.image)
        lengths = {len(getattr(self, column.name)) for column in fields(self)}
        if lengths != {count} or self.xyxy.shape != (count, 4):
            raise ValueError("every array needs one entry per box, and xyxy four columns")
        if (self.image[1:] < self.image[:-1]).any():
            raise ValueError("boxes must be sorted by image")

    def __len__(self) -> int:
        return len(self.image)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One or more parts as one, sorted by image."""
        columns = [np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)]
        order = np.argsort(columns[0], kind="stable")
        return cls(*(column[order] for column in columns))

    def take(self, which: NDArray[Any]) -> Self:
        """The boxes that a mask or an array of indices chooses."""
        rows = np.flatnonzero(which) if np.asarray(which).dtype == bool else which
        # NumPy's `take` is several times as fast as indexing rows.
        columns = {f.name: getattr(self, f.name).take(rows, axis=0) for f in fields(self)}
        return replace(self, **columns)


@dataclass(frozen=True, eq=False)
class Truth(Boxes):
    """Labelled boxes."""

    ignore: NDArray[np.bool_]  # a crowd or an ignore region
    area: NDArray[np.floating]  # decides the COCO size

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """From the table that `Dataset.scoring_boxes` gives."""
        return cls(
            image=table["row"].to_numpy().astype(np.int32),
            label=table["label"].to_numpy().astype(np.int32),
            xyxy=np.column_stack([table[corner].to_numpy() for corner in ("x1", "y1", "x2", "y2")]),
            ignore=table["ignore"].to_numpy(),
            area=table["area"].to_numpy(),
        )


@dataclass(frozen=True, eq=False)
class Detections(Boxes):
    """A detector's boxes."""

    score: NDArray[np.floating]

    @staticmethod
    def none() -> "Detections":
        rows, xyxy = np.empty(0, np.int32), np.empty((0, 4), np.float32)
        return Detections(rows, rows, xyxy, xyxy[:, 0])


@dataclass(frozen=True, eq=False)
class Attributed(Detections):
    """The boxes of a detector with an affinity head."""

    affinity: NDArray[np.floating]  # n x sources; each row sums to 1
