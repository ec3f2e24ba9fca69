"""Finds Ultralytics a `val` among the training images, for a dataset that has no such split."""

from hashlib import blake2b

import polars as pl

from boxsift.formats.split_lists import HELD_OUT_LIST
from boxsift.formats.writers.job import PART, Job
from boxsift.formats.writers.text import write_texts
from boxsift.wording import counted

SHARE = 0.1
_LISTS = {"train": "train-rest.txt", "val": HELD_OUT_LIST}


def hold_out(job: Job) -> tuple[dict[str, str], str]:
    """Writes two lists that share no image. Gives the YAML's entries, and a note for the user."""
    images = job.dataset.images.filter(PART == "train")
    cause = "There is no val split, and Ultralytics cannot train without one"
    if images.height == 1:
        return {}, f"{cause}; one image is too few to hold any out."
    wanted = max(round(images.height * SHARE), 1)
    groups = images.select(pl.coalesce("group", "image")).to_series()
    if groups.n_unique() > 1:
        held, how = groups.is_in(_groups_of(groups, wanted)), "in whole groups"
    else:
        held = pl.int_range(images.height, eager=True) >= images.height - wanted
        how = "the last of its only group, so scores on them will be too high"
    lines = "./" + images["image"] + "\n"  # Only after `./` is a path relative to its list.
    texts = pl.concat([lines.filter(~held).str.join(), lines.filter(held).str.join()])
    write_texts(job.dataset.root, pl.Series(list(_LISTS.values())), texts)
    return _LISTS, (
        f"{cause}, so data.yaml holds out {counted(int(held.sum()), 'training image')} of "
        f"{images.height:,} as `val` ({how}). For boxsift their split is unchanged. "
        "`boxsift split` makes a balanced val that shares no video or copy with train."
    )


def _groups_of(groups: pl.Series, wanted: int) -> list[str]:
    """Groups that add up to `wanted` images at most, as if by lot; failing that, the smallest."""
    sizes = dict(groups.value_counts().iter_rows())
    drawn = sorted(sizes, key=lambda name: blake2b(name.encode()).digest())
    chosen = []
    for name in drawn:
        if sizes[name] <= wanted:
            chosen.append(name)
            wanted -= sizes[name]
    return chosen or [min(drawn, key=sizes.__getitem__)]
