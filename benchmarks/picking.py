"""Measures `pick` against other ways to choose, and times it on a large dataset.

    python benchmarks/picking.py val ../shared/data/bdd100k
    python benchmarks/picking.py detector ../shared/data/bdd100k --budget 10% --seeds 3 --effort 1
    python benchmarks/picking.py candidates ../shared/data/bdd100k
    python benchmarks/picking.py labelling ../shared/data/bdd100k
    python benchmarks/picking.py others ../shared/data/pool/topview-traffic
    python benchmarks/picking.py scale --images 80000

val: picks from train against random sets, random sets twice the size and A1 to A3, and at equal
boxes, scored on val over the six commonest classes. Each seed picks anew.
detector: the same picks and random sets, trained with the fine-tuned detector.
candidates, labelling: other pickers, and picking without labels. These never touch val: a quarter
of train's groups is held out to score on.
others: five folds over the groups of a small dataset; each picks from four and scores on the fifth.
scale: the time of `boxsift pick` on generated images, once their features are cached.

All but `scale` use the ordinary cache, so they resume. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from processes import run

import boxsift
from boxsift import storage
from boxsift.analyses.comparing.domains import domain_columns, merged
from boxsift.analyses.picking.picker import Picker
from boxsift.analyses.subsets.budget import Budget
from boxsift.analyses.subsets.scoring import difference, scored_classes, trial
from boxsift.analyses.subsets.sides import Roles, box_counts, set_aside
from boxsift.experiments.album import Album
from boxsift.experiments.lab import Lab
from boxsift.sampling.folds import group_folds
from boxsift.sampling.samplers import sampler_named
from boxsift.sampling.stock import Stock
from boxsift.wording import interval, points

LEAST_GAIN, MOST_SECONDS = 0.02, 120


class Bench:
    """Each seed has a pool to choose from and images to score on."""

    def __init__(self, options, trainer="probe"):
        self.album = album = Album(boxsift.load(options.data))
        self.roles, self.effort = Roles.of(album.dataset, None), options.effort
        self.lab = Lab(album, suited_to=self.roles.usable, trainer=trainer, device=options.device)
        self.boxes, self.seeds = box_counts(album.dataset), range(options.seeds)
        self.budgets = [Budget.of(text) for text in options.budget]
        sides = set_aside(album, self.roles, 1, 0)
        self.use([sides.pool] * options.seeds, [sides.validation] * options.seeds)

    def use(self, pools, scored):
        self.pools, self.scored = pools, scored
        usable = self.roles.usable
        self.pickers = [Picker(self.album, pools[s], usable, s, {}) for s in self.seeds]
        self.coverage = cache(lambda seed, picks: self.pickers[seed].coverage(picks))
        truth = self.lab.truth
        labels = truth.label[~truth.ignore & np.isin(truth.image, pools[0])]
        self.classes = np.argsort(-np.bincount(labels), kind="stable")[:6].tolist()

    def folds(self, rows, count):
        groups, random = self.album.groups[rows], np.random.default_rng(0)
        return group_folds(groups, self.boxes[rows] > 0, np.zeros_like(rows), count, random)

    def develop(self):
        train = np.flatnonzero(self.roles.train)
        is_held = self.folds(train, 4) == 0
        self.use([train[~is_held]] * len(self.seeds), [train[is_held]] * len(self.seeds))

    def sample(self, name, budget, times=1):
        codes = merged(domain_columns(self.album.dataset), {})[0]
        sets = []
        for seed, pool in enumerate(self.pools):
            size = times * budget.among(len(pool), "image")
            stock = Stock(codes, self.boxes, lambda s=seed, n=size: self.coverage(s, n))
            sets.append(sampler_named(name).sample(stock, pool, size, np.random.default_rng(seed)))
        return sets

    def picks_by_boxes(self, like):
        return [
            self.coverage(seed, len(rows)).choose(pool, self.boxes[rows].sum(), self.boxes)
            for seed, (pool, rows) in enumerate(zip(self.pools, like, strict=True))
        ]

    def train(self, sets):
        trials = [trial(self.lab, rows, self.scored[s], 0, s) for s, rows in enumerate(sets)]
        trials = [replace(each, effort=self.effort or each.effort) for each in trials]
        return sets, list(self.lab.run(trials))

    def show(self, name, arm, rival_name, rival):
        effect = difference(self.lab, self.classes, self.scored, arm[1], rival[1])

        def described(name, sets, ap50):
            images, boxes = np.mean([(len(rows), self.boxes[rows].sum()) for rows in sets], axis=0)
            return f"{name} ({images:.0f} images, {boxes:.0f} boxes) {100 * ap50:.1f}"

        print(
            f"  {described(name, arm[0], effect.ap50_with):58} against "
            f"{described(rival_name, rival[0], effect.ap50_without):56} "
            f"{points(effect.effect)} ({interval(effect)})",
            flush=True,
        )
        return effect


def val(options):
    bench, is_met = Bench(options), True
    for budget in bench.budgets:
        print(budget.text)
        picks, random = (bench.train(bench.sample(name, budget)) for name in ("pick", "random"))
        first = bench.show("pick", picks, "random", random)
        bench.show("pick", picks, "twice the size", bench.train(bench.sample("random", budget, 2)))
        effects = [
            bench.show("pick", picks, name, bench.train(bench.sample(name, budget)))
            for name in ("powerset", "most_instances", "iterative")
        ]
        by_boxes = bench.train(bench.picks_by_boxes(random[0]))
        effects.append(bench.show("pick --boxes", by_boxes, "random", random))
        is_met &= first.effect >= LEAST_GAIN and all(each.low > 0 for each in [first, *effects])
    return is_met


def detector(options):
    bench, is_met = Bench(options, "detector"), True
    for budget in bench.budgets:
        print(budget.text)
        picks, random = (bench.train(bench.sample(name, budget)) for name in ("pick", "random"))
        is_met &= bench.show("pick", picks, "random", random).effect > 0
    return is_met


def others(options):
    bench, is_met = Bench(options), True
    rows = np.flatnonzero(bench.roles.usable)
    fold = bench.folds(rows, options.seeds)
    bench.use([rows[fold != s] for s in bench.seeds], [rows[fold == s] for s in bench.seeds])
    for budget in bench.budgets:
        bench.classes = scored_classes(bench.lab, rows, budget.among(len(rows), "image"), rows)
        print(budget.text, [bench.album.dataset.classes[label] for label in bench.classes])
        picks, random = (bench.train(bench.sample(name, budget)) for name in ("pick", "random"))
        is_met &= bench.show("pick", picks, "random", random).high > 0
    return is_met


def candidates(options):
    from picking_rivals import RIVALS

    bench = Bench(options)
    bench.develop()
    for budget in bench.budgets:
        random = bench.train(bench.sample("random", budget))
        print(budget.text, "at equal images, and then at equal boxes")
        bench.show("pick", bench.train(bench.sample("pick", budget)), "random", random)
        bench.show("pick", bench.train(bench.picks_by_boxes(random[0])), "random", random)
        for name in options.only or RIVALS:
            for costs in (np.ones_like(bench.boxes), bench.boxes):
                sets = [
                    RIVALS[name](bench, seed, costs, costs[rows].sum())
                    for seed, rows in enumerate(random[0])
                ]
                bench.show(name, bench.train(sets), "random", random)
    return True


def labelling(options):
    """Labels are hidden until their images are picked."""
    bench = Bench(options)
    bench.develop()
    for budget in bench.budgets:
        random = bench.train(bench.sample("random", budget))
        print(budget.text)
        for name, share in (("no labels", 0), ("half labelled at random", 0.5)):
            sets = []
            for picker, rows in zip(bench.pickers, random[0], strict=True):
                known = np.sort(rows[: int(share * len(rows))])
                rest = replace(picker, pool=np.setdiff1d(picker.pool, known))
                sets.append(np.append(known, rest.unlabelled(len(rows) - len(known), known)))
            bench.show(name, bench.train(sets), "random", random)
    return True


def scale(options):
    from boxsift.workflows.shapes import write_shapes

    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        os.environ["BOXSIFT_CACHE"], data = str(home / "cache"), options.data or home / "shapes"
        if not data.exists():
            write_shapes(data, options.images, seed=0)
        command = ["-m", "boxsift", "pick", data, "--budget", options.budget[-1], "--json"]
        if not storage.entries("features"):
            print(f"From an empty cache: {run(*command)[1]:.0f} s", flush=True)
        shutil.rmtree(storage.cache_folder() / "trials", ignore_errors=True)
        _, seconds, peak = run(*command)
        cached = sum(
            each.st_size for kind in storage.KINDS for each in storage.usage(kind).values()
        )
    print(
        f"From cached features: {seconds:.0f} s, {peak:.0f} MB; the cache is {cached / 1e9:.1f} GB"
    )
    return seconds < MOST_SECONDS


def main():
    checks = {each.__name__: each for each in (val, detector, candidates, labelling, others, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--budget", nargs="+", default=["10%", "25%"])
    parser.add_argument("--seeds", type=int, default=5, help="2 or more")
    parser.add_argument("--effort", type=float, help="3 for the probe and 1 for the detector")
    parser.add_argument("--device")
    parser.add_argument("--only", nargs="+", help="of the candidates")
    parser.add_argument("--images", type=int, default=80_000, help="for scale")
    parser.add_argument("--keep", type=Path, help="a folder that keeps scale's images and cache")
    options = parser.parse_args()
    if options.data is None and options.check != "scale":
        parser.error("give a dataset")
    if not checks[options.check](options):
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
