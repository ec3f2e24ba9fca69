"""One probe trial against Ultralytics' nano model at the same AP50. Exits 1 if it is under 100x.

    python benchmarks/trial_race.py BDD [--weights yolo11n.pt] [--minutes 5]

Both train on the same images of train, and `boxsift evaluate` scores both on the same images of
val, over the six commonest classes. The probe's time is for training and detecting on one core,
without the features. Ultralytics has every core, and only its training steps are timed.

Its checkpoints, at times that double, are scored from the last backwards until one falls short of
the probe. That one's time gives the ratio, which is therefore a lower bound.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from detector import ap50
from nano import WEIGHTS_HELP, predict_nano, train_nano

import boxsift
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers import trainer_named
from boxsift.experiments.trial import Trial

TARGET, SEEDS, CHECKPOINTS = 100, 3, 5


def probe_trials(lab, train, val, scored, folder):
    """The seconds and AP50 of each seed. Stored trials play no part."""
    import torch

    cores, figures, file = torch.get_num_threads(), [], folder / "probe.json"
    with trainer_named("probe").prepared(lab, np.union1d(train, val)) as run:
        torch.set_num_threads(1)
        run(Trial(train[:50], val[:10], 0))  # loads its compiled kernels
        for seed in range(SEEDS):
            start = time.perf_counter()
            found = run(Trial(train, val, seed))
            seconds = time.perf_counter() - start
            file.write_text(json.dumps(as_results(lab, found)))
            figures.append((seconds, ap50(boxsift.evaluate(scored, file))))
    torch.set_num_threads(cores)
    return figures


def as_results(lab, found):
    boxes = found.xyxy / lab.scale[found.image]
    boxes[:, 2:] -= boxes[:, :2]
    columns = {
        "file_name": lab.dataset.images["image"].gather(found.image),
        "category_id": np.array(lab.dataset.classes)[found.label],
        "bbox": boxes,
        "score": found.score,
    }
    return pl.DataFrame(columns).to_dicts()


def race(options, folder):
    lab = Lab(boxsift.load(options.data), device="cpu")
    order, split = lab.album.order, lab.dataset.images["split"].to_numpy()
    train = np.sort(order[split[order] == "train"][: options.images])
    val = np.sort(order[split[order] == "val"][: options.scored])
    used, scored = (
        lab.dataset.filter(pl.Series(np.isin(np.arange(len(split)), rows)))
        for rows in (np.union1d(train, val), val)
    )
    trials = probe_trials(lab, train, val, scored, folder)
    probe_seconds, goal = map(statistics.median, zip(*trials, strict=True))
    print(
        f"Probe, {len(train)} images, scored on {len(val)}: AP50 {goal:.1f} in "
        f"{probe_seconds:.2f} s (medians of {SEEDS} seeds)",
        flush=True,
    )

    export = folder / "yolo"
    boxsift.convert(used, to="yolo", out=export)
    checkpoints = train_nano(export, folder, options.weights, options.minutes, CHECKPOINTS)
    lines, too_short, enough = [], 0.0, None
    for seconds, images, weights in reversed(checkpoints):
        file = predict_nano(weights, export, folder)
        score = ap50(boxsift.evaluate(scored, file))
        lines.append(f"{options.weights}, {seconds:.0f} s ({images} images): AP50 {score:.1f}")
        if score < goal:
            too_short = seconds
            break
        enough = seconds
    print("", *reversed(lines), sep="\n")

    def ratio(scale):
        bound = f"over {too_short * scale:.0f}x"
        if enough is None:
            return f"{bound}, a lower bound: it never reached the probe's AP50"
        return f"{bound} and at most {enough * scale:.0f}x"

    print(f"One trial, features excluded: {ratio(1 / probe_seconds)}")
    print(
        f"A study, features included: {ratio(options.trainings / options.study_seconds)}. Derived, "
        f"not measured: {options.trainings} such trainings against {options.study_seconds:g} s"
    )
    return too_short / probe_seconds >= TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--weights", default="yolo11n.pt", help=WEIGHTS_HELP)
    parser.add_argument("--minutes", type=float, default=5, help="of Ultralytics' training")
    parser.add_argument("--images", type=int, default=800)
    parser.add_argument("--scored", type=int, default=250)
    parser.add_argument("--trainings", type=int, default=276, help="in `study.py whole`")
    parser.add_argument("--study-seconds", type=float, default=705, help="of `study.py whole`")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if race(parser.parse_args(), Path(folder)) else 1)


if __name__ == "__main__":
    main()
