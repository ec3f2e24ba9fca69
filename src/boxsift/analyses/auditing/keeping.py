"""Chooses which images to keep, so that each of the others is redundant beside a kept one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.dataset.model import Dataset


class Evidence(NamedTuple):
    rule: str
    figures: str  # a phrase, such as `3 m and 2 s apart`
    confidence: float


Removals = dict[int, tuple[int, Evidence]]  # for each image to remove, its keeper and why


class Neighbours:
    """Who is paired with whom."""

    def __init__(self, pairs: NDArray[np.integer]) -> None:
        self._of: dict[int, dict[int, None]] = defaultdict(dict)  # sets that keep their order
        self.add(pairs)

    def add(self, pairs: NDArray[np.integer]) -> bool:
        """Whether any pair is new."""
        new = [(one, other) for one, other in pairs.tolist() if other not in self._of[one]]
        for one, other in new:
            self._of[one][other] = self._of[other][one] = None
        return bool(new)

    def __call__(self, one: int) -> Iterable[int]:
        return self._of.get(one, ())


def keeping_order(dataset: Dataset) -> NDArray[np.int64]:
    """The rows, those most worth keeping first. Test and val lead, so scores stay comparable."""
    counts = dataset.boxes.filter(~pl.col("ignore")).group_by("image_id").len("boxes")
    images = dataset.images.select(
        "image_id", "image", "split", "width", "height", "^(time|frame)$"
    )
    images = images.with_row_index("row").join(counts, on="image_id", how="left")
    return (
        images.sort(
            pl.col("boxes").is_null(),
            pl.col("split").replace_strict({"test": 0, "val": 1}, default=2),
            -pl.col("width").cast(pl.Int64) * pl.col("height"),
            -pl.col("boxes").cast(pl.Int64),
            *(name for name in ("time", "frame") if name in images.columns),
            pl.col("image").str.len_chars(),  # a copy's name is often its original's, and more
            "image",
        )["row"]
        .to_numpy()
        .astype(np.int64)
    )


def settle(
    order: Sequence[int],
    neighbours: Neighbours,
    judge: Callable[[int, list[int]], Sequence[Evidence | None]],
    in_reach: Callable[[int], Iterable[int]] = lambda _: (),
) -> Removals:
    """In turn, each image that is left is kept, and takes those that `judge` ties to it directly.

    It is offered what is in its reach, its neighbours, and the neighbours of what it takes.
    """
    undecided, removals = set(order), {}
    for keeper in order:
        if keeper not in undecided:
            continue
        undecided.remove(keeper)
        offered, seen = [*in_reach(keeper), *neighbours(keeper)], {keeper}
        while rows := [
            row for row in dict.fromkeys(offered) if row in undecided and row not in seen
        ]:
            seen.update(rows)
            offered = []
            for row, evidence in zip(rows, judge(keeper, rows), strict=True):
                if evidence:
                    undecided.remove(row)
                    removals[row] = keeper, evidence
                    offered += neighbours(row)
    return removals


def settle_until_stable(
    once: Callable[[], Removals],
    neighbours: Neighbours,
    search: Callable[[Removals], NDArray[np.integer]],
) -> Removals:
    """A search lists only a few neighbours of each image, so it is repeated among those kept."""
    before: Removals = {}
    removals = once()
    while removals.keys() != before.keys() and neighbours.add(search(removals)):
        before, removals = removals, once()
    return removals
