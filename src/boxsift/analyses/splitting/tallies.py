"""What a split is stratified on: each image's classes, object sizes and attribute values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from boxsift.analyses.conditions import conditions
from boxsift.dataset.database import SIZES, objects
from boxsift.dataset.model import Dataset
from boxsift.sampling.partition import totals_by

Kind = Literal["class", "size", "value"]


@dataclass(frozen=True)
class Balance:
    """How one class, size or value is spread. Its shares are of boxes, or for a value of images."""

    kind: Kind
    attribute: str | None  # of a value
    name: str
    count: int
    groups: int  # that hold any
    share: float  # of all that was split
    shares: dict[str, float]  # of each part
    gap: float  # the furthest that a part's share is from `share`, as a fraction of it

    @property
    def title(self) -> str:
        if self.kind == "value":
            return f"{self.attribute} = {self.name}"
        return f"{self.name} boxes" if self.kind == "size" else self.name


class Tallies:
    """`counts` is images x `names`: boxes of each class and size, and 1 for each value."""

    def __init__(self, dataset: Dataset, groups: NDArray[np.int64]) -> None:
        self._groups = groups = np.unique(groups, return_inverse=True)[1]
        boxes = objects(dataset)
        rows = np.searchsorted(dataset.images["image_id"].to_numpy(), boxes["image_id"].to_numpy())
        self.boxes = np.bincount(rows, minlength=len(dataset))
        self._classes = self._tally(rows, boxes["class"].cast(pl.Enum(dataset.classes)))
        blocks = [self._classes, self._tally(rows, boxes["size"])]
        self.names: list[tuple[Kind, str | None, str]] = []
        self.names += [("class", None, name) for name in dataset.classes]
        self.names += [("size", None, name) for name in SIZES]
        for attribute in dataset.attributes:
            column = conditions(dataset, attribute)
            block = self._tally(np.arange(len(dataset)), column)
            # A value of one group, such as a ride's name, cannot be spread.
            spread = np.flatnonzero(self._groups_with(block) > 1)
            blocks.append(block[:, spread])
            self.names += [("value", attribute, v) for v in _categories(column).gather(spread)]
        self.counts = csr_array(hstack(blocks, "csr"))

    def to_spread(self) -> csr_array:
        """`counts`, and also the images of each class, those without boxes, and the groups."""
        more = np.column_stack([self.boxes == 0, 1 / np.bincount(self._groups)[self._groups]])
        return csr_array(hstack([self.counts, self._classes.sign(), csr_array(more)], "csr"))

    def balance(self, part: NDArray[np.int64], names: list[str]) -> list[Balance]:
        """For each column that counts anything. `part` is each image's place in `names`."""
        held = totals_by(part, self.counts).toarray()
        is_value = np.array([kind == "value" for kind, _, _ in self.names])
        among = np.where(
            is_value, np.bincount(part)[:, None], np.bincount(part, self.boxes)[:, None]
        )
        totals, groups = held.sum(axis=0), self._groups_with(self.counts)
        shares, whole = held / among.clip(1), totals / among.sum(axis=0).clip(1)
        return [
            Balance(
                *self.names[at], int(totals[at]), int(groups[at]), float(whole[at]),
                dict(zip(names, shares[:, at].tolist(), strict=True)),
                float(np.abs(shares[:, at] / whole[at] - 1).max()),
            )
            for at in np.flatnonzero(totals)
        ]  # fmt: skip

    def _tally(self, rows: NDArray[np.integer], kinds: pl.Series) -> csr_array:
        places = rows[kinds.is_not_null().to_numpy()], kinds.drop_nulls().to_physical().to_numpy()
        shape = len(self._groups), len(_categories(kinds))
        return csr_array((np.ones(len(places[0])), places), shape)

    def _groups_with(self, counts: csr_array) -> NDArray[Any]:
        return np.bincount(totals_by(self._groups, counts).indices, minlength=counts.shape[1])


def _categories(column: pl.Series) -> pl.Series:
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories
