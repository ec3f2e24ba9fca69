"""Checks the audit of labels where the truth is known. Nothing is timed.

    python benchmarks/labels.py swaps ../shared/data/bdd100k
    python benchmarks/labels.py placebo ../shared/data/bdd100k
    python benchmarks/labels.py boxes ../shared/data/bdd100k

swaps: 2% of the day and night labels are swapped. What is flagged in the untouched labels is left
aside. With --clusters, the thesis's UMAP and Gaussian mixture take the classifier's place as well
(this needs umap-learn).

placebo: attributes that are dealt at random, by image or by group, should give no findings.

boxes: 5% of the boxes are removed, shifted or reclassed, and the probe trains on those labels. Its
out-of-fold predictions go to boxsift and to cleanlab, which must be installed. Both rank the
images, and the boxes for each fault. --faults subtle alters them in other ways: it moves one edge,
and swaps a class for the one most like it in shape. --faults careless moves all four edges, and
draws the new class as often as it occurs.

Exits 1 if a target is missed.
"""

import argparse
import copy
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import boxsift
from boxsift.analyses.alignment import Aligned
from boxsift.analyses.auditing import held_out, vocabulary
from boxsift.analyses.auditing.attributes import check_attributes
from boxsift.analyses.auditing.boxes import WORTH_A_LOOK, check_against, out_of_fold
from boxsift.analyses.auditing.time_of_day import check_time_of_day
from boxsift.boxes import Truth
from boxsift.dataset.building import CORNERS
from boxsift.experiments.album import Album
from boxsift.experiments.embeddings import embeddings

FAULTS = ("missing", "misplaced", "wrong class")
# Its defaults, which expect a confident detector, and lower ones that suit the probe.
CLEANLAB_THRESHOLDS = ((0.95, 0.5), (0.7, 0.4), (0.5, 0.3), (0.3, 0.2))


def relabelled(album, **changes):
    """The same images and groups, with other labels."""
    other = copy.copy(album)
    other.groups, other.dataset = album.groups, replace(album.dataset, **changes)
    return other


def swaps(album, options):
    labels = vocabulary.times_of_day(album.dataset)[0]
    names, plain = album.dataset.images["image"], np.isin(labels.meanings, ["day", "night"])
    opposite = {"day": labels.spelt("night"), "night": labels.spelt("day")}
    untouched = {finding.image for finding in check_time_of_day(album, seed=options.seed).findings}
    print(f"{len(untouched)} of {plain.sum():,} days and nights are flagged as they are")
    totals = np.zeros(3, int)
    for run in range(options.runs or 10):
        random = np.random.default_rng([options.seed, run])
        rows = random.choice(np.flatnonzero(plain), round(0.02 * plain.sum()), replace=False)
        values = list(labels.values)
        for row in rows:
            values[row] = opposite[labels.meanings[row]]
        images = album.dataset.images.with_columns(pl.Series(labels.attribute, values))
        findings = check_time_of_day(relabelled(album, images=images), seed=options.seed).findings
        found, swapped = {f.image for f in findings} - untouched, set(names[rows]) - untouched
        totals += (counts := (len(found & swapped), len(swapped), len(found)))
        print("found {} of {} swaps, among {} findings".format(*counts), flush=True)
    recall, precision = totals[0] / totals[1:]
    print(f"recall {recall:.3f}, precision {precision:.3f}")
    if options.clusters:
        against_clusters(album, np.where(plain, labels.meanings == "day", -1), options.seed)
    return recall >= 0.95 and precision >= 0.9


def against_clusters(album, codes, seed):
    from sklearn.mixture import GaussianMixture
    from umap import UMAP

    vectors, plain = embeddings(album), codes >= 0
    cluster = GaussianMixture(2, random_state=seed).fit_predict(
        UMAP(random_state=seed).fit_transform(vectors)
    )
    wrong = int((cluster != codes)[plain].sum())
    ours = held_out.held_out_scores(album, vectors, codes, seed)[plain].argmax(axis=1)
    print(
        f"of {plain.sum():,} labels, UMAP and a mixture disagree with "
        f"{min(wrong, plain.sum() - wrong)}, and the classifier with {(ours != codes[plain]).sum()}"
    )


