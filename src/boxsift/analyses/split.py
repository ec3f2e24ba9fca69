"""`split`: parts or folds that share no group, each with its share of everything."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.arguments import check_export, check_seed
from boxsift.analyses.splitting.grouping import has_images, seen_groups
from boxsift.analyses.splitting.ratios import shares, wanted_parts
from boxsift.analyses.splitting.results import Leak, Part, Split
from boxsift.analyses.splitting.tallies import Tallies
from boxsift.analyses.splitting.writing import write_split
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers.exporting import check_format, own_format
from boxsift.formats.writers.job import PART
from boxsift.formats.writers.screening import with_images_present, with_known_sizes
from boxsift.sampling.partition import partition
from boxsift.wording import counted

_FAR_OFF = 0.2  # of the share that a part should have
_RESPLIT = "To split it too, give --resplit-test."


class _Roles(NamedTuple):
    """For each image."""

    is_free: NDArray[np.bool_]  # to be split
    is_guarded: NDArray[np.bool_]  # in a test split that stays, so its group is not trained on
    is_listed: NDArray[np.bool_]  # it meets `where`


def split(
    data: Dataset | str | PathLike[str],
    *,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    resplit_test: bool = False,
    pixels: bool = True,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    to: str | None = None,
    images: bool = True,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Split:
    """Split a dataset by `ratios` of train/val or train/val/test (80/20), or into `folds`.

    No group is on two sides, and each part gets its share of every class, object size and
    attribute value. Groups are those that the dataset names and those seen in the images, or with
    `pixels=False` the named ones alone. A `test` split stays as it is unless `resplit_test` is
    true or `split` names it, and other images of its groups are left out.

    `out` is a folder for the dataset in the format `to`, by default its own. Folds are written as
    a dataset each, which share one copy of the images.

    >>> split("bdd100k", folds=5).dataset(fold=2)  # doctest: +SKIP
    """
    wanted = wanted_parts(ratios, folds)
    check_seed(seed)
    check_export(to, out)
    to = to and check_format(to)
    options: dict[str, Any] = dict(reading)
    named, where = options.pop("split", None), options.pop("where", None)
    whole = load(data, **options)

    def divide(dataset: Dataset) -> Split:
        is_listed, is_test = _is_in(dataset, load(dataset, where=where)), ~dataset.outside_test
        is_named = _is_in(dataset, load(whole, split=named)) if named else ~is_test
        may_move = is_named | (is_test & resplit_test)
        roles = _Roles(may_move & is_listed, is_test & ~may_move, is_listed)
        # Test images that the options leave out still keep their groups out of training.
        counts = roles.is_free | is_test
        roles = _Roles(*(marks[counts] for marks in roles))
        return _divide(dataset.filter(pl.Series(counts)), roles, wanted, folds, pixels, seed)

    if out is None:
        return divide(whole)
    to = to or own_format(whole)
    folder = Path(out).expanduser()
    with atomic_folder(folder, sources=[whole.root], overwrite=overwrite) as scratch:
        writable = with_known_sizes(whole, to)
        found = divide(with_images_present(writable)[0] if images else writable)
        return replace(write_split(found, to, scratch, images=images), out=folder)


def _divide(
    dataset: Dataset, roles: _Roles, wanted: dict[str, float], folds: int | None,
    pixels: bool, seed: int,
) -> Split:  # fmt: skip
    free, guarded, listed = roles
    if not free.any():
        cause = f"holds only a test split. {_RESPLIT}" if guarded.any() else "has no images."
        raise TooLittleError(f"Nothing to split: with these options, {dataset.root} {cause}")
    has_pixels = pixels and has_images(dataset)
    groups, unread = seen_groups(dataset) if has_pixels else (dataset.group_codes(), [])
    is_tied = free & np.isin(groups, groups[guarded])
    is_dealt, is_kept = free & ~is_tied, guarded & listed
    notes = []
    if not has_pixels:
        notes.append(
            f"The images {'are absent' if pixels else 'were not read'}, so only named groups were "
            "kept together: copies and frames of one video may be on two sides."
        )
    elif _is_mostly_unnamed_video(dataset, groups):
        notes.append(
            "Most images are frames or copies that only their pixels tie together. A camera that "
            "moves can still be on two sides: name its clips with --group or --name-pattern."
        )
    if is_kept.any():
        notes.append(f"The test split stays as it was. {_RESPLIT}")
        if "test" in wanted:
            wanted = shares({name: wanted[name] for name in wanted if name != "test"})
    if is_tied.any():
        notes.append(
            f"Left out: {counted(int(is_tied.sum()), 'image')} from groups that are also in the "
            "test split."
        )
    if (found := len(np.unique(groups[is_dealt]))) < len(wanted):
        cure = ". Ask for fewer parts, or add images from other places or videos."
        if is_tied.any():
            cure = f" apart from those in its test split. {_RESPLIT}"
        raise TooLittleError(
            f"{dataset.root}: {len(wanted)} parts need {len(wanted)} groups of images, and it has "
            f"{found}{cure}"
        )

    tallies = Tallies(dataset.filter(pl.Series(is_dealt)), groups[is_dealt])
    random, names = np.random.default_rng(seed), list(wanted)
    dealt = partition(tallies.to_spread(), list(wanted.values()), groups[is_dealt], random)
    part = np.full(len(dataset), len(names))
    part[is_dealt] = dealt
    is_used = is_dealt | is_kept
    source = dataset.filter(pl.Series(is_used))
    part_of = pl.Series([*names, "test"]).gather(part[is_used])
    order = [*names, "test"] if is_kept.any() else names
    parts = {name: _part(source, groups[is_used], part_of == name) for name in order}
    for name, share in wanted.items():
        parts[name] = replace(parts[name], share=parts[name].images / len(dealt), wanted=share)
    if any(abs(parts[name].images / len(dealt) / wanted[name] - 1) > _FAR_OFF for name in names):
        largest = np.bincount(groups[is_dealt]).max() / len(dealt)
        notes.append(
            f"The parts are not of the sizes asked for: there are only {counted(found, 'group')}, "
            f"and the largest holds {largest:.0%} of the images."
        )
    return Split(
        splits={name: source.images["image"].filter(part_of == name).to_list() for name in order},
        parts=parts,
        balance=tallies.balance(dealt, names),
        left_out=dataset.images["image"].filter(is_tied).to_list(),
        before=_leak(dataset, groups),
        folds=folds,
        grouped_by_pixels=has_pixels,
        notes=tuple(notes),
        problems=(*dataset.problems, *unread),
        source=source,
        part_of=part_of,
    )


def _is_in(dataset: Dataset, subset: Dataset) -> NDArray[np.bool_]:
    return dataset.images["image_id"].is_in(subset.images["image_id"].implode()).to_numpy()


def _is_mostly_unnamed_video(dataset: Dataset, groups: NDArray[np.int64]) -> bool:
    named = dataset.group_codes()
    return bool((np.bincount(groups)[groups] > 2 * np.bincount(named)[named]).mean() > 0.5)


def _part(dataset: Dataset, groups: NDArray[np.int64], which: pl.Series) -> Part:
    ids = dataset.images["image_id"].filter(which)
    boxes = (dataset.boxes["image_id"].is_in(ids.implode()) & ~dataset.boxes["ignore"]).sum()
    return Part(len(ids), len(np.unique(groups[which.to_numpy()])), int(boxes), None, None)


def _leak(dataset: Dataset, groups: NDArray[np.int64]) -> Leak:
    table = dataset.images.select(PART, group=groups)
    is_trained = pl.col("split") == "train"
    counts = table.select(
        groups=pl.col("group").filter(pl.col("split").n_unique().over("group") > 1).n_unique(),
        images=(~is_trained & is_trained.any().over("group")).sum(),
        held_out=(~is_trained).sum(),
    )
    return Leak(*counts.row(0))
