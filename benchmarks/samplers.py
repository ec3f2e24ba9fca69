"""Time iterative stratification beside the `iterative-stratification` package.

    python -m venv peers && peers/bin/pip install iterative-stratification
    python benchmarks/samplers.py --peer-python peers/bin/python [--rows 80000]

Both halve the same rows x 15 labels: three attributes with one value each, in about BDD100K's
shares, and then 15 labels that occur independently. Each tool runs in a process of its own. The
time is the best of five calls, after a first that loads compiled code. The gap is the largest
distance of a label's count in the sample from half its total. Exits 1 if a target is missed.
"""

import argparse
import json
import sys
import time

import numpy as np
from processes import run

TARGET, CALLS = 2.0, 5
SHARES = (
    (0.53, 0.39, 0.075, 0.005),
    (0.54, 0.12, 0.12, 0.075, 0.073, 0.07, 0.002),
    (0.61, 0.25, 0.13, 0.01),
)


def tables(rows):
    random = np.random.default_rng(0)
    one_hot = [np.eye(len(p), dtype=bool)[random.choice(len(p), rows, p=p)] for p in SHARES]
    independent = random.random((rows, 15)) < np.geomspace(0.002, 0.6, 15)
    return {"attributes": np.hstack(one_hot), "independent labels": independent}


def by_boxsift(labels, seed):
    from boxsift.sampling.samplers.iterative import stratify

    half = len(labels) // 2
    return stratify(labels, [half, len(labels) - half], np.random.default_rng(seed))


def by_peer(labels, seed):
    from iterstrat.ml_stratifiers import IterativeStratification

    return IterativeStratification(labels, np.array([0.5, 0.5]), np.random.RandomState(seed))


def measure(stratify, rows):
    figures = {}
    for name, labels in tables(rows).items():
        stratify(labels[:100], 0)
        seconds, gaps, misses = [], [], []
        for seed in range(CALLS):
            start = time.perf_counter()
            taken = stratify(labels, seed) == 0
            seconds.append(time.perf_counter() - start)
            gaps.append(np.abs(labels[taken].sum(axis=0) - labels.sum(axis=0) / 2).max())
            misses.append(abs(int(taken.sum()) - rows // 2))
        figures[name] = min(seconds), float(np.mean(gaps)), max(misses)
    return figures


def main():
    tools = {"boxsift": by_boxsift, "peer": by_peer}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--rows", type=int, default=80_000)
    parser.add_argument("--tool", choices=tools, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tool:
        print(json.dumps(measure(tools[options.tool], options.rows)))
        return
    ours, theirs = (
        json.loads(run(__file__, "--rows", options.rows, "--tool", tool, python=python)[0])
        for tool, python in zip(tools, (sys.executable, options.peer_python), strict=True)
    )
    is_met = True
    for name in ours:
        for tool, (seconds, gap, miss) in zip(tools, (ours[name], theirs[name]), strict=True):
            print(f"{name:19} {tool:8} {1000 * seconds:7.1f} ms  gap {gap:.1f}  size off by {miss}")
        print(f"{theirs[name][0] / ours[name][0]:.0f} times as fast")
        is_met &= theirs[name][0] >= TARGET * ours[name][0] and ours[name][1] <= theirs[name][1] + 1
    if not is_met:
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