def placebo(album, options):
    random, columns = np.random.default_rng(options.seed), {}
    for run in range(options.runs or 24):
        units = album.groups if run % 2 else np.arange(len(album))
        has = random.random(units.max() + 1) < (0.01, 0.1, 0.5)[run % 3]
        columns[f"placebo{run}"] = pl.Series(np.where(has[units], "yes", "no"))
    images = album.dataset.images.with_columns(**columns)
    checked = check_attributes(relabelled(album, images=images, attributes=tuple(columns)))
    print(f"{len(checked.findings)} findings in {len(columns)} placebo attributes")
    return not checked.findings


def altered(dataset, kind, random):
    """The boxes with faults in 5%, and each fault's image, kind and true box."""
    boxes = dataset.boxes
    objects = np.flatnonzero(~boxes["ignore"].to_numpy())
    rows = random.choice(objects, round(0.05 * len(objects)), replace=False)
    names, true = boxes["class"].to_list(), boxes.select(CORNERS).to_numpy()
    tally = Counter(names[row] for row in objects)
    used = sorted(tally)
    counts = np.array([tally[name] for name in used])
    faults = random.integers(3 if len(used) > 1 else 2, size=len(rows))
    sides, xyxy = true[:, 2:] - true[:, :2], true.copy()
    shapes = np.array([np.log(sides[np.equal(names, name)]).mean(axis=0) for name in used])
    for row in rows[faults == 1]:
        if kind == "plain":
            angle = random.uniform(0, 2 * np.pi)
            step = random.uniform(0.25, 0.5) * sides[row] * [np.cos(angle), np.sin(angle)]
            xyxy[row] += np.tile(step, 2)
        elif kind == "careless":
            xyxy[row] += (
                random.choice([-1, 1], 4) * random.uniform(0.1, 0.4, 4) * np.tile(sides[row], 2)
            )
        else:
            edge, stretch = random.integers(4), random.choice([-0.5, 1.0])
            xyxy[row, edge] += (1 if edge > 1 else -1) * stretch * sides[row, edge % 2]
    for row in rows[faults == 2]:
        distance = np.linalg.norm(shapes - shapes[used.index(names[row])], axis=1)
        others = np.argsort(distance)[1:]
        odds = {"plain": np.ones(len(others)), "subtle": others == others[0]}.get(
            kind, counts[others]
        )
        names[row] = used[random.choice(others, p=odds / odds.sum())]
    image = np.searchsorted(dataset.images["image_id"], boxes["image_id"])
    xyxy = xyxy.clip(0, np.tile(dataset.images.select("width", "height").to_numpy()[image], 2))
    boxes = boxes.with_columns(pl.Series("class", names), **dict(zip(CORNERS, xyxy.T, strict=True)))
    kept = ~np.isin(np.arange(len(boxes)), rows[faults == 0])
    return boxes.filter(kept), (image[rows], faults, true[rows], xyxy[rows])


def cleanlab_rankings(truth, detections, images, classes):
    """For each setting: the images' doubts, and each fault's suspects (image, box, doubt)."""
    from cleanlab.object_detection import rank

    labels, predictions, truth = [], [], truth.take(~truth.ignore)
    detections = detections.take(detections.score > 0.2)  # it ignores those under its thresholds
    detections = detections.take(np.lexsort((detections.label, detections.image)))
    for image in range(images):
        own, found = (
            boxes.take(slice(*np.searchsorted(boxes.image, [image, image + 1])))
            for boxes in (truth, detections)
        )
        labels.append({"bboxes": own.xyxy.astype(np.float32), "labels": own.label})
        rows = np.column_stack([found.xyxy, found.score]).astype(np.float32)
        predictions.append([rows[found.label == label] for label in range(classes)])
    shared = {
        "auxiliary_inputs": rank._get_valid_inputs_for_compute_scores(0.9, labels, predictions)
    }
    for high, low in CLEANLAB_THRESHOLDS:
        scores = (
            rank.compute_overlooked_box_scores(high_probability_threshold=high, **shared),
            rank.compute_badloc_box_scores(low_probability_threshold=low, **shared),
            rank.compute_swap_box_scores(
                high_probability_threshold=high, overlapping_label_check=high == 0.95, **shared
            ),
        )
        # As in `get_label_quality_scores`: the geometric mean of the three pooled scores.
        doubt = -sum(np.log(rank.pool_box_scores_per_image(each) + 1e-100) for each in scores)
        suspects = []
        for boxes, each in zip((detections, truth, truth), scores, strict=True):
            quality = np.concatenate(each)
            suspects.append((boxes.image, boxes.xyxy, np.where(quality < 1, 1 - quality, 0)))
        yield f"cleanlab, thresholds {high} and {low}", doubt, suspects


