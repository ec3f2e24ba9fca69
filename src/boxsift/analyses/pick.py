"""`pick`: the best images for a budget, checked against random ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from boxsift.analyses.arguments import check_export, check_seed
from boxsift.analyses.confirming.claims import Claim
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.picking.aims import Condition, condition_named, guide_and_judge
from boxsift.analyses.picking.check import Check, against_random
from boxsift.analyses.picking.picker import Picker
from boxsift.analyses.picking.results import Content, Pick
from boxsift.analyses.splitting.tallies import Tallies
from boxsift.analyses.subsets.budget import Budget
from boxsift.analyses.subsets.sides import (
    Mask,
    Roles,
    Rows,
    Sides,
    box_counts,
    groups_with_boxes,
    set_aside,
)
from boxsift.analyses.targets import in_target, with_target
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.experiments.trainers import TrainerChoice
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers.exporting import check_format, copy_images, export, own_format

Data = Dataset | str | PathLike[str]


def pick(
    data: Data,
    *,
    budget: int | str,
    boxes: bool = False,
    target: Data | None = None,
    condition: str | Sequence[str] | None = None,
    unlabelled: bool = False,
    labelled: Data | None = None,
    check: bool = True,
    seed: int = 0,
    trainer: TrainerChoice = None,
    confirm: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    to: str | None = None,
    images: bool = True,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Pick:
    """Choose the training images that teach a detector most, and check them against random ones.

    `budget` is a number or a share, such as `"25%"`, of the training images; with `boxes`, of their
    boxes. The picks can be for a `target` dataset, or for a `condition`, `ATTRIBUTE=VALUE`.

    With `unlabelled`, or in a dataset without boxes, it chooses what to label next among the
    images that have no boxes. `labelled` is another dataset that has been labelled so far.

    `confirm` is a slower trainer, which repeats the check if that found a difference.
    `out` is a folder for the picks and a val split, in the format `to`, by default their own.

    >>> pick("bdd100k", budget="10%").verdict  # doctest: +SKIP
    'beats random'
    """
    wanted = Budget.of(budget)
    check_seed(seed)
    trainer, confirm = check_trainers(trainer, confirm)
    check_export(to, out)
    if confirm is not None and not check:
        raise BoxsiftError(
            "Give --confirm or --no-check, not both: it is the check that is repeated."
        )
    if target is not None and condition:
        raise BoxsiftError("Give --target or --for, not both.")
    dataset = load(data, **reading)
    to = check_format(to or own_format(dataset))
    others = [None if each is None else load(each) for each in (target, labelled)]
    to_label = unlabelled or labelled is not None or not box_counts(dataset).any()
    if boxes and to_label:
        raise BoxsiftError("--boxes needs labels to count. Give the budget in images.")
    job = _Job(
        dataset, wanted, boxes, to_label, others[0], others[1],
        condition_named(dataset, condition) if condition else None, reading.get("split"), seed,
        LabOptions(trainer=trainer, backbone=backbone, size=size, device=device, ray=ray),
    )  # fmt: skip
    job.refuse_the_impossible()
    if out is None:
        return job.result(check).confirmed_by(confirm)
    folder, roots = Path(out).expanduser(), [each.root for each in (dataset, *others) if each]
    with atomic_folder(folder, sources=roots, overwrite=overwrite) as scratch:
        found = job.result(check).confirmed_by(confirm)
        written = export(found.dataset(), to, scratch, copy_images if images else None)
    problems = tuple(dict.fromkeys([*written.dataset.problems, *found.problems]))
    return replace(found, out=folder, notes=(*found.notes, *written.notes), problems=problems)


@dataclass(frozen=True, eq=False)
class _Job:
    """One album holds the dataset's images, and then any target's and `labelled`'s."""

    dataset: Dataset
    wanted: Budget
    in_boxes: bool
    to_label: bool
    target: Dataset | None
    labelled: Dataset | None
    condition: Condition | None
    named_split: str | None
    seed: int
    options: LabOptions

    def refuse_the_impossible(self) -> None:
        """From the labels alone, before any image is read."""
        self._budget_among(self.dataset, Roles.of(self.dataset, self.named_split))

    def result(self, check: bool) -> Pick:
        album, sides = self.album, self.sides
        aim, meets, judges, name = None, None, sides.validation, None
        scored_on = "the part that was set aside" if sides.is_made else "val"
        if self.target is not None:
            aim, judges = guide_and_judge(album, self._is("target"), sides.pool, self.seed)
            name, scored_on = f"the target {self.target.root.resolve().name}", "the target"
        elif self.condition:
            meets, name = in_target(album.dataset, self.condition.image_ids), self.condition.name
            aim, judges = sides.pool[meets[sides.pool]], judges[meets[judges]]
            scored_on += f" with {name}"
            if not len(aim):
                raise BoxsiftError(f"None of the images to choose from has {name}.")
        has_boxes = box_counts(album.dataset) > 0
        known = (self.roles.train | self._is("labelled")) & has_boxes
        suited = known if self.to_label else self.roles.usable
        picker = Picker(album, sides.pool, suited, self.seed, self.options, aim, meets)
        if self.to_label:
            picks = picker.unlabelled(self.budget, np.flatnonzero(known))
        else:
            picks = picker.labelled(self.budget, self.costs if self.in_boxes else None)
        if not len(picks):
            raise BoxsiftError(
                f"--budget {self.wanted.text}: every image has more boxes than that."
            )
        checked = self._check(picks, judges, scored_on) if check else "--no-check was given"
        found = Pick(
            images=album.dataset.images["image"].gather(picks).to_list(),
            boxes=int(box_counts(album.dataset)[picks].sum()),
            budget=self.budget,
            unit="boxes" if self.in_boxes else "images",
            candidates=len(sides.pool),
            to_label=self.to_label,
            aim=name,
            check=None if isinstance(checked, str) else checked[0],
            unchecked=checked if isinstance(checked, str) else "",
            contents=self._contents(picks),
            notes=sides.notes,
            problems=album.dataset.problems,
            export=self._export(picks),
        )
        if isinstance(checked, str) or found.verdict == "inconclusive":
            return found
        return replace(found, claims=(replace(checked[1], advice=found.advice()[0]),))

    @cached_property
    def _joined(self) -> tuple[Dataset, dict[str, pl.Series]]:
        joined, ids = self.dataset, {}
        if self.labelled is not None:
            if not box_counts(self.labelled).any():
                raise BoxsiftError(f"--labelled {self.labelled.root} has no boxes.")
            if not box_counts(joined).any():
                classes, class_ids = self.labelled.classes, self.labelled.class_ids
                joined = replace(joined, classes=classes, class_ids=class_ids)
            joined, ids["labelled"] = with_target(joined, self.labelled)
        if self.target is not None:
            target = self.target
            if not joined.classes:  # its labels could match nothing
                target = replace(target, boxes=target.boxes.clear())
            joined, ids["target"] = with_target(joined, target)
        return joined, ids

    def _is(self, name: str) -> Mask:
        ids = self._joined[1].get(name, self.dataset.images["image_id"].clear())
        return in_target(self.album.dataset, ids)

    @cached_property
    def album(self) -> Album:
        return Album(self._joined[0])

    @cached_property
    def roles(self) -> Roles:
        own = ~self._is("target") & ~self._is("labelled")
        return Roles.of(self.album.dataset, self.named_split, own)

    @cached_property
    def budget(self) -> int:
        return self._budget_among(self.album.dataset, self.roles)

    @cached_property
    def costs(self) -> Rows:
        return box_counts(self.album.dataset) if self.in_boxes else np.ones(len(self.album), int)

    @cached_property
    def sides(self) -> Sides:
        if not self.to_label:
            return set_aside(self.album, self.roles, self.budget, self.seed, self.costs)
        groups, roles = self.album.groups, self.roles
        bare = roles.train & (box_counts(self.album.dataset) == 0)
        apart = bare & ~np.isin(groups, groups[roles.val | roles.test])
        pool = np.flatnonzero(apart if apart.sum() >= max(self.budget, bare.sum() / 2) else bare)
        return Sides(pool, pool[:0], False, ())

    def _budget_among(self, dataset: Dataset, roles: Roles) -> int:
        counts = box_counts(dataset)[roles.train]
        if self.to_label and counts.all():
            raise BoxsiftError(f"{dataset.root}: every training image has boxes already.")
        if self.to_label:
            return self.wanted.among(int((counts == 0).sum()), "unlabelled image")
        if not counts.any():
            raise TooLittleError(
                f"{dataset.root}: no training image has boxes. To choose which of them to label, "
                "give --unlabelled."
            )
        if self.in_boxes:
            return self.wanted.among(int(counts.sum()), "box")
        return self.wanted.among(len(counts), "training image")

    def _check(self, picks: Rows, judges: Rows, scored_on: str) -> tuple[Check, Claim] | str:
        """The check, or why there can be none."""
        pool = self.sides.pool
        if self.to_label:
            return "they have no labels yet to train on"
        if self.costs[picks].sum() == self.costs[pool].sum():
            return "the budget takes everything that there was to choose from"
        found = None
        if groups_with_boxes(self.album, judges) >= FEWEST_GROUPS:
            lab = Lab(self.album, suited_to=self.roles.usable, **self.options)
            found = against_random(lab, picks, pool, self.costs, judges, scored_on, self.seed)
        return found or (
            f"{scored_on} has too few boxes to score on: it takes {FEWEST_GROUPS} groups that play "
            "no part in the choice"
        )

    def _contents(self, picks: Rows) -> list[Content]:
        pool = self.sides.pool
        tallies = Tallies(self._own(pool), self.album.groups[pool])
        held, there = tallies.counts[np.searchsorted(pool, picks)].sum(0), tallies.counts.sum(0)
        share = self.costs[picks].sum() / self.costs[pool].sum()
        titles = {"class": "{1}", "size": "{1} objects", "value": "{0} = {1}"}
        return [
            Content(
                titles[kind].format(*names), "images" if kind == "value" else "boxes",
                int(held[at]), float(there[at] * share),
            )
            for at, (kind, *names) in enumerate(tallies.names)
            if there[at]
        ]  # fmt: skip

    def _export(self, picks: Rows) -> Dataset:
        rows = np.union1d(picks, self.sides.val_split)
        split = pl.Series("split", np.where(np.isin(rows, picks), "train", "val"))
        chosen = self._own(rows)
        return replace(chosen, images=chosen.images.with_columns(split))

    def _own(self, rows: Rows) -> Dataset:
        ids = self.album.dataset.images["image_id"].gather(rows)
        return self.dataset.filter(pl.col("image_id").is_in(ids.implode()))
