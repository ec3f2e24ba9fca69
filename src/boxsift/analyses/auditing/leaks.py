"""Finds rides, clips and scenes that have images in more than one split."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing.findings import Leak
from boxsift.dataset.model import Dataset
from boxsift.experiments.groups import Ties
from boxsift.experiments.places import Rows
from boxsift.formats.naming import add_named_groups
from boxsift.formats.writers.job import PART
from boxsift.statistics.components import members
from boxsift.wording import listed

BY_METADATA, BY_NAMES = "shared group (metadata)", "shared clip (file names)"
BY_PIXELS, BY_PLACE = "shared clip (pixels)", "shared ride (time and place)"


class Splits:
    """An image without a split counts as `train`, where every export and experiment puts it."""

    def __init__(self, dataset: Dataset) -> None:
        names, splits = dataset.images.select("image", PART)
        self._names, self._splits = names.to_list(), splits.to_list()
        self.number = splits.rank("dense").to_numpy() - 1
        self.count = splits.n_unique()

    def crossing(self, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For each label, whether its rows are in several splits."""
        seen = np.zeros((labels.max() + 1, self.count), bool)
        seen[labels, self.number] = True
        return seen.sum(1) > 1

    def leak(self, rows: Rows, rule: str, subject: str, confidence: float) -> Iterator[Leak]:
        """A finding, if these rows are in several splits."""
        splits = tuple(self._splits[row] for row in rows)
        if len(sizes := Counter(splits)) > 1:
            where = listed([f"{count:,} in {name}" for name, count in sizes.items()])
            yield Leak(
                images=tuple(self._names[row] for row in rows),
                splits=splits,
                rule=rule,
                reason=f"{subject}: {where}.",
                confidence=confidence,
            )


def shared_clips(dataset: Dataset, ties: Ties, original: Rows, keeper: Rows) -> Iterator[Leak]:
    """The leaks that sets of duplicates do not tell of.

    For each row, `original` is the one kept of its copies, and `keeper` the one kept in the end.
    """
    splits, stated = Splits(dataset), ties.stated
    is_crossing = splits.crossing(stated)
    groups = dataset.images["group"]
    named = add_named_groups(dataset.images.select("image")).get_column("group", default=None)
    if named is None:
        named = pl.Series([None] * len(groups), dtype=pl.String)
    # A pool puts the name of the source before each group.
    is_named = groups.str.ends_with(named).fill_null(False).to_numpy()
    for rows in compress(members(stated), is_crossing):
        if len(set(original[rows])) == 1:
            continue
        name = groups[int(rows[0])]
        if is_named[rows].all():
            yield from splits.leak(
                rows, BY_NAMES, f"File names show one clip or ride, {name}", 0.95
            )
        else:
            yield from splits.leak(rows, BY_METADATA, f"The group {name} is split", 1.0)

    scenes, stretches = ties.scenes, ties.groups()

    def has_news(pairs: Rows) -> NDArray[np.bool_]:
        """For each scene, whether one of these pairs is a leak that is not reported yet."""
        is_new = ~is_crossing[stated[pairs]].all(1)
        for label in (keeper, stated, splits.number):
            is_new &= label[pairs[:, 0]] != label[pairs[:, 1]]
        return np.bincount(scenes[pairs[is_new, 0]], minlength=scenes.max() + 1) > 0

    in_pixels, in_places = has_news(ties.pixels), has_news(ties.place)
    is_stretch_crossing = splits.crossing(stretches)
    for scene, rows in enumerate(members(scenes)):
        if not (in_pixels[scene] or in_places[scene]):
            continue
        rule, subject = BY_PLACE, "Taken close together in place and time"
        if in_pixels[scene]:
            rule, subject = BY_PIXELS, "The pixels show one scene or clip"
        if len(set(stretches[rows])) > 1:
            rows = rows[is_stretch_crossing[stretches[rows]]]
            # Splitting a long recording by time cuts one stretch between each split and the next.
            if len(set(stretches[rows])) < splits.count:
                continue
            subject = "One recording fills much of the dataset, and its stretches are mixed"
        yield from splits.leak(rows, rule, subject, 0.8 if in_pixels[scene] else 0.7)
