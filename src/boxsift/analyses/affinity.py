"""`affinity`: which sources of a pool does a target rest on? (Becker and others, §2 and §4.)"""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift import limits
from boxsift.analyses.alignment import Aligned
from boxsift.analyses.arguments import (
    check_margin,
    check_sample,
    check_seed,
    require,
    require_between,
)
from boxsift.analyses.conditions import condition_values
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.pooling.merging import SOURCE
from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.claiming import claims_of
from boxsift.analyses.sources.inquiry import inquire
from boxsift.analyses.sources.predictions import read_predictions
from boxsift.analyses.sources.results import Affinity, Findings, Settings
from boxsift.analyses.targets import TARGET_IMAGE, held_apart, in_target, problems_of, with_target
from boxsift.boxes import Detections
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.images import stable_order
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.experiments.trainers import TrainerChoice
from boxsift.formats.loading import load
from boxsift.wording import counted, listed

USUAL_MARGIN, USUAL_REPEATS, USUAL_CONFIDENCE = 0.02, 5, 0.3
USUAL_POOL, MOST_OF_TARGET, FEWEST_OF_SOURCE = 8000, 2000, 200  # images
NO_VALUE = "(no value)"
_FAIRLY_SHARED = 32  # images with objects; the affinity head sees fewer of a smaller source


def measure_affinity(
    pool: Dataset,
    target: Dataset | str | PathLike[str],
    *,
    by: str = SOURCE,
    predictions: str | PathLike[str] | None = None,
    class_ids: str | None = None,
    margin: float = USUAL_MARGIN,
    repeats: int = USUAL_REPEATS,
    confirm: bool | TrainerChoice = True,
    confidence: float = USUAL_CONFIDENCE,
    sample: float | None = None,
    seed: int = 0,
    use_test: bool = False,
    **training: Unpack[LabOptions],
) -> Affinity:
    """What `boxsift.affinity` does, except to write. `use_test` trains on a test split too."""
    check_margin(margin)
    check_sample(sample)
    check_seed(seed)
    require_between("repeats", repeats, 2, limits.REPEATS.most)
    require("confidence", confidence, 0 <= confidence <= 1, "a score from 0 to 1")
    slow = None if isinstance(confirm, bool) else confirm
    check_trainers(training.get("trainer"), slow)
    all_names, is_usable = source_names(pool, by), pl.Series(pool.outside_test | use_test)
    usable, names = pool.filter(is_usable), all_names.filter(is_usable)
    _check_sources(names, pool.root, by)
    whole = load(target)
    joined, target_ids = with_target(usable, whole)
    aligned = None
    if predictions is not None:
        path, is_whole = Path(predictions).expanduser(), not isinstance(target, Dataset)
        aligned = read_predictions(path, pool, whole, class_ids, is_whole=is_whole)
        covered = whole.filter(pl.col("image").is_in(aligned.dataset.images["image"].implode()))
        joined, target_ids = with_target(usable, covered)

    labels = np.array([*names, *[""] * len(target_ids)])
    is_sampled, notes = _sample(joined, labels, in_target(joined, target_ids), sample)
    album = Album(joined.filter(pl.Series(is_sampled)))
    labels = labels[np.isin(joined.images["image_id"], album.dataset.images["image_id"])]
    sides = held_apart(album, target_ids, np.unique(labels, return_inverse=True)[1])
    lab = Lab(album, suited_to=~in_target(album.dataset, target_ids), **training)
    model = lab.trainer, lab.settings.backbone, lab.settings.size
    settings = Settings(by, margin, repeats, confirm is not False, confidence, seed, *model)
    bench = Bench(lab, labels, sides.pool, sides.target, settings)
    findings = inquire(bench, _on_rows(aligned, bench) if aligned else None)
    untried = sorted(set(all_names) - set(bench.names))
    if untried:  # No trial speaks against these.
        notes.append(f"Kept untested, since no image was left to train on: {listed(untried)}.")
    if held_back := len(pool) - len(usable):
        notes.append(f"The pool's test split ({counted(held_back, 'image')}) was not trained on.")
    result = Affinity(
        **vars(replace(findings, keep=findings.keep + untried)),
        settings=settings,
        trials_run=lab.trials_run,
        target_root=whole.root,
        predictions=None if predictions is None else Path(predictions).name,
        notes=(*sides.notes, *notes, *_cautions(findings, bench)),
        problems=(*(aligned.problems if aligned else ()), *problems_of(album.dataset, whole)),
    )
    result = replace(result, claims=claims_of(result, bench))
    if slow is not None and result.dropped and not result.claims:
        note = "--confirm trained nothing: the target has too few labels to give an interval."
        result = replace(result, notes=(*result.notes, note))
    return result.confirmed_by(slow)


