"""Which images may be trained on, and which are kept to score on. No group is on both sides."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.splitting.tallies import Tallies
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.sampling.partition import partition
from boxsift.wording import counted

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 2000


@dataclass(frozen=True, eq=False)
class Roles:
    """For each image of a dataset, what its split allows. Images without a split are `train`."""

    train: Mask
    val: Mask
    test: Mask

    @classmethod
    def of(cls, dataset: Dataset, named: str | None, own: Mask | None = None) -> Self:
        """`named` is the option `split`. A target's images are not `own`, and get no role."""
        own = np.ones(len(dataset), bool) if own is None else own
        split = dataset.images["split"]
        test = own & split.eq_missing("test").to_numpy() & (named is None)
        val = own & split.eq_missing("val").to_numpy()
        train = own & ~test & ~val
        if not (train | val).any():
            cause = "only a test split, which is never trained on unless you give --split test"
            raise TooLittleError(f"{dataset.root} holds {cause if test.any() else 'no images'}.")
        return cls(train, val, test) if train.any() else cls(val, train, test)

    @property
    def usable(self) -> Mask:
        return self.train | self.val


@dataclass(frozen=True, eq=False)
class Sides:
    """Ascending rows of an album."""

    pool: Rows
    validation: Rows
    is_made: bool  # `validation` was set aside here, for want of a val split that is fit
    notes: tuple[str, ...]
    own_val: Rows | None = None  # a val split that is sound, but too small to score on alone

    @property
    def val_split(self) -> Rows:
        """For an export."""
        return self.validation if self.own_val is None else self.own_val


def box_counts(dataset: Dataset) -> NDArray[np.int64]:
    """The objects in each image."""
    ids = dataset.boxes.filter(~pl.col("ignore"))["image_id"].to_numpy()
    rows = np.searchsorted(dataset.images["image_id"].to_numpy(), ids)
    return np.bincount(rows, minlength=len(dataset))


def groups_with_boxes(album: Album, rows: Rows | Mask) -> int:
    return len(np.unique(album.groups[rows][box_counts(album.dataset)[rows] > 0]))


def clean_val(album: Album, roles: Roles) -> Mask | None:
    """The val images from groups that train lacks, if they are most of val and enough to score."""
    clean = roles.val & ~np.isin(album.groups, album.groups[roles.train])
    is_fit = 2 * clean.sum() >= roles.val.sum() and groups_with_boxes(album, clean) >= FEWEST_GROUPS
    return clean if is_fit else None


def set_aside(
    album: Album, roles: Roles, needed: int, seed: int, costs: Rows | None = None,
    spared: Rows | None = None,
) -> Sides:  # fmt: skip
    """The dataset's own val, or else groups held out of train.

    The pool keeps at least `needed` images, or that much of their `costs`, and all of `spared`.
    """
    groups, notes = album.groups, []
    costs = np.ones(len(album), np.int64) if costs is None else costs
    free = roles.train.copy()
    for ties in (album.pictures.of_row, groups):
        left = free & ~np.isin(ties, ties[roles.test])
        if spared is not None:
            left[spared] = True
        if costs[left].sum() >= max(needed, costs[roles.train].sum() / 2):
            free = left
    if tied := int(roles.train.sum() - free.sum()):
        notes.append(
            f"Left out, for a copy or a group in the test split: {counted(tied, 'image')}."
        )
    if np.isin(groups[free], groups[roles.test]).any():
        notes.append(
            "The test split shares groups with too much of train to avoid, so scores on it will be "
            "too high. `boxsift split --resplit-test` mends that."
        )

    if (clean := clean_val(album, roles)) is not None:
        if leaking := int(roles.val.sum() - clean.sum()):
            notes.append(f"Left out of val, for a group in train: {counted(leaking, 'image')}.")
        return Sides(np.flatnonzero(free), np.flatnonzero(clean), False, tuple(notes))
    usable = free | roles.val
    held = usable & _held_out(album, usable, free * costs, needed, spared, seed)
    is_sound = roles.val.any() and not np.isin(groups[roles.val], groups[roles.train]).any()
    if (taken := held & ~roles.val if is_sound else held).any():
        cause, use = "There is no val split", "as val"
        if is_sound:
            cause, use = "The val split has too few groups for an interval", "to score on beside it"
        elif roles.val.any():
            cause = "The val split shares groups with train"
        notes.append(
            f"{cause}. Set aside {use}: {counted(int(taken.sum()), 'image')} in "
            f"{counted(len(np.unique(groups[taken])), 'group')}."
        )
    own_val = np.flatnonzero(roles.val) if is_sound else None
    return Sides(np.flatnonzero(free & ~held), np.flatnonzero(held), True, tuple(notes), own_val)


def _held_out(
    album: Album, usable: Mask, costs: Rows, needed: int, spared: Rows | None, seed: int
) -> Mask:
    """A fair part of the groups, and more if that is too few to score on."""
    groups, random = album.groups, np.random.default_rng(seed)
    sizes, worth, boxes = (
        np.bincount(groups, each) for each in (usable, costs, usable * box_counts(album.dataset))
    )
    is_fair = worth == 0  # such as the clean part of val, which costs the pool nothing
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / usable.sum())
    if np.count_nonzero(sizes) > 1:
        counts = Tallies(album.dataset.filter(pl.Series(usable)), groups[usable]).to_spread()
        part = partition(counts, [share, 1 - share], groups[usable], random)
        is_fair[groups[usable][part == 0]] = True
    may_go = sizes > 0
    if spared is not None:
        may_go[groups[spared]] = False
    order = np.lexsort((random.random(len(sizes)), sizes * ~is_fair, ~is_fair, worth > 0))
    room, is_held = worth.sum() - max(needed, worth.sum() / 2), np.zeros(len(sizes), bool)
    images_lacking, groups_lacking = share * usable.sum(), FEWEST_GROUPS
    for group in order[may_go[order]].tolist():
        is_wanted = images_lacking > sizes[group] / 2 or (groups_lacking > 0 and boxes[group] > 0)
        if is_wanted and worth[group] <= room:
            is_held[group], room = True, room - worth[group]
            images_lacking -= sizes[group]
            groups_lacking -= boxes[group] > 0
    return is_held[groups]
