"""The fine-tuned detector on a BDD100K sample. Exits 1 if a target is missed.

    python benchmarks/detector.py race BDD     # against the probe and Ultralytics' nano model
    python benchmarks/detector.py head BDD     # the affinity head's share of inference time
    python benchmarks/detector.py losses BDD   # AP with the head, and with the paper's weights

AP50 is over the six commonest classes, and `boxsift evaluate` scores every detector's own file.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from nano import WEIGHTS_HELP, predict_nano, train_nano
from processes import run


def ap50(evaluation):
    commonest = sorted(evaluation.classes.values(), key=lambda scores: -scores.boxes)[:6]
    return 100 * sum(scores.ap50 for scores in commonest) / len(commonest)


def nano(options):
    folder, export = options.folder, options.folder / "yolo"
    ((_, images, weights),) = train_nano(export, folder, options.weights, options.minutes)
    predict_nano(weights, export, folder)
    print(images)
    return True


def ours(options):
    """Every run has ended before any is scored."""
    import boxsift

    data, scores, lines = options.data, [], []
    for minutes in (options.minutes, options.short):
        command = ("train", data, "--out", options.folder / f"{minutes}", "--minutes", minutes)
        output, seconds, peak = run("-m", "boxsift", *command, "--json", "--split", "train")
        epochs = json.loads(output)["epochs"]
        lines.append(f"{minutes} min ({epochs:.2f} epochs; {seconds:.0f} s in all, {peak:.0f} MB)")
    for minutes, line in zip((options.minutes, options.short), lines, strict=True):
        model, file = options.folder / f"{minutes}", options.folder / f"{minutes}.json"
        _, seconds, _ = run("-m", "boxsift", "predict", model, data, "--split=val", "--out", file)
        scores.append(ap50(boxsift.evaluate(data, file)))
        print(f"boxsift, {line}: AP50 {scores[-1]:.1f}; predict {seconds:.0f} s", flush=True)
    return scores


def theirs(options):
    import boxsift

    given = [f"--{name}={getattr(options, name)}" for name in ("folder", "minutes", "weights")]
    output, _, _ = run(__file__, "nano", options.data, *given)
    score = ap50(boxsift.evaluate(options.data, options.folder / "nano.json"))
    seen = output.split()[-1]
    print(f"{options.weights}, {options.minutes} min ({seen} images): AP50 {score:.1f}", flush=True)
    return score


def race(options):
    from study import probe_ap50

    import boxsift

    boxsift.convert(options.data, to="yolo", out=options.folder / "yolo")
    at_once = 2 if options.at_once else 1
    os.environ["OMP_NUM_THREADS"] = str(os.cpu_count() // at_once)
    with ThreadPoolExecutor(at_once) as pool:
        (long, short), nano_score = pool.map(lambda job: job(options), (ours, theirs))
    probe = max(probe_ap50(options.data))
    print(f"The probe, best of four seeds: AP50 {probe:.1f}")
    return long > probe and short >= nano_score and options.short <= options.minutes / 2


def head(options):
    """One network detects in each image with its head and without, in alternating order."""
    import numpy as np
    import torch

    import boxsift
    from boxsift.dataset.pixels import read_pixels
    from boxsift.vision.detector.inference import Detector
    from boxsift.vision.detector.model_file import load_model
    from boxsift.vision.device import Device

    dataset, model = boxsift.load(options.data, split="train"), options.folder / "model"
    boxsift.train(dataset, out=model, minutes=0.2, affinity="weather")
    torch.set_num_threads(1)
    network = load_model(model).network
    detector, heads = Detector(network, Device.choose("cpu")), (None, network.affinity)
    seconds = np.zeros((200, 2))
    for row, path in enumerate(dataset.paths()[: len(seconds)]):
        pixels = read_pixels(path)
        for arm in (row % 2, 1 - row % 2):
            network.affinity, start = heads[arm], time.perf_counter()
            detector.detect([0], [pixels])
            seconds[row, arm] = time.perf_counter() - start
    extra = seconds[10:, 1] / seconds[10:, 0] - 1
    print(
        f"{1000 * np.median(seconds[:, 0]):.1f} ms an image on one core; the head adds "
        f"{extra.mean():+.2%} ± {1.96 * extra.std() / len(extra) ** 0.5:.2%}"
    )
    return extra.mean() <= 0.03


def losses(options):
    """Short trainings, scored on a thirteenth of train's rides. It times nothing."""
    import numpy as np
    import polars as pl

    import boxsift

    dataset = boxsift.load(options.data, split="train")
    split = pl.Series(np.where(dataset.group_codes() % 13, "train", "val"))
    dataset = replace(dataset, images=dataset.images.with_columns(split=split))
    arms = {"plain": {}, "head": {"affinity": "weather"}, "paper": {"loss_weights": "paper"}}
    scores = {name: [] for name in arms}
    for seed in range(options.seeds):
        for name, changes in arms.items():
            out = options.folder / f"{name}{seed}"
            trained = boxsift.train(dataset, out=out, epochs=options.epochs, seed=seed, **changes)
            scores[name].append(ap50(trained.val))
            print(f"{name}, seed {seed}: AP50 {scores[name][-1]:.1f}", flush=True)
    plain, with_head = scores["plain"], scores["head"]
    noise = np.sqrt((np.var(plain, ddof=1) + np.var(with_head, ddof=1)) / options.seeds)
    return abs(np.mean(plain) - np.mean(with_head)) <= 2 * noise


def main():
    jobs = {job.__name__: job for job in (race, head, losses, nano)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--short", type=float, default=2, help="the minutes of boxsift's short run")
    parser.add_argument("--weights", default="yolo11n.yaml", help=WEIGHTS_HELP)
    parser.add_argument("--epochs", type=float, default=0.12)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--at-once", action="store_true", help="race on half of the cores each")
    parser.add_argument("--folder", type=Path, help="keep the models here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = (options.folder or Path(scratch)).absolute()
        sys.exit(0 if jobs[options.job](options) else 1)


if __name__ == "__main__":
    main()
