"""Checks the audit of labels where the truth is known. Nothing is timed.

    python benchmarks/labels.py swaps ../shared/data/bdd100k
    python benchmarks/labels.py placebo ../shared/data/bdd100k
    python benchmarks/labels.py boxes ../shared/data/bdd100k

swaps: 2% of the day and night labels are swapped. What is flagged in the untouched labels is left
aside. With --clusters, the thesis's UMAP and Gaussian mixture take the classifier's place as well
(this needs umap-learn).

placebo: attributes that are dealt at random, by image or by group, should give no findings.

boxes: 5% of the boxes are removed, shifted or reclassed, and the probe trains on those labels. Its
out-of-fold predictions go to boxsift and to cleanlab, which must be installed. cleanlab scores
images, so both are judged on how they rank the images that hold an altered box. --faults subtle
alters them in other ways: it stretches boxes, and swaps a class for the one most like it in shape.

Exits 1 if a target is missed.
"""

import argparse
import copy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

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
    used = sorted({names[row] for row in objects})
    faults = random.integers(3 if len(used) > 1 else 2, size=len(rows))
    sides, xyxy = true[:, 2:] - true[:, :2], true.copy()
    shapes = np.array([np.log(sides[np.equal(names, name)]).mean(axis=0) for name in used])
    for row in rows[faults == 1]:
        if kind == "plain":
            angle = random.uniform(0, 2 * np.pi)
            step = random.uniform(0.25, 0.5) * sides[row] * [np.cos(angle), np.sin(angle)]
            xyxy[row] += np.tile(step, 2)
        else:
            edge, stretch = random.integers(4), random.choice([-0.5, 1.0])
            xyxy[row, edge] += (1 if edge > 1 else -1) * stretch * sides[row, edge % 2]
    for row in rows[faults == 2]:
        distance = np.linalg.norm(shapes - shapes[used.index(names[row])], axis=1)
        others = np.argsort(distance)[1:]
        names[row] = used[random.choice(others) if kind == "plain" else others[0]]
    image = np.searchsorted(dataset.images["image_id"], boxes["image_id"])
    xyxy = xyxy.clip(0, np.tile(dataset.images.select("width", "height").to_numpy()[image], 2))
    boxes = boxes.with_columns(pl.Series("class", names), **dict(zip(CORNERS, xyxy.T, strict=True)))
    kept = ~np.isin(np.arange(len(boxes)), rows[faults == 0])
    return boxes.filter(kept), (image[rows], faults, true[rows], xyxy[rows])


def cleanlab_scores(truth, detections, images, classes):
    """Each image's doubt: overall, and for each fault."""
    from cleanlab.object_detection import rank

    labels, predictions = [], []
    truth = truth.take(~truth.ignore)
    for image in range(images):
        own, found = (
            boxes.take(slice(*np.searchsorted(boxes.image, [image, image + 1])))
            for boxes in (truth, detections)
        )
        labels.append({"bboxes": own.xyxy.astype(np.float32), "labels": own.label})
        rows = np.column_stack([found.xyxy, found.score]).astype(np.float32)
        predictions.append([rows[found.label == label] for label in range(classes)])
    return 1 - rank.get_label_quality_scores(labels, predictions, verbose=False)


def iou(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def judge(dataset, findings, planted):
    """Each image's chance of holding a fault, and whether each finding is on an altered box."""
    row_of = {name: row for row, name in enumerate(dataset.images["image"])}
    faults = {}
    for image, *fault in zip(*planted, strict=True):
        faults.setdefault(image, []).append(fault)
    clean, hits = np.zeros(len(dataset)), []
    for finding in findings:
        row = row_of[finding.image]
        clean[row] += np.log1p(-min(finding.confidence, 1 - 1e-12))
        hits.append(
            any(
                iou(true, np.array(finding.new)) >= 0.5
                if finding.old is None
                else fault > 0 and np.allclose(written, finding.old)
                for fault, true, written in faults.get(row, ())
            )
        )
    return -clean, np.array(hits)


def boxes(album, options):
    table, planted = altered(album.dataset, options.faults, np.random.default_rng(options.seed))
    album = relabelled(album, boxes=table)
    dataset, detections = album.dataset, out_of_fold(album, {}, options.seed)
    truth = Truth.from_table(dataset.scoring_boxes())
    findings = check_against(Aligned(dataset, truth, detections, []), "", options.seed, 0).findings
    doubt, hits = judge(dataset, findings, planted)
    count, listed = len(planted[0]), sum(f.confidence >= WORTH_A_LOOK for f in findings)
    print(f"{count:,} boxes altered; {listed:,} listed, of which {hits[:listed].sum():,} altered")
    for fault in FAULTS:
        own = hits[:listed][[f.fault == fault for f in findings[:listed]]]
        print(f"  {fault}: {own.sum():,} of {len(own):,}")
    print(f"altered among the first {count // 10:,} findings: {hits[: count // 10].mean():.2f}")

    # A larger image holds a fault more often, so counting its boxes is the control.
    rankings = {"boxsift": doubt, "boxes in the image": np.bincount(truth.image, None, len(album))}
    surest = np.zeros(len(album))
    rows = {name: row for row, name in enumerate(dataset.images["image"])}
    np.maximum.at(surest, [rows[f.image] for f in findings], [f.confidence for f in findings])
    rankings["boxsift, likeliest box only"] = surest
    # cleanlab's thresholds expect a confident detector, so it also gets the scores raised.
    for name, power in (("cleanlab", 1), ("cleanlab, root of the scores", 0.5)):
        scaled = replace(detections, score=(detections.score / detections.score.max()) ** power)
        given = detections if power == 1 else scaled
        rankings[name] = cleanlab_scores(truth, given, len(album), len(dataset.classes))
    has_fault, results = np.isin(np.arange(len(album)), planted[0]), {}
    print(f"{has_fault.mean():.2f} of the images hold a fault")
    for name, scores in rankings.items():
        results[name] = average_precision_score(has_fault, scores)
        print(f"{name:30} AP {results[name]:.3f}  AUROC {roc_auc_score(has_fault, scores):.3f}")
    return all(results["boxsift"] >= ap for name, ap in results.items() if "cleanlab" in name)


def main():
    checks = {check.__name__: check for check in (swaps, placebo, boxes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--faults", choices=["plain", "subtle"], default="plain")
    parser.add_argument("--clusters", action="store_true")
    options = parser.parse_args()
    if not checks[options.check](Album(boxsift.load(options.data)), options):
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
