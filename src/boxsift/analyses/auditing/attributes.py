"""Labels of any attribute that held-out predictions from the pixels confidently contradict."""

from collections.abc import Callable, Collection
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing import held_out
from boxsift.analyses.auditing.findings import BY_CLASSIFIER, AnyFinding, Checked, Relabel
from boxsift.analyses.auditing.vocabulary import is_no_answer, times_of_day
from boxsift.analyses.conditions import MOST_NUMBERS, conditions
from boxsift.experiments.album import Album
from boxsift.experiments.embeddings import embeddings
from boxsift.wording import counted

CONFIDENT = 0.7
MOST_VALUES = 50  # of one attribute; the commonest are checked


def check_attributes(
    album: Album,
    *,
    skip: Collection[tuple[str, str]] = (),
    backbone: str | None = None,
    device: str | None = None,
    ray: str | None = None,
    seed: int = 0,
) -> Checked:
    """Check each attribute. `skip` holds the (image, attribute) pairs that are flagged already.

    Day, night and twilight are left to `check_time_of_day`, which knows more about them.
    """
    dataset, flagged, checked = album.dataset, set(skip), Checked()
    vectors = cache(lambda: embeddings(album, backbone=backbone, device=device, ray=ray))
    timed = {labels.attribute: labels.meaning_of.keys() for labels in times_of_day(dataset)}
    for name in dataset.attributes:
        column, times = conditions(dataset, name), timed.get(name, ())
        is_pools_own = name == "source" and dataset.label_map is not None
        if not is_pools_own and not (times and set(column.drop_nulls().unique()) <= set(times)):
            checked |= _check(album, column, vectors, times, flagged, seed)
    if not checked.ran and not checked.skipped:
        cause = "besides the time of day" if timed else "(--attributes adds some)"
        return Checked(skipped={"attributes": f"the dataset has no attributes {cause}"})
    return checked


def _check(
    album: Album,
    column: pl.Series,
    vectors: Callable[[], NDArray[np.float32]],
    times: Collection[str],
    flagged: Collection[tuple[str, str]],
    seed: int,
) -> Checked:
    name, images = column.name, album.dataset.images
    check = f"attribute {name}"
    codes, values = _learnable_values(album, column)
    if len(values) < 2:
        need = f"{held_out.FEWEST_IMAGES} images in {held_out.FEWEST_GROUPS} groups"
        return Checked(skipped={check: f"it needs two values with {need} each, outside any test"})
    scores = held_out.held_out_scores(album, vectors(), codes, seed)
    seen = held_out.opinion(scores, codes, album.groups)
    if not seen.apart.any():
        return Checked(skipped={check: "the pixels do not tell its values apart"})

    written = images[name]
    is_measure = written.dtype.is_numeric() or written.dtype.is_temporal()
    is_binned = is_measure and written.drop_nulls().n_unique() > MOST_NUMBERS
    findings: list[AnyFinding] = []
    for row in np.flatnonzero(seen.chance >= CONFIDENT).tolist():
        image, old, new = images[row, "image"], values[codes[row]], values[seen.value[row]]
        is_next_bin = is_binned and abs(codes[row] - seen.value[row]) < 2
        if (image, name) in flagged or (old in times and new in times) or is_next_bin:
            continue
        findings.append(
            Relabel(
                rule=BY_CLASSIFIER,
                reason=f"It is labelled '{old}', but looks like '{new}' to a classifier that never "
                f"saw it or its group ({min(seen.chance[row], 0.99):.0%} likely).",
                confidence=float(seen.chance[row]),
                image=image,
                attribute=name,
                old=str(written[row]) if is_binned else old,
                new=None if is_binned else new,
            )
        )
    findings.sort(key=lambda finding: -finding.confidence)
    told = np.flatnonzero(seen.apart.any(axis=1))
    looked_at = counted(int(np.isin(codes, told).sum()), "label")
    pairs, all_pairs = seen.apart.sum() // 2, len(values) * (len(values) - 1) // 2
    note = f"{looked_at}; the pixels tell {pairs} of {counted(all_pairs, 'pair')} of values apart"
    return Checked(findings, {check: note})


def _learnable_values(album: Album, column: pl.Series) -> tuple[NDArray[np.int64], list[str]]:
    """The values that can be checked, and each image's place among them, or -1."""
    codes = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    if codes.max() < 0:
        return codes, []
    values = column.dtype.categories.to_list()  # type: ignore[attr-defined]
    kept = [
        v for v in np.flatnonzero(held_out.learnable(album, codes)) if not is_no_answer(values[v])
    ]
    counts = np.bincount(codes[codes >= 0])
    kept = sorted(sorted(kept, key=lambda value: -counts[value])[:MOST_VALUES])
    place = np.full(len(values) + 1, -1)
    place[kept] = np.arange(len(kept))
    return place[codes], [values[value] for value in kept]