def source_names(pool: Dataset, by: str) -> pl.Series:
    """Each image's source, as text."""
    spelt = [name for name in pool.attributes if name.casefold() == by.strip().casefold()]
    if by == SOURCE and not spelt:
        others = f", or name one of {', '.join(pool.attributes)} with --by" * bool(pool.attributes)
        raise TooLittleError(
            f"{pool.root} has no attribute `source`, so it is not a pool. Merge your datasets with "
            f"`boxsift pool NAME=DATA…`{others}."
        )
    attribute = by if by in spelt or not spelt else spelt[0]
    return condition_values(pool, attribute).fill_null(NO_VALUE)


def _check_sources(names: pl.Series, root: Path, by: str) -> None:
    count = names.n_unique()
    if count < 2:
        has = f"only one {by}, {names[0]!r}," if count else "no images outside a test split"
        raise TooLittleError(
            f"{root} has {has} to train on, so there is nothing to choose between. Pool two or "
            "more datasets, or name another attribute with --by."
        )
    if count > (most := limits.SOURCES.most):
        raise TooLittleError(
            f"{root}: `{by}` has {count:,} values, and affinity compares up to {most}. "
            "Choose some with --where, or name a coarser attribute with --by."
        )


def _sample(
    joined: Dataset, labels: NDArray[np.str_], is_target: NDArray[np.bool_], share: float | None
) -> tuple[NDArray[np.bool_], list[str]]:
    """Which images to use, so that time is bounded. Each source keeps its weight in the pool."""
    share = share or USUAL_POOL / (~is_target).sum()
    own_names = joined.images.select(image=pl.coalesce(TARGET_IMAGE, "image"))
    order = stable_order(replace(joined, images=own_names))
    is_sampled = np.zeros(len(joined), bool)
    is_sampled[order[is_target[order]][:MOST_OF_TARGET]] = True
    order = order[~is_target[order]]
    for name in np.unique(labels[order]):
        rows = order[labels[order] == name]
        is_sampled[rows[: max(FEWEST_OF_SOURCE, round(share * len(rows)))]] = True
    sides = {"pool": is_sampled[~is_target], "target": is_sampled[is_target]}
    return is_sampled, [
        f"A random {used.sum():,} of the {side}'s {len(used):,} images were used."
        for side, used in sides.items()
        if not used.all()
    ]


def _on_rows(aligned: Aligned, bench: Bench) -> Detections:
    """The detections that are on the bench's target, by its rows."""
    names = bench.lab.dataset.images[TARGET_IMAGE].gather(bench.target)
    row_of = dict(zip(names, bench.target.tolist(), strict=True))
    rows = np.array([row_of.get(name, -1) for name in aligned.dataset.images["image"]], np.int32)
    found = aligned.detections
    image = rows[found.image]
    order = np.argsort(image, kind="stable")[(image < 0).sum() :]
    return Detections(image[order], found.label[order], found.xyxy[order], found.score[order])


def _cautions(findings: Findings, bench: Bench) -> list[str]:
    cautions, confidence = [], bench.settings.confidence
    if findings.detections and findings.detections[0].outcome == "best guess":
        cautions.append(
            f"No detection reached a score of {confidence:g}, so `unfamiliar` is that of each "
            "image's best guess."
        )
    if findings.confirmation and not np.ptp(bench.groups[bench.objects(bench.target).image]):
        cautions.append("The target is one scene, so its halves are not independent.")
    images = np.bincount(bench.source[np.unique(bench.objects(bench.pool).image)])
    is_small = (images > 0) & (images < min(_FAIRLY_SHARED, images.max() / 2))
    if is_small.any():
        cautions.append(
            f"A source with objects in under {_FAIRLY_SHARED} images tends to get too small a "
            f"share: {listed(bench.named(np.flatnonzero(is_small).tolist()))}."
        )
    return cautions
