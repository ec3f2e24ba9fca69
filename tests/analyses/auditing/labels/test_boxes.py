import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from boxsift import load
from boxsift.analyses.auditing.boxes import check_boxes, out_of_fold
from boxsift.analyses.auditing.overlaps import MOST_PARTNERS, overlaps
from boxsift.boxes import Boxes, Detections
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.experiments.lab import Lab

COLUMNS = ["image_id", "class", "x1", "y1", "x2", "y2"]
SIDES = st.integers(1, 9)
BOXES = st.lists(st.tuples(st.integers(0, 1), SIDES, SIDES, SIDES, SIDES), min_size=1).map(sorted)


def table(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row")


def faults(checked):
    return {(f.image, f.fault, f.old, f.old_class, f.new, f.new_class) for f in checked.findings}


def true_boxes(images):
    return [
        (image, ("car", "bus")[slot % 2], 10 + 95 * slot, 20, 70 + 95 * slot, 80)
        for image in range(images)
        for slot in range(4)
    ]


def write_predictions(folder, rows, scale=1, noise=()):
    random = np.random.default_rng(0)
    scores = [*random.uniform(0.85, 0.99, len(rows)), *random.uniform(0.05, 0.3, len(noise))]
    results = [
        {"image_id": f"{image}.png", "category_id": name, "score": scale * score}
        | {"bbox": [x1, y1, x2 - x1, y2 - y1]}
        for (image, name, x1, y1, x2, y2), score in zip([*rows, *noise], scores, strict=True)
    ]
    (folder / "found.json").write_text(json.dumps(results))
    return folder / "found.json"


@given(BOXES, BOXES)
def test_overlaps_agree_with_pycocotools(first, second):
    a, b = np.array(first), np.array(second)
    pairs = overlaps(
        *(Boxes(x[:, 0], x[:, 0], np.c_[x[:, 1:3], x[:, 1:3] + x[:, 3:]]) for x in (a, b))
    )
    for crowd, figures in enumerate((pairs.iou, pairs.inside)):
        ours = np.zeros((len(a), len(b)))
        ours[pairs.first, pairs.second] = figures
        theirs = mask.iou(a[:, 1:].astype(float), b[:, 1:].astype(float), [crowd] * len(b))
        assert ours == pytest.approx(theirs * (a[:, :1] == b[:, 0]), abs=1e-5)


def test_a_box_in_a_pile_is_paired_with_those_that_it_overlaps_most():
    widths = np.random.default_rng(0).permutation(200) + 1.0
    zeros = np.zeros(200, np.int32)
    pile = Boxes(zeros, zeros, np.c_[zeros, zeros, widths, zeros + 9])
    pairs = overlaps(pile.take(widths == 200), pile)
    assert sorted(widths[pairs.second]) == list(range(201 - MOST_PARTNERS, 201))
    assert pairs.iou == pytest.approx(widths[pairs.second] / 200)


def test_empty_repeated_and_out_of_frame_boxes(make_album):
    corners = [
        *[(10, 10, 110, 110)] * 2,
        (10, 10, 110, 112),
        (10, 10, 110, 140),
        (5, 5, 5, 50),
        (200, 5, 200.25, 50),
        (450, 5, 500, 50),
        (380, 5, 420, 50),
        (300, 200, 400.5, 250),  # rounding
    ]
    rows = [(0, "car", *map(float, each)) for each in corners]
    album = make_album([9, 9], boxes=table([*rows, (0, "bus", *rows[3][2:])]))
    checked = check_boxes(album)
    assert {each[1:] for each in faults(checked)} == {
        ("repeated", corners[0], "car", None, None),
        ("repeated", corners[2], "car", None, None),
        ("repeated", corners[3], "bus", None, None),
        ("empty", corners[4], "car", None, None),
        ("empty", corners[5], "car", None, None),
        ("out of frame", corners[6], "car", None, None),
        ("out of frame", corners[7], "car", (380, 5, 400, 50), "car"),
    }
    assert len(checked.findings) == 7
    assert "--predictions" in checked.skipped["boxes against predictions"]
    assert not check_boxes(Album(album.dataset.filter(pl.col("image") == "1.png"))).findings


def test_classes_that_share_boxes_on_purpose_are_no_repeats(make_album):
    rows = [(image, name, 1, 1, 50, 50) for image in range(5) for name in ("car", "vehicle")]
    assert not check_boxes(make_album([9] * 5, boxes=table(rows))).findings


@pytest.mark.parametrize(
    ("images", "scale", "split"), [(3, 1, None), (60, 1, None), (60, 100, None), (9, 1, "test")]
)
def test_faults_are_found_from_a_users_predictions(make_album, tmp_path, images, scale, split):
    true = true_boxes(images)
    rows = list(true)
    rows[4], rows[8] = (1, "car", 35, 30, 95, 90), (2, "bus", *true[8][2:])
    noise = [(image, "car", 100, 200, 150, 250) for image in range(images)]
    album = make_album([9] * images, boxes=table(rows[1:]), split=[split] * images)
    path, box = write_predictions(tmp_path, true, scale, noise), (10, 20, 70, 80)
    assert faults(check_boxes(album, predictions=path)) == {
        ("0.png", "missing", None, None, box, "car"),
        ("1.png", "misplaced", (35, 30, 95, 90), "car", box, "car"),
        ("2.png", "wrong class", box, "bus", box, "car"),
    }
    ranked = check_boxes(album, predictions=path, least_chance=0).findings
    assert len(ranked) == 3 + images
    assert ranked == sorted(ranked, key=lambda finding: -finding.confidence)


def test_many_missing_boxes_are_still_listed(make_album, tmp_path):
    true = true_boxes(60)
    album = make_album([9] * 60, boxes=table([row for n, row in enumerate(true) if n % 3]))
    found = check_boxes(album, predictions=write_predictions(tmp_path, true)).findings
    assert [finding.fault for finding in found] == ["missing"] * 80


def test_nothing_is_missing_where_nobody_looked(make_album, tmp_path):
    true = true_boxes(10)
    rows = table([(0, None, 0, 0, 90, 90), *true[1:4], *true[5:]])
    rows = rows.with_columns(ignore=pl.col("class").is_null())
    album = make_album([9] * 10, boxes=rows, unlabelled=[[], ["car"], *[[]] * 8])
    assert not check_boxes(album, predictions=write_predictions(tmp_path, true)).findings


def test_predictions_that_are_empty_or_for_other_images(make_album, tmp_path):
    album = make_album([9] * 3, boxes=table(true_boxes(3)))
    assert not check_boxes(album, predictions=write_predictions(tmp_path, [])).findings
    with pytest.raises(BoxsiftError, match="not found"):
        check_boxes(album, predictions=write_predictions(tmp_path, [(77, "car", 1, 1, 9, 9)]))


def test_a_dataset_without_boxes_is_skipped(make_album):
    assert set(check_boxes(make_album([9])).skipped.values()) == {"the dataset has no boxes"}


def test_the_probe_finds_faults_without_seeing_the_test_split(shapes, monkeypatch):
    dataset, trials, run = load(shapes), [], Lab.run
    monkeypatch.setattr(Lab, "run", lambda lab, new: trials.extend(new) or run(lab, new))
    images = dataset.images.with_columns(
        split=pl.when(pl.col("image_id") < 40).then(pl.lit("test"))
    )
    is_removed = pl.int_range(pl.len()) % 60 == 0
    album = Album(replace(dataset, images=images, boxes=dataset.boxes.filter(~is_removed)))
    removed = set(images["image"].gather(dataset.boxes.filter(is_removed)["image_id"]))
    found = [f.image for f in check_boxes(album).findings if f.fault == "missing"]
    assert len(removed & set(found)) >= max(0.6 * len(removed), 0.7 * len(found))
    assert sorted(np.concatenate([trial.validation for trial in trials])) == list(range(300))
    for trial in trials:
        assert trial.train.min() >= 40
        assert not set(album.groups[trial.train]) & set(album.groups[trial.validation])


def test_a_dataset_too_large_for_the_cache_is_checked_in_rounds(shapes, monkeypatch):
    rounds, nothing = [], Detections(*(np.empty(shape, int) for shape in (0, 0, (0, 4), 0)))
    monkeypatch.setattr(Lab, "run", lambda lab, new: rounds.append(new) or [nothing] * len(new))
    monkeypatch.setattr("boxsift.analyses.auditing.boxes.room_for", lambda *_: 100)
    album = Album(load(shapes))
    out_of_fold(album, {}, 0)
    trials = [trial for each in rounds for trial in each]
    assert sorted(np.concatenate([trial.validation for trial in trials])) == list(range(300))
    for each in rounds:
        assert len({row for trial in each for row in [*trial.train, *trial.validation]}) <= 150
    for trial in trials:
        assert len(trial.train) > 20
        assert not set(album.groups[trial.train]) & set(album.groups[trial.validation])


def test_a_detectors_usual_mix_up_is_named_and_not_listed(make_album, tmp_path):
    true = true_boxes(60)
    found = [(row[0], "car", *row[2:]) if row[0] % 2 else row for row in true]
    album = make_album([9] * 60, boxes=table(true))
    checked = check_boxes(album, predictions=write_predictions(tmp_path, found, scale=0.9))
    assert not checked.findings
    assert "such as bus for car" in checked.ran["boxes against predictions"]


def test_faults_that_are_all_in_one_class_are_listed(make_album, tmp_path):
    true = true_boxes(250)
    rows = [(row[0], "bus", *row[2:]) if n % 50 == 0 else row for n, row in enumerate(true)]
    album = make_album([9] * 250, boxes=table([row for n, row in enumerate(rows) if n % 50 != 2]))
    found = check_boxes(album, predictions=write_predictions(tmp_path, true)).findings
    assert sorted(finding.fault for finding in found) == ["missing"] * 20 + ["wrong class"] * 20
