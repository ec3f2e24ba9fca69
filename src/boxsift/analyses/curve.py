"""`curve`: would more data help? AP50 at several training sizes, on groups that none saw."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from boxsift.analyses.arguments import check_margin, check_seed, require
from boxsift.analyses.confirming.claims import Claim, Plan, learned_nothing
from boxsift.analyses.confirming.retraining import check_trainers
from boxsift.analyses.confirming.screened import Screened
from boxsift.analyses.result import Table
from boxsift.analyses.saving import claim_folder, save_results
from boxsift.analyses.stats import problem_tables
from boxsift.analyses.subsets.scoring import (
    MOST_SCORED,
    difference,
    first_of,
    planned,
    room_for,
    scored_classes,
    trial,
)
from boxsift.analyses.subsets.sides import Roles, Rows, box_counts, clean_val, groups_with_boxes
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import TooLittleError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers import TrainerChoice
from boxsift.formats.loading import ReadOptions, load
from boxsift.sampling.folds import group_folds
from boxsift.statistics.effects import Effect
from boxsift.wording import counted, interval, points

Verdict = Literal["more data helps", "levelled off", "inconclusive"]
REPEATS, HALVINGS, SMALLEST_SET, USUAL_MOST = 5, 3, 8, 5000
_FEWEST_TO_SCORE = 200  # images; with a smaller val, folds over everything say more


@dataclass(frozen=True)
class Point:
    images: int
    ap50: float
    gain: Effect | None  # over the point before, which has half the images


@dataclass(frozen=True)
class Curve(Screened):
    """`points` run from the smallest training set to the largest."""

    points: list[Point]
    available: int  # the images that could have been trained on
    is_capped: bool  # so many that the curve stops short of them
    margin: float
    scored_images: int
    scored_on: Literal["val", "folds"]
    classes: list[str]
    trainer: str
    problems: tuple[Problem, ...] = field(repr=False)

    @property
    def gain(self) -> Effect:
        """From the last doubling."""
        assert self.points[-1].gain
        return self.points[-1].gain

    @property
    def verdict(self) -> Verdict:
        if learned_nothing(self.gain):
            return "inconclusive"
        if self.gain.high <= self.margin:
            return "levelled off"
        return "more data helps" if self.gain.low > 0 and not self.is_capped else "inconclusive"

    def finding(self) -> str:
        if learned_nothing(self.gain):
            return (
                f"The {self.trainer} learned next to nothing (AP50 "
                f"{100 * self.points[-1].ap50:.1f}), so the curve cannot say if more data helps."
            )
        if self.verdict == "levelled off":
            return f"The curve has levelled off: {self._doubling()}."
        if self.verdict == "more data helps":
            return f"The curve is still rising: {self._doubling()}."
        if self.gain.low > 0:
            return (
                f"The curve is still rising where it stops, short of all {self.available:,} "
                f"images: {self._doubling()}. Raise --most to follow it further."
            )
        return f"It is unclear if more data helps: {self._doubling()}."

    def method(self) -> str:
        where = "of val" if self.scored_on == "val" else f"in {REPEATS} folds"
        return (
            f"Each size was trained {REPEATS} times, on groups drawn at random, and scored over "
            f"{counted(len(self.classes), 'class')} on {counted(self.scored_images, 'image')} "
            f"{where}, from groups that it never saw. A larger model than the {self.trainer} may "
            "gain for longer."
        )

    def advice(self) -> list[str]:
        openings = {
            "more data helps": "Collect more images like these, from new scenes",
            "levelled off": "Do not count on more images like these to help",
        }
        opening = openings.get(self.verdict)
        return self._amended([f"{opening}: {self._doubling()}."]) if opening else []

    def to_dict(self) -> dict[str, Any]:
        def gain(effect: Effect | None) -> dict[str, float | None]:
            names = {"gain": "effect", "low": "low", "high": "high", "p": "p"}
            return {key: getattr(effect, name, None) for key, name in names.items()}

        values = self._values()
        values["points"] = [
            {"images": p.images, "ap50": p.ap50} | gain(p.gain) for p in self.points
        ]
        values["problems"] = list(values["problems"])
        return {"verdict": self.verdict, "finding": self.finding()} | gain(self.gain) | values

    def tables(self) -> list[Table]:
        rows = [
            [f"{p.images:,}", f"{100 * p.ap50:.1f}"]
            + ([points(p.gain.effect), interval(p.gain)] if p.gain else ["", ""])
            for p in self.points
        ]
        columns, note = ["images", "AP50", "gain", "95% interval"], [self.finding(), self.method()]
        table = Table("Would more data help?", columns, rows, "\n".join(note))
        return [table, *self._confirmation_tables(), *problem_tables(self.problems)]

    def _doubling(self) -> str:
        half, whole = (point.images for point in self.points[-2:])
        return (
            f"going from {half:,} to {whole:,} images changed AP50 by {points(self.gain.effect)} "
            f"points ({interval(self.gain)})"
        )


def curve(
    data: Dataset | str | PathLike[str],
    *,
    most: int | None = None,
    margin: float = 0.01,
    seed: int = 0,
    trainer: TrainerChoice = None,
    confirm: TrainerChoice = None,
    backbone: str | None = None,
    size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: str | PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> Curve:
    """Train on all the training images, up to `most` (5,000), and on a half, quarter and eighth.

    The verdict rests on the gain from the last doubling. One that is surely under `margin`, in AP50
    from 0 to 1, is "levelled off". `confirm` is a slower trainer, which repeats that doubling.
    `out` is a folder for `results.json`.

    >>> curve("bdd100k").verdict  # doctest: +SKIP
    'more data helps'
    """
    check_seed(seed)
    check_margin(margin)
    trainer, confirm = check_trainers(trainer, confirm)
    require("most", most, most is None or most >= 2 * SMALLEST_SET, f"{2 * SMALLEST_SET} or more")
    dataset, folder = load(data, **reading), None if out is None else Path(out).expanduser()
    Roles.of(dataset, reading.get("split"))
    if folder:
        claim_folder(folder, dataset.root)
    album, random = Album(dataset), np.random.default_rng([seed, 5])
    roles = Roles.of(album.dataset, reading.get("split"))
    lab = Lab(
        album,
        suited_to=roles.usable,
        trainer=trainer,
        backbone=backbone,
        size=size,
        device=device,
        ray=ray,
    )
    val, room = clean_val(album, roles), room_for(lab, np.flatnonzero(roles.usable))
    most = most or min(USUAL_MOST, room)
    if val is not None and val.sum() >= _FEWEST_TO_SCORE:
        most_scored = min(MOST_SCORED, room // 2)
        available, rows = int(roles.train.sum()), first_of(album, np.flatnonzero(roles.train), most)
        pools, scored = (
            [rows] * REPEATS,
            [first_of(album, np.flatnonzero(val), most_scored)] * REPEATS,
        )
    else:
        val, available = None, int(roles.usable.sum())
        rows = first_of(album, np.flatnonzero(roles.usable), most * REPEATS // (REPEATS - 1))
        pools, scored = _folds(album, rows, random)

    largest, every_scored = min(most, *map(len, pools)), np.unique(np.concatenate(scored))
    sizes = [largest >> n for n in range(HALVINGS, -1, -1) if largest >> n >= SMALLEST_SET]
    too_little = TooLittleError(
        f"{dataset.root} has too little for a curve, which takes {2 * SMALLEST_SET} images to "
        f"train on and others to score on, with boxes in {FEWEST_GROUPS} groups."
    )
    classes = scored_classes(lab, rows, largest // 2, every_scored)
    if len(sizes) < 2 or not classes or groups_with_boxes(album, every_scored) < FEWEST_GROUPS:
        raise too_little
    orders = [_by_group(pool, album.groups, random) for pool in pools]
    trials = [trial(lab, orders[n][:s], scored[n], seed, n) for s in sizes for n in range(REPEATS)]
    found = list(lab.run(trials[::-1]))[::-1]  # the longest first, so that all cores end together
    arms = [found[start : start + REPEATS] for start in range(0, len(found), REPEATS)]
    gains = [difference(lab, classes, scored, more, fewer) for fewer, more in pairwise(arms)]
    if gains[0] is None:
        raise too_little
    rest = [
        Point(s, gain.ap50_with, gain) for s, gain in zip(sizes[1:], gains, strict=True) if gain
    ]
    result = Curve(
        [Point(sizes[0], gains[0].ap50_without, None), *rest], available,
        available > 1.5 * len(rows), margin, len(every_scored), "folds" if val is None else "val",
        [dataset.classes[label] for label in classes], lab.trainer, album.dataset.problems,
    )  # fmt: skip
    plan = planned(trials[-REPEATS:], trials[-2 * REPEATS : -REPEATS], classes)
    result = replace(result, claims=_claims(result, lab, plan)).confirmed_by(confirm)
    if folder:
        save_results(folder, result)
    return result


def _claims(result: Curve, lab: Lab, plan: Callable[[], Plan]) -> tuple[Claim, ...]:
    if result.verdict == "inconclusive":
        return ()
    claim = Claim("curve", "more data helps", result.advice()[0], result.gain, lab, plan)
    if result.verdict == "levelled off":
        claim = replace(claim, statement="more data adds little", side="below", bound=result.margin)
    return (claim,)


def _folds(album: Album, rows: Rows, random: np.random.Generator) -> tuple[list[Rows], list[Rows]]:
    """For each repeat, the rows to train on and the rows to score on."""
    has_boxes = box_counts(album.dataset)[rows] > 0
    fold = group_folds(album.groups[rows], has_boxes, np.zeros_like(rows), REPEATS, random)
    return [rows[fold != n] for n in range(REPEATS)], [rows[fold == n] for n in range(REPEATS)]


def _by_group(rows: Rows, groups: Rows, random: np.random.Generator) -> Rows:
    """Whole groups in a random order: more data means new scenes, not more frames of old ones."""
    return rows[
        np.lexsort((random.random(len(rows)), random.random(groups.max() + 1)[groups[rows]]))
    ]
