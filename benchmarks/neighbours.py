"""Time the search for all pairs of vectors over a cosine threshold, beside exact FAISS.

    python -m venv peers && peers/bin/pip install faiss-cpu
    python benchmarks/neighbours.py --peer-python peers/bin/python [--vectors 80000 --many 1000000]

The vectors are generated to be like ResNet-18's of driving scenes: 512 values, none negative, in
clusters, with a median cosine near 0.72. One in ten is a noisy copy of another, at cosines on both
sides of the threshold. The race is at 0.94, the lowest threshold of an audit's rules and the
slowest to search; FAISS runs `IndexFlatIP.range_search`. The large run is at 0.98, at which an
audit searches whole datasets. It has 5,000 equal vectors, and its recall is measured on 2,000 rows
by brute force. Each run is a process of its own, and the time is that of the call, after a small
one. Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from processes import run

SPEEDUP, RECALL, MEGABYTES = 2.0, 0.999, 8000
LENGTH, EQUAL, CHECKED = 512, 5000, 2000


def generate(count, equal):
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.standard_normal((LENGTH, LENGTH)))[0]
    spread = np.arange(3, LENGTH + 3) ** -0.7
    mixing = (rotation * (spread / np.linalg.norm(spread))[:, None]).astype(np.float32)
    centres = random.standard_normal((40, LENGTH), np.float32)
    vectors = np.empty((count, LENGTH), np.float32)
    for start in range(0, count, 10_000):
        part = vectors[start : start + 10_000]
        causes = 0.7 * random.standard_normal(part.shape, np.float32)
        causes += 0.7 * centres[random.integers(len(centres), size=len(part))]
        copies = len(part) // 10
        noise = random.standard_normal((copies, LENGTH), np.float32)
        causes[:copies] = causes[-copies:] + noise * random.uniform(0, 0.8, (copies, 1))
        part[:] = (causes @ mixing + 0.064).clip(0)
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    vectors[random.choice(count, equal, replace=False)] = vectors[0]
    return vectors


def boxsift_pairs(vectors, threshold):
    from boxsift.statistics.neighbours import close_pairs

    return close_pairs(vectors, threshold)[0]


def faiss_pairs(vectors, threshold):
    import faiss

    index = faiss.IndexFlatIP(LENGTH)
    index.add(vectors)
    ends, _, others = index.range_search(vectors, threshold)
    pairs = np.c_[np.repeat(np.arange(len(vectors)), np.diff(ends).astype(int)), others]
    return pairs[pairs[:, 0] < pairs[:, 1]]


def codes(pairs):
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


def work(tool, count, equal, threshold, out):
    search = {"boxsift": boxsift_pairs, "faiss": faiss_pairs}[tool]
    vectors, threshold = generate(int(count), int(equal)), float(threshold)
    search(vectors[:1100], threshold)
    start = time.perf_counter()
    pairs = search(vectors, threshold)
    print(time.perf_counter() - start)
    np.save(out, codes(pairs))
    if int(equal):
        rows = np.random.default_rng(1).choice(len(vectors), CHECKED, replace=False)
        true = []
        for some in np.array_split(rows, 40):
            line, other = np.nonzero(vectors[some] @ vectors.T >= threshold)
            true.append(np.sort(np.c_[some[line], other])[some[line] != other])
        # The equal vectors make most of the pairs, and would hide any loss among the others.
        true, is_equal = np.concatenate(true), (vectors[:, :8] == vectors[0, :8]).all(1)
        print(np.isin(codes(true[~is_equal[true].all(1)]), codes(pairs)).mean())
        print(is_equal[pairs].all(1).sum() / (is_equal.sum() * (is_equal.sum() - 1) / 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--vectors", type=int, default=80_000)
    parser.add_argument("--many", type=int, default=1_000_000)
    parser.add_argument("--threshold", type=float, default=0.94)
    parser.add_argument("--many-threshold", type=float, default=0.98)
    options = parser.parse_args()
    seconds, found = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "pairs.npy")
        print("| Tool | Vectors | Seconds | Pairs | Recall | Peak MB |\n|---|---|---|---|---|---|")
        for tool, python in (("faiss", options.peer_python), ("boxsift", sys.executable)):
            job = ("--work", tool, options.vectors, 0, options.threshold, out)
            said, _, peak = run(__file__, *job, python=python)
            seconds[tool], found[tool] = float(said), np.load(out)
            recall = np.isin(found["faiss"], found[tool]).mean()
            figures = f"{seconds[tool]:.2f} | {len(found[tool]):,} | {recall:.5f} | {peak:,.0f}"
            print(f"| {tool} | {options.vectors:,} | {figures} |", flush=True)
        job = ("--work", "boxsift", options.many, EQUAL, options.many_threshold, out)
        said, _, peak = run(__file__, *job)
        long, sampled, equal = map(float, said.split())
        figures = f"{long:.2f} | {len(np.load(out)):,} | {sampled:.5f} | {peak:,.0f}"
        print(f"| boxsift | {options.many:,}, {EQUAL:,} equal | {figures} |")
    ratio = seconds["faiss"] / seconds["boxsift"]
    print(f"\n{ratio:.1f} times the speed of FAISS; {equal:.1%} of the equal pairs found.")
    return ratio < SPEEDUP or recall < RECALL or equal < 1 or peak > MEGABYTES


if __name__ == "__main__":
    sys.exit(work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else int(main()))
