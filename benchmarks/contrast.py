"""Checks `contrast` against statsmodels and on placebos, and times the command.

    python -m venv peers && peers/bin/pip install statsmodels
    python benchmarks/contrast.py agreement ../shared/data/bdd100k --peer-python peers/bin/python
    python benchmarks/contrast.py placebo ../shared/data/bdd100k [--runs 1000]
    python benchmarks/contrast.py speed ../shared/data/bdd100k

agreement: statsmodels computes T² on the very samples that `contrast` drew.

placebo: values are dealt at random, by group and then by image, to between 8% and 50%. About 1 in
20 should have p <= 0.05. The control is the same test on images drawn without regard to groups.

speed: the whole command, once to fill the cache and then the best of three. Exits 1 if a target is
missed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from processes import run
from scipy.stats import binom

import boxsift
from boxsift.analyses.conditions import conditions
from boxsift.analyses.contrast import Space
from boxsift.analyses.domains.questions import Question
from boxsift.experiments.album import Album
from boxsift.statistics.hotelling import hotelling

SHARES, PERMUTATIONS, SECONDS = (0.08, 0.15, 0.3, 0.5), 99, 5
PEER = """
import json, sys, numpy as np
from statsmodels.stats.multivariate import test_mvmean_2indep as test
print(json.dumps([float(test(*pair).t2) for pair in np.load(sys.argv[1]).values()]))
"""


def agreement(options):
    with patch("boxsift.analyses.contrast.hotelling", wraps=hotelling) as spy:
        looks = boxsift.contrast(options.data).results
    samples = [[x[is_own], x[~is_own]] for x, is_own, *_ in (c.args for c in spy.call_args_list)]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "samples.npz", *samples)
        theirs = run("-c", PEER, Path(folder) / "samples.npz", python=options.peer_python)[0]
    ours = sorted(look.difference.t2 for look in looks if look.difference)
    furthest = np.abs(np.divide(ours, sorted(json.loads(theirs))) - 1).max()
    print(f"{len(ours)} values; the largest relative difference in T² is {furthest:.1e}")
    return furthest < 1e-8


def placebo(options):
    album = Album(boxsift.load(options.data))
    space, count = Space.of(album, None, None), len(album)
    others = {name: conditions(album.dataset, name) for name in album.dataset.attributes}
    blind = Space(space.points, space.explained, np.arange(count))
    is_met = True
    for dealt_by, units in {"group": album.groups, "image": np.arange(count)}.items():
        for name, tested in {"boxsift": space, "control": blind}.items():
            if (dealt_by, name) == ("image", "control"):
                continue
            p = []
            for seed in range(options.runs):
                luck = np.random.default_rng(seed).random(units.max() + 1)[units]
                column = pl.Series(np.where(luck < SHARES[seed % len(SHARES)], "yes", "no"))
                look = tested.look(
                    Question("placebo", "yes", 0), column, others, PERMUTATIONS, seed
                )
                p += [look.difference.p] if look.difference else []
            flagged, (low, high) = (
                sum(each <= 0.05 for each in p),
                binom.interval(0.99, len(p), 0.05),
            )
            print(
                f"dealt by {dealt_by}, {name}: {flagged} of {len(p)} flagged "
                f"({flagged / len(p):.1%}); by chance, {low:.0f} to {high:.0f}",
                flush=True,
            )
            is_met &= name == "control" or low <= flagged <= high
    return is_met


def speed(options):
    runs = [run("-m", "boxsift", "contrast", options.data, "--json") for _ in range(4)]
    seconds = min(seconds for _, seconds, _ in runs[1:])
    values = len(json.loads(runs[-1][0])["results"])
    print(f"{values} values in {seconds:.2f} s and {runs[-1][2]:.0f} MB; target {SECONDS} s")
    return seconds < SECONDS


if __name__ == "__main__":
    checks = {check.__name__: check for check in (agreement, placebo, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--peer-python", default=sys.executable)
    options = parser.parse_args()
    is_met = checks[options.check](options)
    print("Target met." if is_met else "Target MISSED.")
    sys.exit(not is_met)
