"""A dataset and a target in one table, so that one lab trains on one and detects in the other."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import storage
from boxsift.analyses.pooling.label_map import matched_classes, relabel
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.files import refuse_inside
from boxsift.formats.loading import load
from boxsift.wording import counted, listed

TARGET_IMAGE = "target_image"  # a column: the name under the target's root, or null
_MOST_NAMED = 12


def with_target(
    dataset: Dataset, target: Dataset | str | PathLike[str]
) -> tuple[Dataset, pl.Series]:
    """The dataset's images and then the target's, and the `image_id`s that are the target's.

    The target's images get absolute paths, no split, and the dataset's classes. Its own test split
    is left out, unless it has nothing else. Its groups are its own, unless the two share a root.
    Build the lab with `suited_to` the dataset's images, and take rows from `held_apart`.
    """
    target = _under_classes_of(dataset, _without_test_split(load(target)))
    with storage.about_the_cache():
        refuse_inside(storage.cache_folder(), target.root)
    first = dataset.images["image_id"][-1] + 1 if len(dataset) else 0
    prefix = "" if target.root.resolve() == dataset.root.resolve() else "\ttarget/"
    images = target.images.with_columns(
        pl.col("image_id") + first,
        pl.col("image").alias(TARGET_IMAGE),
        *(
            (prefix + pl.col(name)).alias(name)
            for name in ("group", "sequence")
            if name in target.images.columns
        ),
        image=pl.Series([path.absolute().as_posix() for path in target.paths()]),
        split=pl.lit(None, pl.String),
    )
    problems = [Problem(f"target: {each.file}", each.message) for each in target.problems]
    joined = replace(
        dataset,
        images=_stacked(dataset.images, images),
        boxes=_stacked(dataset.boxes, target.boxes.with_columns(pl.col("image_id") + first)),
        problems=(*dataset.problems, *problems),
    )
    return joined, images["image_id"]


def in_target(dataset: Dataset, target_ids: pl.Series) -> NDArray[np.bool_]:
    """For each row of a joined dataset, or of its album's, whether it is the target's."""
    return dataset.images["image_id"].is_in(target_ids.implode()).to_numpy()


def problems_of(joined: Dataset, target: Dataset) -> list[Problem]:
    """Those of a joined dataset's album, with the target's images named from its own root."""
    root = target.root.absolute().as_posix() + "/"
    return [
        replace(each, file=f"target: {each.file[len(root) :]}")
        if each.file.startswith(root)
        else each
        for each in joined.problems
    ]


@dataclass(frozen=True, eq=False)
class Sides:
    """Ascending rows of an album. No group has rows on both sides."""

    pool: NDArray[np.int64]
    target: NDArray[np.int64]
    notes: tuple[str, ...]  # what was left out, if anything


def held_apart(
    album: Album, target_ids: pl.Series, strata: NDArray[np.integer] | None = None
) -> Sides:
    """The rows to train on and the rows to score, such that no score rests on a leak.

    A group on both sides, such as a copy or a clip, leaves the side that can better spare it.
    `strata` numbers parts of the pool, such as sources, each of which is spared on its own.
    """
    is_target, groups = in_target(album.dataset, target_ids), album.groups
    for name, side in (("target", is_target), ("dataset", ~is_target)):
        if not side.any():
            raise BoxsiftError(f"None of the {name}'s images can be read.")
    part = np.where(is_target, 0, 1 if strata is None else strata + 1)
    sizes = np.bincount(part).clip(1)
    lost, kept = np.zeros(len(sizes)), np.ones(len(album), bool)
    shared = np.flatnonzero(np.isin(groups, np.intersect1d(groups[is_target], groups[~is_target])))
    shared = shared[np.argsort(groups[shared], kind="stable")]
    members = np.split(shared, np.flatnonzero(np.diff(groups[shared])) + 1) if len(shared) else []
    for rows in sorted(members, key=len, reverse=True):
        cost = np.bincount(part[rows], minlength=len(sizes)) / sizes
        after = (lost + cost) * (cost > 0)
        leaving = rows[is_target[rows] == (after[0] < after[1:].max())]
        kept[leaving] = False
        lost += np.bincount(part[leaving], minlength=len(sizes)) / sizes
    pool, target = np.flatnonzero(kept & ~is_target), np.flatnonzero(kept & is_target)
    if not len(pool) or not len(target):
        raise BoxsiftError(
            "The target and the training data are copies or frames of one scene, so any score "
            "would be a leak. Give a target from other scenes."
        )
    note = (
        f"{counted(int(is_target[shared].sum()), 'image')} of the target had a copy or a group in "
        f"the training data. So that no score rests on a leak, {(~kept & is_target).sum():,} of "
        f"the target's and {(~kept & ~is_target).sum():,} of the others were set aside."
    )
    return Sides(pool, target, (note,) if len(shared) else ())


def _without_test_split(target: Dataset) -> Dataset:
    if not len(target):
        raise BoxsiftError(f"The target {target.root} is empty: it has no images.")
    rest = target.filter(pl.Series(target.outside_test))
    if len(rest) in (0, len(target)):
        return target
    left = Problem(".", f"its test split ({counted(len(target) - len(rest), 'image')}): left alone")
    return replace(rest, problems=(left, *target.problems))


def _under_classes_of(dataset: Dataset, target: Dataset) -> Dataset:
    becomes = matched_classes(target, dataset)
    objects = target.boxes.filter(~pl.col("ignore"))["class"]
    counts = dict(objects.value_counts(sort=False).sort("class").iter_rows())
    lost = [name for name in counts if not becomes[name]]
    if counts and len(lost) == len(counts):
        how = "by name" if dataset.label_map is None else "through its label map"
        raise BoxsiftError(
            f"No class of the target {target.root} ({listed(lost, _MOST_NAMED)}) matches one of "
            f"{dataset.root} ({listed(dataset.classes, _MOST_NAMED)}) {how}. Rename the target's, "
            "make the pool with a --map that covers them, or give the target without labels."
        )
    dropped = [
        Problem(".", f"{counted(counts[name], 'box')} of {name!r}, which matches no class: dropped")
        for name in lost
    ]
    return replace(relabel(target, becomes, dataset.classes), problems=(*dropped, *target.problems))


def _stacked(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """The first table's columns keep their types; one of another type in the second is dropped."""
    clashing = [
        name for name, dtype in second.schema.items() if first.schema.get(name, dtype) != dtype
    ]
    return pl.concat([first, second.drop(clashing)], how="diagonal")
