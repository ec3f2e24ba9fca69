"""Time COCO box scoring, loading included, beside the fastest outside scorers.

    pip install ultrafast-pycocotools hotcoco
    python benchmarks/scoring.py [--images 10000] [--classes 80] [--decimals 2]

Each tool runs in a process of its own. "Call" is load + score in a process that has already scored
a small set, as in a training loop. "Process" is a fresh Python from start to exit. Each figure is
the best of `--repeats`. Exits 1 if the scores differ or a target is missed. Peak memory is read
from the operating system where it has `os.wait4`.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from processes import run

PEERS = ("ultrafast_pycocotools", "hotcoco")
TARGET = 2.0  # times the fastest peer, per call
WIDTH, HEIGHT = 1280, 720


def generate(folder, images, classes, decimals):
    """About 18 true boxes and exactly 100 detections an image, near misses and repeats included."""
    import msgspec
    import numpy as np

    random = np.random.default_rng(0)
    frequency = 1 / np.arange(1, classes + 1)

    def random_boxes(count):
        sides = np.exp(random.normal(3.8, 0.8, (count, 1)) + random.normal(0, 0.3, (count, 2)))
        sides = sides.clip(2, 600)
        corners = random.random((count, 2)) * ([WIDTH, HEIGHT] - sides)
        labels = random.choice(classes, count, p=frequency / frequency.sum()) + 1
        return np.hstack([corners, sides]), labels

    def written(values, digits):
        return (values.astype(np.float32) if decimals is None else values.round(digits)).tolist()

    counts = random.poisson(17, images) + 1
    true_image = np.repeat(np.arange(images), counts)
    true_box, true_label = random_boxes(len(true_image))
    image = np.repeat(np.arange(images), 100)
    box, label = random_boxes(len(image))
    source = (np.cumsum(counts) - counts)[image] + random.integers(counts[image])
    near, error = random.random(len(image)) < 0.4, random.uniform(0.02, 0.3, len(image))
    shift = random.normal(0, error[:, None], box.shape) * true_box[source][:, [2, 3, 2, 3]]
    box[near], label[near] = np.abs(true_box[source] + shift)[near], true_label[source][near]
    score = random.random(len(image)) * np.where(near, 1 - 3 * error, 0.4)

    crowd = (random.random(len(true_image)) < 0.01).astype(int)
    true = zip(
        true_image.tolist(), true_label.tolist(), true_box.round(2).tolist(), crowd.tolist(),
        strict=True,
    )  # fmt: skip
    truth = {
        "images": [
            {"id": i + 1, "file_name": f"{i + 1:012}.jpg", "width": WIDTH, "height": HEIGHT}
            for i in range(images)
        ],
        "categories": [{"id": i + 1, "name": f"class {i + 1}"} for i in range(classes)],
        "annotations": [
            {"id": n, "image_id": i + 1, "category_id": c, "bbox": b, "iscrowd": is_crowd}
            | {"area": round(b[2] * b[3], 2)}
            for n, (i, c, b, is_crowd) in enumerate(true, 1)
        ],
    }
    found = zip(
        image.tolist(), label.tolist(), written(box, decimals), written(score, 5), strict=True
    )
    results = [{"image_id": i + 1, "category_id": c, "bbox": b, "score": s} for i, c, b, s in found]
    folder.mkdir()
    (folder / "truth.json").write_bytes(msgspec.json.encode(truth))
    (folder / "results.json").write_bytes(msgspec.json.encode(results))


def score(tool, folder):
    """The twelve COCO figures."""
    truth, results = str(folder / "truth.json"), str(folder / "results.json")
    library = import_module(tool)
    if tool == "boxsift":
        return list(library.evaluate(truth, results).figures().values())
    labels = library.COCO(truth)
    evaluator = library.COCOeval(labels, labels.loadRes(results), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return [float(figure) for figure in evaluator.stats]


def work(tool, *folders):
    """Score each folder, and print the time and the figures of the last."""
    with contextlib.redirect_stdout(sys.stderr):
        for folder in folders:
            start = time.perf_counter()
            figures = score(tool, Path(folder))
            seconds = time.perf_counter() - start
    print("\n" + json.dumps({"seconds": seconds, "figures": figures}))


def measure(small, large, repeats):
    """For each tool, the figures and the best call time, process time and peak memory."""
    rounds, figures = {}, {}
    for _ in range(repeats):
        for tool in ("boxsift", *PEERS):
            warm = json.loads(run(__file__, "--work", tool, small, large)[0].splitlines()[-1])
            figures[tool] = warm["figures"]
            _, seconds, peak = run(__file__, "--work", tool, large)
            rounds.setdefault(tool, []).append((warm["seconds"], seconds, peak))
        files = large / "truth.json", large / "results.json"
        output, seconds, peak = run("-m", "boxsift", "evaluate", *files, "--json")
        figures["boxsift evaluate"] = list(json.loads(output).values())[:12]
        rounds.setdefault("boxsift evaluate", []).append((float("nan"), seconds, peak))
    best = {tool: [min(column) for column in zip(*r, strict=True)] for tool, r in rounds.items()}
    return figures, best


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=10_000, help="100 detections each")
    parser.add_argument("--classes", type=int, default=80)
    parser.add_argument("--decimals", type=int, help="round boxes; default: as float32 prints")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", nargs="+", help=argparse.SUPPRESS)
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work(*options.work)
    if options.generate:
        for name, images in (("small", 20), ("large", options.images)):
            generate(options.generate / name, images, options.classes, options.decimals)
        return 0

    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts from its parent's, so the parent stays small.
        run(__file__, *sys.argv[1:], "--generate", scratch)
        small, large = Path(scratch, "small"), Path(scratch, "large")
        megabytes = (large / "results.json").stat().st_size / 1e6
        figures, best = measure(small, large, options.repeats)

    print(f"{options.images:,} images, {options.images * 100:,} detections, {megabytes:.0f} MB")
    print(f"{'':24}{'call, s':>10}{'process, s':>12}{'peak, MB':>10}{'AP':>10}")
    for tool, (call, process, peak) in best.items():
        row = f"{tool:24}{call:10.3f}{process:12.3f}{peak:10.0f}{figures[tool][0]:10.6f}"
        print(row.replace("nan", "  -"))
    gap = max(
        abs(ours - theirs)
        for other in figures.values()
        for ours, theirs in zip(figures["boxsift"], other, strict=True)
    )
    call = min(best[peer][0] for peer in PEERS) / best["boxsift"][0]
    process = min(best[peer][1] for peer in PEERS) / best["boxsift evaluate"][1]
    print(f"Largest difference in the twelve figures: {gap:.1e} (limit 1e-6)")
    print(f"Against the fastest peer: call {call:.2f}x (target {TARGET}x), command {process:.2f}x")
    return int(gap > 1e-6 or call < TARGET)


if __name__ == "__main__":
    sys.exit(main())
