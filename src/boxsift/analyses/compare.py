"""`compare`: which sampler trains the best detector? (Domain thesis, §3.3.)"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Unpack

import numpy as np
import polars as pl

from boxsift import limits
from boxsift.analyses.arguments import check_seed, require_between
from boxsift.analyses.comparing import domains
from boxsift.analyses.comparing.draws import draws
from boxsift.analyses.comparing.entries import entries_of
from boxsift.analyses.comparing.lists import Lists, read_lists
from boxsift.analyses.comparing.results import Compare
from boxsift.analyses.comparing.scores import validation_sets
from boxsift.analyses.confirming.claims import LEARNED_NOTHING, Claim
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.picking.picker import Picker
from boxsift.analyses.subsets.budget import Budget
from boxsift.analyses.subsets.scoring import planned, scored_classes, trial
from boxsift.analyses.subsets.sides import (
    Roles,
    Rows,
    Sides,
    box_counts,
    groups_with_boxes,
    set_aside,
)
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.experiments.trainers import TrainerChoice
from boxsift.formats.loading import ReadOptions, load
from boxsift.sampling.samplers import SAMPLERS
from boxsift.sampling.stock import Stock
from boxsift.wording import counted

USUAL_BUDGET, FOLD_RANGE = "50%", (3, limits.FOLDS.most)
_BASELINE = SAMPLERS[0]
_OTHER_NAMES = {"a1": "powerset", "a2": "most_instances", "a3": "iterative"}


class CompareOptions(ReadOptions, LabOptions, total=False):
    budget: int | str | None
    samplers: str | Sequence[str] | None
    lists: Lists
    folds: int
    relevance: Relevance | str | PathLike[str] | None
    merge: bool
    confirm: TrainerChoice
    seed: int


def compare_samplers(
    data: Dataset | str | PathLike[str],
    *,
    budget: int | str | None = None,
    samplers: str | Sequence[str] | None = None,
    lists: Lists = (),
    folds: int = 10,
    relevance: Relevance | str | PathLike[str] | None = None,
    merge: bool = True,
    seed: int = 0,
    trainer: TrainerChoice = None,
    confirm: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Compare:
    """`boxsift.compare`, without its files."""
    check_seed(seed)
    trainer, confirm = check_trainers(trainer, confirm)
    require_between("folds", folds, *FOLD_RANGE)
    if relevance is not None and not merge:
        raise BoxsiftError("Give --relevance or --no-merge, not both.")
    names, wanted = _samplers(samplers), None if budget is None else Budget.of(budget)
    dataset = load(data, **reading)
    listed = read_lists(dataset, lists, SAMPLERS)
    if len(names) + len(listed) < 2:
        raise BoxsiftError("Nothing to compare with random: give another --sampler, or a --list.")
    wanted = wanted or Budget.of(min(map(len, listed.values()), default=USUAL_BUDGET))
    wanted.among(int(Roles.of(dataset, reading.get("split")).train.sum()), "training image")
    verdicts = {} if relevance is None else domains.given_verdicts(relevance, dataset)

    album = Album(dataset)
    roles = Roles.of(album.dataset, reading.get("split"))
    options = LabOptions(trainer=trainer, backbone=backbone, size=size, device=device, ray=ray)
    lab = Lab(album, suited_to=roles.usable, **options)
    count = wanted.among(int(roles.train.sum()), "training image")
    own = {name: _rows(album, roles, name, ids, count) for name, ids in listed.items()}
    sides = _sides(album, roles, count, own, seed)
    notes = [
        f"Of the {len(ids):,} images in {name}, the first {count:,} were used."
        for name, ids in listed.items()
        if len(ids) > count
    ]

    columns = domains.domain_columns(album.dataset, verdicts)
    if merge and relevance is None and columns and set(names) - {_BASELINE, "pick"}:
        verdicts = domains.measured_verdicts(lab, columns, sides.pool, seed, options)
    codes, merged = domains.merged(columns, verdicts)
    picker = Picker(album, sides.pool, roles.usable, seed, options)
    coverage = cache(lambda: picker.coverage(count))
    stock = Stock(codes or domains.classes_held(lab), box_counts(album.dataset), coverage)
    sets = draws(names, stock, album.groups, sides.pool, count, folds, seed)
    sets |= {name: [rows] * folds for name, rows in own.items()}
    scored = validation_sets(stock, sides.pool, sides.validation, np.random.default_rng([seed, 4]))
    classes = scored_classes(lab, sides.pool, count, sides.validation)
    trials = {
        name: [trial(lab, rows, sides.validation, seed, fold) for fold, rows in enumerate(drawn)]
        for name, drawn in sets.items()
    }
    entries = entries_of(lab, trials, scored, classes)
    if max(each.ap50 for each in entries) < LEARNED_NOTHING:
        notes.append(f"The {lab.trainer} learned next to nothing. Raise --budget or --size.")
    result = Compare(
        entries, count, len(sides.pool), folds, [dataset.classes[c] for c in classes],
        {name: len(rows) for name, rows in scored.items()}, list(columns), merged, lab.trainer,
        lab.trials_run, lab.trials_reused, (*sides.notes, *notes), album.dataset.problems,
    )  # fmt: skip
    if (best := result.best) and best.effect:
        claim = Claim(
            "compare", f"{best.title} beats random", result.advice()[0], best.effect, lab,
            planned(trials[best.sampler], trials[_BASELINE], classes), screened=len(entries) - 1,
        )  # fmt: skip
        result = replace(result, claims=(claim,))
    return result.confirmed_by(confirm)


def _samplers(given: str | Sequence[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else SAMPLERS if given is None else given
    words = [word.strip().lower().replace("-", "_") for text in texts for word in text.split(",")]
    names = {_OTHER_NAMES.get(word, word) for word in words if word}
    if unknown := names - set(SAMPLERS):
        raise BoxsiftError(f"--sampler {min(unknown)}: choose among {', '.join(SAMPLERS)}.")
    return [name for name in SAMPLERS if name in names or name == _BASELINE]


def _rows(album: Album, roles: Roles, name: str, ids: pl.Series, count: int) -> Rows:
    """The first `count` readable images of a list."""
    known = album.dataset.images["image_id"]
    rows = known.search_sorted(ids.filter(ids.is_in(known.implode()))).to_numpy().astype(np.int64)
    if len(held := rows[~roles.train[rows]]):
        raise BoxsiftError(
            f"The list {name} has {counted(len(held), 'image')} of val or test, such as "
            f"{album.dataset.images['image'][int(held[0])]}. List training images only."
        )
    if len(rows) < count:
        raise BoxsiftError(
            f"The list {name} has {counted(len(rows), 'readable image')}, and the budget is "
            f"{count:,}. Give --budget {len(rows)}, or a longer list."
        )
    return rows[:count]


def _sides(album: Album, roles: Roles, count: int, own: dict[str, Rows], seed: int) -> Sides:
    spared = np.concatenate(list(own.values())) if own else None
    sides = set_aside(album, roles, count, seed, spared=spared)
    if (found := groups_with_boxes(album, sides.validation)) < FEWEST_GROUPS:
        cure = "list images of fewer groups" if own else "lower --budget"
        raise BoxsiftError(
            f"{album.dataset.root}: scoring takes {FEWEST_GROUPS} groups with boxes that are not "
            f"trained on, and {found} can be spared. Add a val split from other scenes, or {cure}."
        )
    return sides
