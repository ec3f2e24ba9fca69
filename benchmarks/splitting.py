"""Checks `split` beside scikit-learn's splitters, and times it on a large generated dataset.

    python benchmarks/splitting.py balance ../shared/data/bdd100k [--folds 5] [--seeds 5]
    python benchmarks/splitting.py speed [--images 80000] [--classes 300]

balance: the gap is the furthest that a fold's share of a class (of its boxes) or of a value (of its
images) is from the whole set's, relative to that, among those in at least 50 groups. All tools get
the same groups, and the gaps are counted here, not by boxsift. Nothing is timed.

speed: five folds from labels alone. StratifiedGroupKFold is the nearest outside tool: it keeps
groups whole too, but balances one label an image, here the rarest class. Exits 1 if a target is
missed.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import boxsift
from boxsift.dataset.building import build_dataset
from boxsift.experiments.album import Album

FEWEST_GROUPS, GAP_TARGET, SPEED_TARGET = 50, 0.5, 2.0


def largest_gap(dataset, groups, fold):
    """None if nothing is in enough groups."""
    images = dataset.images.with_columns(_group=groups, _fold=fold)
    boxes = dataset.boxes.filter(~pl.col("ignore")).join(images, on="image_id")
    gaps = []
    for table, column in [(boxes, "class"), *((images, name) for name in dataset.attributes)]:
        sizes = np.bincount(table["_fold"], minlength=fold.max() + 1)
        for part in table.drop_nulls(column).partition_by(column):
            if part["_group"].n_unique() >= FEWEST_GROUPS:
                shares = np.bincount(part["_fold"], minlength=len(sizes)) / sizes
                gaps.append(np.abs(shares * len(table) / len(part) - 1).max())
    return max(gaps, default=None)


def ours(dataset, **options):
    splits = boxsift.split(dataset, resplit_test=True, **options).splits
    fold = {image: number for number, images in enumerate(splits.values()) for image in images}
    return np.array([fold[image] for image in dataset.images["image"]])


def theirs(splitter, groups, labels):
    fold = np.zeros(len(groups), int)
    with warnings.catch_warnings(action="ignore"):  # of labels rarer than the folds are many
        for number, (_, rows) in enumerate(splitter.split(groups, labels, groups)):
            fold[rows] = number
    return fold


def rarest_class(dataset):
    rarest = pl.col("class").sort_by("boxes", "class").first()
    boxes = dataset.boxes.with_columns(boxes=pl.len().over("class"))
    labels = boxes.group_by("image_id").agg(rarest)
    labels = dataset.images.join(labels, on="image_id", how="left", maintain_order="left")["class"]
    return labels.fill_null("").rank("dense").to_numpy()


def show(name, dataset, groups, fold):
    shared = len(set(zip(groups.tolist(), fold.tolist(), strict=True))) - len(np.unique(groups))
    gap, sizes = largest_gap(dataset, groups, fold), np.bincount(fold)
    shown = "none in enough groups" if gap is None else f"{gap:.1%}"
    print(f"{name:22} gap {shown}; folds of {sizes.min()} to {sizes.max()}; {shared} groups shared")
    return gap or 0, shared


def balance(options):
    album = Album(boxsift.load(options.data))
    dataset, groups, labels = album.dataset, album.groups, rarest_class(album.dataset)
    print(f"{len(dataset):,} images in {len(np.unique(groups)):,} groups, {options.folds} folds")
    plain, _ = (
        show(tool.__name__, dataset, groups, theirs(tool(options.folds), groups, labels))[0]
        for tool in (GroupKFold, StratifiedGroupKFold)
    )
    found = [
        show(f"boxsift, seed {n}", dataset, groups, ours(dataset, folds=options.folds, seed=n))
        for n in range(options.seeds)
    ]
    return all(gap <= GAP_TARGET * plain and not shared for gap, shared in found)


def generated(images, classes):
    """18 boxes an image, two images a ride; a ride has its own attributes and favourite classes."""
    random = np.random.default_rng(0)
    ride = np.sort(random.integers(images // 2, size=images))
    table = {"image": [f"{n}.jpg" for n in range(images)], "group": ride.astype(str)}
    for name, values in {"weather": 7, "scene": 7, "light": 4}.items():
        table[name] = random.geometric(0.45, images).clip(max=values)[ride].astype(str)
    weights = 1 / np.arange(1, classes + 1) ** 1.2
    favourites = random.choice(classes, (images, 12), p=weights / weights.sum())
    rows = np.repeat(np.arange(images), random.poisson(18, images))
    label = favourites[ride[rows], random.integers(12, size=len(rows))]
    side = random.lognormal(3.5, 0.8, len(rows)).clip(2, 500)
    boxes = pl.DataFrame({"image_id": rows, "class": label, "x2": side, "y2": side})
    return build_dataset(
        Path("absent"),
        "coco",
        pl.DataFrame(table).with_columns(width=1280, height=720),
        boxes.with_columns(pl.col("class").cast(pl.String), x1=0.0, y1=0.0),
        attributes=["weather", "scene", "light"],
    )


def speed(options):
    dataset = generated(options.images, options.classes)
    groups, labels = dataset.group_codes(), rarest_class(dataset)
    ours(generated(200, 5), folds=5, pixels=False)  # imports, and loads the compiled code
    seconds = {}
    for name, run in {
        "boxsift": lambda: ours(dataset, folds=5, pixels=False),
        "StratifiedGroupKFold": lambda: theirs(StratifiedGroupKFold(5), groups, labels),
    }.items():
        start, cpu = time.perf_counter(), time.process_time()
        fold = run()
        seconds[name] = time.perf_counter() - start
        print(f"{name:22} {seconds[name]:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")
        show(name, dataset, groups, fold)
    return seconds["StratifiedGroupKFold"] >= SPEED_TARGET * seconds["boxsift"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["balance", "speed"])
    parser.add_argument("data", nargs="?", type=Path)
    for name, usual in {"folds": 5, "seeds": 5, "images": 80_000, "classes": 300}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    is_met = {"balance": balance, "speed": speed}[options.check](options)
    print("Target met." if is_met else "Target MISSED.")
    sys.exit(not is_met)
