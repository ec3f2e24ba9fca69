"""Times `boxsift study` on a BDD100K sample, and sets its answers beside the domain thesis's.

    python benchmarks/study.py whole BDD       # every step, and the demo
    python benchmarks/study.py relevance BDD   # that step alone, against a yardstick

The yardstick is one plain float32 forward pass of resnet18 over the same images, at 640 x 384 in
batches of 16; decoding is not counted in it. The study starts from an empty cache, with the weights
already downloaded and the kernels not yet compiled. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from processes import run

# Points of AP50 and the thesis's verdict (its §4.2.2). It gives no figure for three values.
THESIS = {
    ("timeofday", "night"): (7.22, "relevant"),
    ("timeofday", "daytime"): (3.70, "relevant"),
    ("timeofday", "dawn/dusk"): (0.83, "relevant"),
    ("scene", "city street"): (1.69, "relevant"),
    ("scene", "highway"): (1.12, "relevant"),
    ("scene", "residential"): (None, "not relevant"),
    ("weather", "overcast"): (1.35, "relevant"),
    ("weather", "rainy"): (1.16, "relevant"),
    ("weather", "snowy"): (0.95, "relevant"),
    ("weather", "partly cloudy"): (0.87, "relevant"),
    ("weather", "undefined"): (None, "relevant"),
    ("weather", "clear"): (None, "not relevant"),
}


def plain_forward_pass(data):
    import numpy as np
    import timm
    import torch

    import boxsift
    from boxsift.dataset.pixels import read_pixels

    network = timm.create_model("resnet18.tv_in1k", pretrained=True).eval()
    paths, seconds = boxsift.load(data).paths(), 0.0
    for first in range(0, len(paths), 16):
        pixels = np.stack([read_pixels(path, (640, 384)) for path in paths[first : first + 16]])
        batch = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).contiguous()
        start = time.perf_counter()
        with torch.inference_mode():
            network(batch)
        seconds += time.perf_counter() - start
    return seconds


def probe_ap50(data):
    """Trained on all of train, and scored on val over the six commonest classes."""
    import numpy as np

    import boxsift
    from boxsift.experiments.lab import Lab
    from boxsift.experiments.trial import Trial
    from boxsift.statistics.matching import match
    from boxsift.statistics.precision import FIGURES, coco_figures

    lab = Lab(boxsift.load(data))
    split = lab.dataset.images["split"].to_numpy()
    train, val = np.flatnonzero(split == "train"), np.flatnonzero(split == "val")
    commonest = np.argsort(-np.bincount(lab.truth.label))[:6]
    truth, whole = lab.truth.take(np.isin(lab.truth.image, val)), np.zeros(len(split), int)
    scores = []
    for found in lab.run([Trial(train, val, seed) for seed in range(4)]):
        matches = match(truth, found)
        [figures] = coco_figures(truth, found, matches, len(lab.dataset.classes), [whole])
        scores.append(figures[0, commonest, FIGURES.index("ap50")].mean())
    return [100 * score for score in scores]


def print_agreement(found):
    print(
        "| Value | Effect | 95% interval | Verdict | Median | Wilcoxon p | Thesis | Its verdict |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for (attribute, value), (points, verdict) in THESIS.items():
        ours = found[attribute, value]
        cells = [
            f"{attribute}: {value}",
            f"{100 * ours['effect']:+z.1f}",
            f"{100 * ours['low']:+z.1f} to {100 * ours['high']:+z.1f}",
            ours["verdict"],
            f"{100 * ours['thesis']['median']:+z.1f}",
            f"{ours['thesis']['p']:.3f}",
            "not given" if points is None else f"{points:+.1f}",
            verdict,
        ]
        print("| " + " | ".join(cells) + " |")
    for (_, value), ours in found.items():
        if ours["pairs"] and ours["note"]:
            print(f"{value}: {ours['note']}")


def from_empty_cache(scratch, *arguments):
    """The JSON, seconds and peak memory of a command, and its seconds when it is run again."""
    os.environ["BOXSIFT_CACHE"] = os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/{arguments[0]}-cache"
    command = ("-m", "boxsift", *arguments, "--out", f"{scratch}/{arguments[0]}", "--json")
    output, cold, peak = run(*command)
    again = run(*command)[1]
    print(f"{arguments[0]}: {cold:.0f} s and {peak:.0f} MB; again, {again:.1f} s", flush=True)
    return json.loads(output), cold, peak, again


def whole(data, scratch):
    result, cold, peak, _ = from_empty_cache(scratch, "study", data)
    print(*(each["text"] for each in result["advice"]), result["skipped"], sep="\n")
    found = {(each["attribute"], each["value"]): each for each in result["relevance"]["results"]}
    print_agreement(found)
    night, daytime = found["timeofday", "night"], found["timeofday", "daytime"]
    return {
        "under 20 minutes": cold < 1200,
        "under 6 GB": not peak >= 6000,
        "night and daytime help": night["verdict"] == daytime["verdict"] == "helps",
        "night most": night["effect"] == max(found[value]["effect"] for value in THESIS),
        "demo in under 90 s": from_empty_cache(scratch, "demo")[1] < 90,
    }


def relevance(data, scratch):
    yardstick = float(run(__file__, "yardstick", data)[0])
    print(f"plain forward pass: {yardstick:.0f} s", flush=True)
    _, cold, _, again = from_empty_cache(scratch, "study", data, "--only", "relevance")
    scores = probe_ap50(data)
    print("probe on all of train, AP50 by seed:", *(f"{score:.1f}" for score in scores))
    return {
        "faster than the plain forward pass": cold < yardstick,
        "again in under 5 s": again < 5,
        "AP50 of 25": min(scores) >= 25,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["whole", "relevance", "yardstick"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="an empty folder that keeps reports and caches")
    options = parser.parse_args()
    if options.job == "yardstick":
        return print(plain_forward_pass(options.data))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job = whole if options.job == "whole" else relevance
        targets = job(options.data, options.keep or scratch)
    if missed := [name for name, is_met in targets.items() if not is_met]:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
