"""Does the probe rank training sets as a slow trainer does? Exits 1 if a target is missed.

    python benchmarks/agreement.py BDD [--trainer detector] [--images 400] [--seeds 2]

Ten subsets of train, of one size and fixed by rule, are each trained by both, and scored on val
over the six commonest classes. A condition's effect is the two random sets' AP50 on its val images,
minus that of the set without it. `--keep FOLDER` holds the slow trainer's detections, so that a
changed probe can be compared with them at once.
"""

import argparse
import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import boxsift
from boxsift import storage
from boxsift.analyses.conditions import conditions
from boxsift.analyses.picking.picker import Picker
from boxsift.analyses.subsets.scoring import difference
from boxsift.analyses.subsets.sides import Roles, box_counts, set_aside
from boxsift.boxes import Detections
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import Comparison
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.wording import interval, points

LEAST_SPEARMAN = 0.8
CONDITIONS = {
    "night": "timeofday",
    "daytime": "timeofday",
    "rainy": "weather",
    "highway": "scene",
    "city street": "scene",
}
RANDOM = ("random 1", "random 2")


def subsets(album, pool, usable, has, size):
    random, boxes = np.random.default_rng(0), box_counts(album.dataset)
    sets = {f"no {value}": random.permutation(pool[~has[value][pool]]) for value in CONDITIONS}
    shuffled = random.permutation(pool)
    by_boxes = shuffled[np.argsort(boxes[shuffled], kind="stable")]
    sets |= {"most boxes": by_boxes[::-1], "fewest boxes": by_boxes}
    sets["picked"] = Picker(album, pool, usable, 0, {}).labelled(size, None)
    sets |= {name: random.permutation(pool) for name in RANDOM}
    return {name: np.sort(rows[:size]) for name, rows in sets.items()}


def trained(lab, sets, validation, seeds, effort, keep=None):
    """For each subset, each seed's detections."""
    jobs = {
        (name, seed): Trial(rows, validation, seed, effort)
        for seed, (name, rows) in product(range(seeds), sets.items())
    }
    files = {
        job: keep / f"{storage.digest(lab.trainer, *vars(trial).values())}.npz"
        for job, trial in jobs.items()
        if keep
    }
    found = {job: Detections(**np.load(file)) for job, file in files.items() if file.exists()}
    waiting = [job for job in jobs if job not in found]
    for job, detections in zip(waiting, lab.run([jobs[job] for job in waiting]), strict=True):
        found[job] = detections
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            np.savez(files[job], **vars(detections))
    return {name: [found[name, seed] for seed in range(seeds)] for name in sets}


def ap50s(lab, classes, validation, found):
    """Subsets x seeds."""

    def one(detections):
        twice = [detections] * 2
        return difference(lab, classes, [validation] * 2, twice, twice).ap50_with

    return 100 * np.array([[one(each) for each in seeds] for seeds in found.values()])


def effects(lab, classes, validation, has, found):
    seeds = len(found[RANDOM[0]])
    with_it = [found[RANDOM[seed % 2]][seed] for seed in range(seeds)]
    for value in CONDITIONS:
        arms = with_it, found[f"no {value}"]
        comparison = Comparison(lab.truth, lab.album.groups, classes, [validation] * seeds, arms)
        yield comparison.effect(has[value][comparison.image], classes)


def mean_spearman(pairs):
    return np.mean([spearmanr(first, second).statistic for first, second in pairs])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--trainer", default="detector")
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=2, help="2 or more")
    parser.add_argument("--effort", type=float, default=1, help="the probe's; pick trains at 3")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()

    album = Album(boxsift.load(options.data))
    roles = Roles.of(album.dataset, None)
    sides = set_aside(album, roles, 1, 0)
    has = {
        value: (conditions(album.dataset, attribute) == value).fill_null(False).to_numpy()
        for value, attribute in CONDITIONS.items()
    }
    sets, val = subsets(album, sides.pool, roles.usable, has, options.images), sides.validation
    fast, slow = (Lab(album, suited_to=roles.usable, trainer=t) for t in ("probe", options.trainer))
    labels = fast.truth.label[~fast.truth.ignore & np.isin(fast.truth.image, sides.pool)]
    classes = np.argsort(-np.bincount(labels), kind="stable")[:6].tolist()
    found = [
        trained(fast, sets, val, options.seeds, options.effort),
        trained(slow, sets, val, options.seeds, 1.0, options.keep),
    ]

    probe, other = (ap50s(fast, classes, val, each) for each in found)
    for name, first, second in zip(sets, probe.round(1), other.round(1), strict=True):
        print(f"{name:16} probe {first}  {slow.trainer} {second}")
    agreement = spearmanr(probe.mean(axis=1), other.mean(axis=1)).statistic
    print(f"Spearman of the means over seeds: {agreement:.2f}")
    print(f"One seed against one: {mean_spearman(product(probe.T, other.T)):.2f}")
    print(f"The {slow.trainer} against itself: {mean_spearman(combinations(other.T, 2)):.2f}")
    print(f"The probe against itself: {mean_spearman(combinations(probe.T, 2)):.2f}")

    signs_agree = True
    both = (effects(fast, classes, val, has, each) for each in found)
    for value, *pair in zip(CONDITIONS, *both, strict=True):
        print(f"{value:16}", *(f"{points(e.effect)} ({interval(e)}), p {e.p:.3f} " for e in pair))
        signs_agree &= any(e.p >= 0.05 for e in pair) or pair[0].effect * pair[1].effect > 0
    if agreement < LEAST_SPEARMAN or not signs_agree:
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