def own_ranking(dataset, findings):
    row_of = {name: row for row, name in enumerate(dataset.images["image"])}
    image = np.array([row_of[f.image] for f in findings], int)
    xyxy = np.array([f.old or f.new for f in findings]).reshape(-1, 4)
    chance = np.array([f.confidence for f in findings])
    kinds = [np.array([f.fault == fault for f in findings], bool) for fault in FAULTS]
    doubt = -np.bincount(image, np.log1p(-chance.clip(max=1 - 1e-12)), len(dataset))
    return "boxsift", doubt, [(image[kind], xyxy[kind], chance[kind]) for kind in kinds]


def hits(suspects, planted, fault):
    """The suspects' doubts, falling, and whether each is the first to find a fault of this kind."""
    image, xyxy, doubt = suspects
    order = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt)]
    image, xyxy, is_hit = image[order], xyxy[order], np.zeros(len(order), bool)
    for where, _, true, written in zip(
        *(each[planted[1] == fault] for each in planted), strict=True
    ):
        box, least = (true, 0.5) if fault == 0 else (written, 0.999)
        near = np.flatnonzero((image == where) & ~is_hit)
        low, high = np.maximum(xyxy[near, :2], box[:2]), np.minimum(xyxy[near, 2:], box[2:])
        shared = (high - low).clip(0).prod(axis=1)
        areas = (xyxy[near, 2:] - xyxy[near, :2]).prod(axis=1) + np.prod(box[2:] - box[:2])
        is_hit[near[shared >= least * (areas - shared)][:1]] = True
    return doubt[order], is_hit


def boxes(album, options):
    table, planted = altered(album.dataset, options.faults, np.random.default_rng(options.seed))
    album = relabelled(album, boxes=table)
    dataset, detections = album.dataset, out_of_fold(album, {}, options.seed)
    truth = Truth.from_table(dataset.scoring_boxes())
    aligned = Aligned(dataset, truth, detections, [])
    own, by_default = (
        own_ranking(dataset, check_against(aligned, "", options.seed, least).findings)
        for least in (0, WORTH_A_LOOK)
    )
    has_fault, counts = np.isin(np.arange(len(album)), planted[0]), np.bincount(planted[1])
    print(f"{counts.sum():,} boxes altered, in {has_fault.mean():.0%} of the images")
    for fault, count in enumerate(counts):
        listed = hits(by_default[2][fault], planted, fault)[1]
        print(
            f"{FAULTS[fault]}: {count:,} altered; {len(listed):,} listed, {listed.sum():,} rightly"
        )

    print(f"{'Average precision':36}{'images':>12}", *(f"{fault:>11}" for fault in FAULTS))
    rows = []
    for name, doubt, suspects in (
        own,
        *cleanlab_rankings(truth, detections, len(album), len(dataset.classes)),
    ):
        rows.append([average_precision_score(has_fault, doubt)])
        for fault, count in enumerate(counts):
            scores, is_hit = hits(suspects[fault], planted, fault)
            precision = average_precision_score(is_hit, scores) if is_hit.any() else 0
            rows[-1].append(precision * is_hit.sum() / count)  # a fault never ranked adds nothing
        print(f"{name:36}", *(f"{figure:11.3f}" for figure in rows[-1]), flush=True)
    control = average_precision_score(has_fault, np.bincount(truth.image, minlength=len(album)))
    print(f"{'control: the boxes in the image':36} {control:11.3f}")
    return (rows[0] >= np.max(rows[1:], axis=0)).all()


def main():
    checks = {check.__name__: check for check in (swaps, placebo, boxes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--faults", choices=["plain", "subtle", "careless"], default="plain")
    parser.add_argument("--clusters", action="store_true")
    options = parser.parse_args()
    if not checks[options.check](Album(boxsift.load(options.data)), options):
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
