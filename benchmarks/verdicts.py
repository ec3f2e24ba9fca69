"""Checks `relevance` where the truth is known. Nothing is timed.

    python benchmarks/verdicts.py placebo ../shared/data/bdd100k
    python benchmarks/verdicts.py power ../shared/data/bdd100k

placebo: 40 attributes are dealt at random by group, to between 8% and 50% of the groups. They
change nothing, so about 1 in 20 should have p < 0.05.

power: ten times, the hues of a random 29% of the groups are turned, which a detector has to learn.
The size of that effect is taken to be the mean of the ten estimates.

Both use the ordinary cache, so they resume. Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import boxsift
from boxsift.dataset.pixels import read_pixels
from boxsift.experiments.images import stable_order
from boxsift.vision.settings import BASIS_IMAGES

PLACEBO_SHARES = (0.08, 0.15, 0.3, 0.5)


def dealt(dataset, share, seed):
    groups = dataset.group_codes()
    return (np.random.default_rng(seed).random(groups.max() + 1) < share)[groups]


def with_attributes(dataset, **columns):
    columns = {name: pl.Series(np.where(has, "yes", "no")) for name, has in columns.items()}
    images = dataset.images.with_columns(**columns)
    return replace(dataset, images=images, attributes=(*dataset.attributes, *columns))


def show(finding):
    own, thesis = finding.own, finding.measurement.thesis
    print(
        f"{finding.attribute:10} {finding.images:5} images  {100 * own.effect:+.2f} "
        f"({100 * own.low:+.2f} to {100 * own.high:+.2f})  p {own.p:.3f}  "
        f"Wilcoxon p {thesis.p:.3f}  {finding.verdict}",
        flush=True,
    )


def placebo(dataset, options):
    columns = {
        f"placebo{n}": dealt(dataset, PLACEBO_SHARES[n % len(PLACEBO_SHARES)], [options.seed, n])
        for n in range(options.runs or 40)
    }
    by = [f"{name}=yes" for name, has in columns.items() if has.any()]
    found = boxsift.relevance(with_attributes(dataset, **columns), by=by, seed=options.seed).results
    found = [finding for finding in found if finding.own]  # a small dataset cannot test them all
    for finding in found:
        show(finding)
    small = sum(f.own.p < 0.05 for f in found)
    print(
        f"of {len(found)}: p < 0.05 for {small}; the interval covers zero for "
        f"{sum(f.own.low <= 0 <= f.own.high for f in found)}; helps or harms for "
        f"{sum(f.verdict in ('helps', 'harms') for f in found)}; Wilcoxon p < 0.05 for "
        f"{sum(f.measurement.thesis.p < 0.05 for f in found)}; mean effect "
        f"{100 * np.mean([f.own.effect for f in found]):+.2f} points"
    )
    return small <= len(found) / 8


def turn_hues(source, target, degrees):
    hue, *others = Image.fromarray(read_pixels(source)).convert("HSV").split()
    hue = hue.point(lambda level: (level + round(degrees * 256 / 360)) % 256)
    Image.merge("HSV", (hue, *others)).convert("RGB").save(target, quality=95)


def power(dataset, options):
    # Leaving alone the few images that the feature basis comes from lets runs share features.
    groups = dataset.group_codes()
    may_change = ~np.isin(groups, groups[stable_order(dataset)[:BASIS_IMAGES]])
    found = []
    for number in range(options.runs or 10):
        is_altered = dealt(dataset, 0.29, [options.seed, number, 1]) & may_change
        with tempfile.TemporaryDirectory() as scratch:
            copy = with_attributes(replace(dataset, root=Path(scratch)), altered=is_altered)
            for source, target, alter in zip(
                dataset.paths(), copy.paths(), is_altered, strict=True
            ):
                target.parent.mkdir(parents=True, exist_ok=True)
                if alter:
                    turn_hues(source, target, options.degrees)
                else:
                    shutil.copyfile(source, target)
            found += boxsift.relevance(copy, by="altered=yes", seed=options.seed + number).results
        show(found[-1])
    helps, mean = sum(f.verdict == "helps" for f in found), np.mean([f.own.effect for f in found])
    print(f"an effect of {100 * mean:+.2f} points was found {helps} times in {len(found)}")
    return helps >= 0.8 * len(found) and mean < 0.013


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["placebo", "power"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--degrees", type=float, default=28, help="how far the hues are turned")
    options = parser.parse_args()
    check = placebo if options.check == "placebo" else power
    if not check(boxsift.load(options.data), options):
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
