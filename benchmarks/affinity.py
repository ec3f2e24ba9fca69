"""Checks `affinity` on the six sets of the pool folder and 300 images of BDD100K, drawn by ride.

    python benchmarks/affinity.py CHECK ../shared/data --work FOLDER

own: a quarter of each source's groups is held out as a target: as it is, re-encoded and resized,
and without labels.
left-out: each source in turn is the target of a pool of the others.
unfamiliar: thermal is left out of the pool, and told from the held-out parts of the others.
size: one source is cut at random into a large and a small one, which should get equal shares.
head: the probe's time and AP50 with and without its affinity head.
time: the whole command with an empty cache, BDD100K being the target of the six sets.

`unfamiliar` and `time` go through the public function. The others share one set of feature maps,
whose basis, which uses no labels, comes from 48 images of all the sources. `FOLDER` keeps the pool
between runs. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from processes import run
from scipy import stats
from sklearn.metrics import roc_auc_score

import boxsift
from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.choosing import Half
from boxsift.analyses.sources.inquiry import RUNS, inquire, trusted_in
from boxsift.analyses.sources.results import Settings
from boxsift.analyses.sources.shares import proportion, shares, source_counts
from boxsift.analyses.targets import held_apart, in_target, with_target
from boxsift.experiments.album import Album
from boxsift.experiments.lab import Lab
from boxsift.sampling.folds import group_folds
from boxsift.vision.probe import Probe

THERMAL, BDD, BDD_IMAGES = "hituav-thermal", "bdd100k", 300
# These sets name no groups, but their file names tell the flight or the sequence.
GROUPS = {"aerial-cars": r"^(DJI[-_]\d+-|DJI|MOS|Munich)", THERMAL: r"/(\d+_\d+_\d+)_"}


def make_pool(data, folder):
    sources = {p.name: boxsift.load(p) for p in sorted((data / "pool").iterdir()) if p.is_dir()}
    for name, pattern in GROUPS.items():
        sources[name] = changed(sources[name], group=pl.col("image").str.extract(pattern))
    bdd = boxsift.load(data / BDD)
    rides = bdd.group_codes()
    order = np.random.default_rng(0).permutation(rides.max() + 1)
    drawn = order[np.cumsum(np.bincount(rides)[order]) <= BDD_IMAGES]
    sources[BDD] = bdd.filter(pl.Series(np.isin(rides, drawn)))
    unsplit = {name: changed(each, split=pl.lit(None, pl.String)) for name, each in sources.items()}
    boxsift.pool(unsplit, out=folder, map="vehicle")


def changed(dataset, **columns):
    return replace(dataset, images=dataset.images.with_columns(**columns))


def sources_of(dataset):
    return dataset.images["source"].to_numpy().astype(str)


def held_out(album):
    """About a quarter of each source, in whole groups."""
    names, held = sources_of(album.dataset), np.zeros(len(album), bool)
    for name in np.unique(names):
        groups = album.groups[names == name]
        everything, random = np.ones(len(groups), bool), np.random.default_rng(0)
        held[names == name] = group_folds(groups, everything, 0 * groups, 4, random) == 3
    return np.isin(album.groups, album.groups[held])


def bench_of(lab, names, pool, target, options, confirm=False):
    model = lab.trainer, lab.settings.backbone, lab.settings.size
    settings = Settings("source", 0.02, options.repeats, confirm, 0.3, options.seed, *model)
    return Bench(lab, names, np.flatnonzero(pool), np.flatnonzero(target), settings)


def reencoded(dataset, folder):
    """At three quarters of the size, and a JPEG quality of 90 where the sources have 60 to 70."""
    for path, name in zip(dataset.paths(), dataset.images["image"], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with Image.open(path) as image:
            size = [side * 3 // 4 for side in image.size]
            image.resize(size, Image.Resampling.LANCZOS).save(folder / name, "JPEG", quality=90)
    boxes = dataset.boxes.with_columns(pl.col("x1", "y1", "x2", "y2") * 0.75)
    smaller = {side: pl.col(side) * 3 // 4 for side in ("width", "height")}
    return replace(changed(dataset, **smaller), root=folder, boxes=boxes)


def own(pool, options):
    held = held_out(Album(pool))
    part = pool.filter(pl.Series(held))
    targets = {
        "as it is": part,
        "re-encoded": reencoded(part, options.work / "reencoded"),
        "no labels": replace(part, boxes=part.boxes.clear()),
    }
    is_met = True
    for how, target in targets.items():
        joined, ids = with_target(pool, target)
        is_target, names = in_target(joined, ids), sources_of(joined)
        lab, trains = Lab(joined, suited_to=~is_target), np.r_[~held, np.zeros(len(ids), bool)]
        # The parts would all get the same detector, so they are one target, counted apart.
        bench = bench_of(lab, names, trains, is_target, options)
        boxes = [box for box in inquire(bench).detections if box.outcome != "false alarm"]
        trials = [bench.trial(bench.pool, bench.target, n) for n in range(RUNS)]
        (runs,) = bench.run_attributed([trials])
        runs = trusted_in(bench, runs)
        source_of = dict(target.images.select("image", "source").iter_rows())
        for name in bench.names:
            counts = source_counts(bench, [each.take(names[each.image] == name) for each in runs])
            first, second = np.argsort(-shares(counts))[:2]
            share = proportion(counts[..., first], counts.sum(axis=2))
            is_met &= bench.names[first] == name and (name != THERMAL or share.value >= 0.9)
            flags = [box.is_unfamiliar for box in boxes if source_of[box.image] == name]
            print(
                f"{how:11} {name:20} {counts.sum() // RUNS:5} detections: {bench.names[first]} "
                f"{share.as_percent()}, {bench.names[second]} {shares(counts)[second]:.0%}; "
                f"unfamiliar {np.mean(flags):.0%}",
                flush=True,
            )
    return is_met


def left_out(pool, options):
    lab, names, figures = Lab(pool), sources_of(pool), []
    for name in np.unique(names):
        sides = held_apart(lab.album, pool.images["image_id"].filter(pl.Series(names == name)))
        masks = (np.isin(np.arange(len(pool)), rows) for rows in (sides.pool, sides.target))
        found = inquire(bench_of(lab, names, *masks, options, confirm=True))
        confirmation = found.confirmation
        full, kept, random = map(confirmation.arm, ("full", "kept", "random"))
        gains = [100 * (kept.ap50 - other.ap50) for other in (full, random or kept)]
        figures.append([len(kept.sources), *gains])
        print(f"{name}: {found.verdict}; kept {', '.join(kept.sources)} ({kept.images} images)")
        print("   ", "  ".join(f"{arm.name} {100 * arm.ap50:.1f}" for arm in confirmation.arms))
        print(f"    unfamiliar {found.unfamiliar_share.value:.0%}. {found.conclusion}", flush=True)
    subjects = "sources kept", "kept minus full", "kept minus random"
    count, loss, gain = map(summary, subjects, np.transpose(figures))
    return count[0] <= (len(figures) - 1) / 2 and loss[0] >= -2 and gain[1] > 0


def summary(subject, values):
    """The mean and its 95% interval."""
    mean, reach = np.mean(values), stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    print(f"{subject}: {mean:+.2f} ({mean - reach:+.2f} to {mean + reach:+.2f})")
    return mean, mean - reach, mean + reach


def unfamiliar(pool, options):
    is_target = pl.Series(held_out(Album(pool)) | (sources_of(pool) == THERMAL))
    target = pool.filter(is_target)
    found = boxsift.affinity(pool.filter(~is_target), target=target, confirm=False)
    source_of = dict(target.images.select("image", "source").iter_rows())
    areas = []
    for outcomes in (["found"], ["found", "missed"]):
        boxes = [box for box in found.detections if box.outcome in outcomes]
        is_thermal = np.array([source_of[box.image] == THERMAL for box in boxes])
        is_flagged = np.array([box.is_unfamiliar for box in boxes])
        areas.append(roc_auc_score(is_thermal, [box.distance for box in boxes]))
        print(
            f"{' and '.join(outcomes)}: AUROC {areas[-1]:.3f}; unfamiliar are "
            f"{is_flagged[is_thermal].mean():.0%} of {is_thermal.sum():,} thermal boxes and "
            f"{is_flagged[~is_thermal].mean():.0%} of {(~is_thermal).sum():,} others"
        )
    return min(areas) >= 0.9


def size(pool, options):
    lab, names, ratios = Lab(pool), sources_of(pool).astype("U40"), []
    held, random = held_out(lab.album), np.random.default_rng(options.seed)
    for name in (BDD, THERMAL, "openimages-vehicles"):
        is_small = (random.random(lab.album.groups.max() + 1) < 0.2)[lab.album.groups]
        parted = np.where(names == name, np.where(is_small, "small", "large"), names)
        found = inquire(bench_of(lab, parted, ~held, held & (names == name), options))
        large, small = (next(s for s in found.sources if s.name == n) for n in ("large", "small"))
        ratios.append((large.share.value / small.share.value) / (large.images / small.images))
        parts = (f"{s.images} images get {s.share.as_percent()}" for s in (large, small))
        print(f"{name}:", "; ".join(parts), flush=True)
    return max(ratios) < 0.5


def head(pool, options):
    lab = Lab(pool)
    held = held_out(lab.album)
    bench = bench_of(lab, sources_of(pool), ~held, held, options)
    half, seconds, ap50 = Half(bench, bench.target), [], []
    with lab.maps(np.arange(len(pool))) as maps, lab.device.workers() as spread:

        def pair(seed):
            common = lab.input_truth, bench.pool, 1, lab.settings.proposals, lab.device, seed
            probes = [Probe(maps, *common, sources=each) for each in (bench.source, None)]
            times, found = [[], []], [None, None]
            for which in (0, 1, 1, 0) * 2:
                start = time.thread_time()
                found[which] = probes[which].detect(bench.target)
                times[which].append(time.thread_time() - start)
            seconds.append(100 * (min(times[0]) / min(times[1]) - 1))
            scores = [half.scores([replace(f, xyxy=f.xyxy / lab.scale[f.image])]) for f in found]
            ap50.append(100 * (scores[0][0] - scores[1][0]))

        for seed in range(2 * options.repeats):
            list(spread(pair, [seed]))
    cost = summary("time with the head, in percent over that without (backbone left out)", seconds)
    _, low, high = summary("AP50 with the head minus without, in points", ap50)
    return cost[0] <= 3 and low <= 0 <= high


def timed(pool, options):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BOXSIFT_CACHE"] = str(Path(scratch, "cache"))
        output, seconds, peak = run(
            "-m", "boxsift", "affinity", pool.root, "--where", f"source <> '{BDD}'",
            "--target", pool.root, "--target-where", f"source = '{BDD}'",
            "--out", Path(scratch, "kept"), "--json", *options.also,
        )  # fmt: skip
    result = json.loads(output)
    print(
        f"{seconds:.0f} s, {peak:.0f} MB, {result['trials']['run']} trials; keep {result['keep']}"
    )
    return seconds < 600


def main():
    checks = {"own": own, "left-out": left_out, "unfamiliar": unfamiliar, "size": size}
    checks |= {"head": head, "time": timed}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--also", action="append", default=[], help="an option for `time`")
    options = parser.parse_args()
    if not (options.work / "pool").exists():
        make_pool(options.data, options.work / "pool")
    is_met = checks[options.check](boxsift.load(options.work / "pool"), options)
    print("met" if is_met else "MISSED")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
