"""`split`: parts or folds that share no group, each with its share of everything."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.arguments import check_seed, require_between
from boxsift.analyses.splitting.results import Leak, Part, Split
from boxsift.analyses.splitting.tallies import Tallies
from boxsift.analyses.splitting.writing import write_split
from boxsift.dataset.model import Dataset, Problem
from boxsift.dataset.problems import counted
from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.experiments.album import Album
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.splits import SPLITS
from boxsift.formats.writers.exporting import check_format, own_format
from boxsift.formats.writers.screening import with_images_present, with_known_sizes
from boxsift.sampling.partition import partition

USUAL_RATIOS, MOST_FOLDS = "80/20", 100
_FAR_OFF = 0.2  # of the share that a part should have
_IS_TEST = pl.col("split").eq_missing("test")
_RESPLIT = "To split it too, give --resplit-test."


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
    wanted = _wanted(ratios, folds)
    check_seed(seed)
    if to is not None and out is None:
        raise BoxsiftError(f"--to {to} needs a folder to write to: give --out DIR.")
    to = to and check_format(to)
    options: dict[str, Any] = dict(reading)
    named, where = options.pop("split", None), options.pop("where", None)
    whole = load(data, **options)

    def divide(dataset: Dataset) -> Split:
        # Test images that the options leave out still keep their groups out of training.
        is_listed = pl.col("image_id").is_in(
            load(dataset, where=where).images["image_id"].implode()
        )
        is_named = pl.col("image_id").is_in(load(whole, split=named).images["image_id"].implode())
        is_free = (is_named if named else ~_IS_TEST) | (_IS_TEST & resplit_test)
        dataset = dataset.filter(is_free & is_listed | _IS_TEST)
        marks = dataset.images.select(
            free=is_free & is_listed, guarded=_IS_TEST & ~is_free, listed=is_listed
        )
        return _divide(dataset, marks, wanted, folds, pixels, seed)

    if out is None:
        return divide(whole)
    to = to or own_format(whole)
    folder = Path(out).expanduser()
    with atomic_folder(folder, sources=[whole.root], overwrite=overwrite) as scratch:
        writable = with_known_sizes(whole, to)
        found = divide(with_images_present(writable)[0] if images else writable)
        return replace(write_split(found, to, scratch, images=images), out=folder)


def _divide(
    dataset: Dataset, marks: pl.DataFrame, wanted: dict[str, float], folds: int | None,
    pixels: bool, seed: int,
) -> Split:  # fmt: skip
    free, guarded, listed = (column.to_numpy() for column in marks)
    if not free.any():
        cause = f"holds only a test split. {_RESPLIT}" if guarded.any() else "has no images."
        raise TooLittleError(f"Nothing to split: with these options, {dataset.root} {cause}")
    has_pixels = pixels and any(path.is_file() for path in dataset.paths())
    groups, problems = _seen_groups(dataset) if has_pixels else (dataset.group_codes(), ())
    is_tied = free & np.isin(groups, groups[guarded])
    is_dealt, is_kept = free & ~is_tied, guarded & listed
    notes = []
    if not has_pixels:
        notes.append(
            f"The images {'are absent' if pixels else 'were not read'}, so only named groups were "
            "kept together: copies and frames of one video may be on two sides."
        )
    if is_kept.any():
        notes.append(f"The test split stays as it was. {_RESPLIT}")
        if "test" in wanted:
            wanted = _shares({name: wanted[name] for name in wanted if name != "test"})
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
        before=_leak(dataset.images["split"], groups),
        folds=folds,
        grouped_by_pixels=has_pixels,
        notes=tuple(notes),
        problems=problems or dataset.problems,
        source=source,
        part_of=part_of,
    )


def _seen_groups(dataset: Dataset) -> tuple[NDArray[np.int64], tuple[Problem, ...]]:
    """The album's groups. An image that cannot be read goes with the group that it names."""
    album, named = Album(dataset), dataset.group_codes()
    is_read = dataset.images["image_id"].is_in(album.dataset.images["image_id"].implode())
    joined = np.arange(named.max() + 1) + album.groups.max() + 1
    joined[named[is_read.to_numpy()]] = album.groups
    unread = [
        Problem(each.file, each.message.replace("left out", "split by its named group alone", 1))
        for each in album.dataset.problems[len(dataset.problems) :]
    ]
    return joined[named], (*dataset.problems, *unread)


def _part(dataset: Dataset, groups: NDArray[np.int64], which: pl.Series) -> Part:
    ids = dataset.images["image_id"].filter(which)
    boxes = (dataset.boxes["image_id"].is_in(ids.implode()) & ~dataset.boxes["ignore"]).sum()
    return Part(len(ids), len(np.unique(groups[which.to_numpy()])), int(boxes), None, None)


def _leak(split: pl.Series, groups: NDArray[np.int64]) -> Leak:
    table = pl.DataFrame({"split": split.fill_null("train"), "group": groups})
    is_trained = pl.col("split") == "train"
    counts = table.select(
        groups=pl.col("group").filter(pl.col("split").n_unique().over("group") > 1).n_unique(),
        images=(~is_trained & is_trained.any().over("group")).sum(),
        held_out=(~is_trained).sum(),
    )
    return Leak(*counts.row(0))


def _wanted(ratios: str | Sequence[float] | None, folds: int | None) -> dict[str, float]:
    """Each part's name and share."""
    if folds is not None:
        if ratios is not None:
            raise BoxsiftError("Give --ratios or --folds, not both.")
        require_between("folds", folds, 2, MOST_FOLDS)
        return {f"fold{number + 1}": 1 / folds for number in range(folds)}
    ratios = USUAL_RATIOS if ratios is None else ratios
    try:
        numbers = [float(each) for each in (_words(ratios) if isinstance(ratios, str) else ratios)]
    except (TypeError, ValueError):
        numbers = []
    parts = {name: n for name, n in zip(SPLITS, numbers, strict=False) if n}
    total = sum(numbers)
    # 4/1 and 8/1/1 are ratios too, but 80/30 is a slip.
    adds_up = any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)) or (
        total <= 10 and all(number.is_integer() for number in numbers)
    )
    if (
        len(numbers) > 3
        or len(parts) < 2
        or "train" not in parts
        or min(numbers) < 0
        or not adds_up
    ):
        raise BoxsiftError(
            f"--ratios {ratios}: give train/val or train/val/test, adding up to 100, such as "
            "80/20 or 70/20/10."
        )
    return _shares(parts)


def _words(ratios: str) -> list[str]:
    """`80/20`, `80:20`, `80%, 20%` or `0,8/0,2`."""
    text = ratios.replace("%", "").strip()
    if re.search(r"[/:;-]", text):
        return re.split(r"[/:;-]", text.replace(",", "."))
    return text.replace(",", " ").split()


def _shares(parts: dict[str, float]) -> dict[str, float]:
    """Rounded, so that 70/20/10 and 0.7/0.2/0.1 give the same split."""
    return {name: float(f"{number / sum(parts.values()):.12g}") for name, number in parts.items()}
