"""The dataset as it is once the accepted findings are mended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing.findings import Duplicate, Relabel, WrongBox
from boxsift.analyses.cleaning.boxes import with_boxes_mended
from boxsift.analyses.cleaning.changes import Change
from boxsift.analyses.cleaning.copies import copies_to_remove
from boxsift.analyses.cleaning.decisions import Decision
from boxsift.analyses.cleaning.labels import relabelled
from boxsift.analyses.cleaning.leaks import mend_leaks
from boxsift.dataset.model import Dataset
from boxsift.formats.splits import SPLITS
from boxsift.formats.writers.job import PART
from boxsift.wording import counted


@dataclass(frozen=True)
class Cleaned:
    dataset: Dataset  # its images are still the original's files
    changes: list[Change]
    unmended: int  # accepted leaks that could not be mended without emptying a split
    notes: list[str]


def clean(
    dataset: Dataset, decisions: Sequence[Decision], groups: NDArray[np.int64] | None = None
) -> Cleaned:
    """Carry out the accepted decisions. Nothing is written, and `dataset` stays as it is.

    Pass the open ones too: an image that moves to another split takes along its undecided copies.
    So it does its group, which `groups` numbers; by default they are the dataset's own.

    >>> clean(dataset, [Decision("accepted", leak) for leak in found.leaks]).dataset
    """
    accepted = [decision for decision in decisions if decision.state == "accepted"]
    groups = dataset.group_codes() if groups is None else groups
    settled = _with_images_settled(dataset, decisions, groups)
    result, labels = relabelled(settled.dataset, accepted)
    result, boxes = with_boxes_mended(result, accepted)
    notes = [*_notes(dataset, result, accepted), *settled.notes]
    return Cleaned(result, [*settled.changes, *labels, *boxes], settled.unmended, notes)


def _with_images_settled(
    dataset: Dataset, decisions: Sequence[Decision], groups: NDArray[np.int64]
) -> Cleaned:
    """Duplicates go first, since that already ends many leaks."""
    images, splits = dataset.images, _splits(dataset)
    alike = [d for d in decisions if d.state == "accepted" and isinstance(d.finding, Duplicate)]
    copies = copies_to_remove(alike, splits)
    together = images.group_by(pl.Series("#", groups), maintain_order=True).agg("image")["image"]
    remaining = {image: split for image, split in splits.items() if image not in copies}
    mending = mend_leaks(decisions, remaining, together.filter(together.list.len() > 1).to_list())

    # Where a leak takes the copy that was to stay, one that is already in the right split stays.
    heirs: dict[str, str] = {}
    for image, (kept, _) in list(copies.items()):
        is_lost = kept in mending.fates and mending.fates[kept][0] is None
        if is_lost and kept not in heirs and splits[image] == mending.homes[kept]:
            heirs[kept] = image
            del copies[image]

    changes = [
        Change(image, "image removed", splits[image], f"kept: {heirs.get(kept, kept)}", *_why(why))
        for image, (kept, why) in copies.items()
    ]
    for image, (fate, why) in mending.fates.items():
        change = "image moved" if fate else "image removed"
        changes.append(Change(image, change, splits[image], fate or "", *_why(why)))
    moves = {image: fate for image, (fate, _) in mending.fates.items() if fate}
    if moves:
        split = pl.col("image").replace_strict(moves, default=pl.col("split"))
        dataset = replace(dataset, images=images.with_columns(split=split))
    if removed := [*copies, *(mending.fates.keys() - moves.keys())]:
        dataset = dataset.filter(~pl.col("image").is_in(removed))
    return Cleaned(dataset, changes, mending.unmended, mending.notes)


def _notes(original: Dataset, result: Dataset, accepted: Sequence[Decision]) -> Iterator[str]:
    before, after = _splits(original), _splits(result)
    old, new = Counter(before.values()), Counter(after.values())
    if before != after and len(old) > 1:
        sizes = (f"{name} {old[name]:,} to {new[name]:,}" for name in SPLITS if old[name])
        yield f"Images in each split: {', '.join(sizes)}."
        for split in ("val", "test"):
            if any((was == split) != (after.get(image) == split) for image, was in before.items()):
                yield f"The {split} split changed, so earlier scores on it no longer compare."
    edits = (each.finding for each in accepted if isinstance(each.finding, Relabel | WrongBox))
    if needless := sum(finding.image not in after for finding in edits):
        yield f"Not needed, since the image was removed: {counted(needless, 'accepted finding')}."


def _splits(dataset: Dataset) -> dict[str, str]:
    return dict(dataset.images.select("image", PART).iter_rows())


def _why(decision: Decision) -> tuple[str, str]:
    return decision.finding.rule, decision.finding.reason
