"""The dataset as it is once the accepted findings are mended."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from boxsift.analyses.auditing.findings import Duplicate
from boxsift.analyses.cleaning.boxes import with_boxes_mended
from boxsift.analyses.cleaning.changes import Change
from boxsift.analyses.cleaning.copies import copies_to_remove
from boxsift.analyses.cleaning.decisions import Decision
from boxsift.analyses.cleaning.labels import relabelled
from boxsift.analyses.cleaning.leaks import mend_leaks
from boxsift.dataset.model import Dataset
from boxsift.formats.writers.job import PART


@dataclass(frozen=True)
class Cleaned:
    dataset: Dataset  # its images are still the original's files
    changes: list[Change]
    unmended: int  # accepted leaks that could not be mended without emptying a split
    notes: list[str]


def clean(dataset: Dataset, decisions: Sequence[Decision]) -> Cleaned:
    """Carry out the accepted decisions. Nothing is written, and `dataset` stays as it is.

    Pass the open ones too: an image that moves to another split takes along its undecided copies.

    >>> clean(dataset, [Decision("accepted", leak) for leak in found.leaks]).dataset
    """
    accepted = [decision for decision in decisions if decision.state == "accepted"]
    dataset, changes, unmended, notes = _with_images_settled(dataset, decisions, accepted)
    dataset, labels = relabelled(dataset, accepted)
    dataset, boxes = with_boxes_mended(dataset, accepted)
    return Cleaned(dataset, [*changes, *labels, *boxes], unmended, notes)


def _with_images_settled(
    dataset: Dataset, decisions: Sequence[Decision], accepted: Sequence[Decision]
) -> tuple[Dataset, list[Change], int, list[str]]:
    """Duplicates go first, since that already ends many leaks."""
    images = dataset.images
    splits: dict[str, str] = dict(images.select("image", PART).iter_rows())
    copies = copies_to_remove([d for d in accepted if isinstance(d.finding, Duplicate)], splits)
    groups = images.drop_nulls("group").group_by("group", maintain_order=True).agg("image")["image"]
    remaining = {image: split for image, split in splits.items() if image not in copies}
    mending = mend_leaks(decisions, remaining, groups.to_list())

    # Where a leak takes the copy that was to stay, one that is already in the right split stays.
    heirs: dict[str, str] = {}
    for image, (kept, _) in list(copies.items()):
        is_lost = kept in mending.fates and mending.fates[kept][0] is None
        if is_lost and kept not in heirs and splits[image] == mending.homes[kept]:
            heirs[kept] = image
            del copies[image]

    changes = [
        Change(image, "image removed", "", f"kept: {heirs.get(kept, kept)}", *_why(decision))
        for image, (kept, decision) in copies.items()
    ]
    changes += [
        Change(image, "image moved" if fate else "image removed", splits[image], fate or "", *why)
        for image, (fate, decision) in mending.fates.items()
        for why in [_why(decision)]
    ]
    moves = {image: fate for image, (fate, _) in mending.fates.items() if fate}
    removed = [*copies, *(mending.fates.keys() - moves.keys())]
    if moves:
        split = pl.col("image").replace_strict(moves, default=pl.col("split"))
        dataset = replace(dataset, images=images.with_columns(split=split))
    if removed:
        dataset = dataset.filter(~pl.col("image").is_in(removed))
    notes = mending.notes
    if mending.fates:
        before, after = Counter(splits.values()), Counter(dataset.images.select(PART).to_series())
        sizes = ", ".join(f"{name} {before[name]:,} to {after[name]:,}" for name in before)
        notes = [f"The splits changed in size: {sizes}.", *notes]
    return dataset, changes, mending.unmended, notes


def _why(decision: Decision) -> tuple[str, str]:
    return decision.finding.rule, decision.finding.reason
