import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import boxsift

CLASS_IDS = (3, 7, 8)


def reference(truth, results, **params):
    labels = COCO(str(truth))
    evaluator = COCOeval(labels, labels.loadRes(str(results)), "bbox")
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return pytest.approx([None if s == -1 else s for s in evaluator.stats], abs=1e-12)


def figures(scores):
    return list(scores.figures().values())


def random_case(folder, seed, images, shift, detections):
    """Boxes on a coarse grid and few scores, so that overlaps, sizes and scores all tie."""
    random = np.random.default_rng(seed)
    ids = random.permutation(30)[:images].tolist()

    def box():
        corner = (random.integers(0, 3, 2) * 16 + shift).tolist()
        return corner + random.choice([16, 24, 32, 48, 64, 96, 128], 2).tolist()

    def record(classes):
        image, label = int(random.choice(ids)), int(random.choice(classes))
        return {"image_id": image, "category_id": label, "bbox": box()}

    boxes = [record(CLASS_IDS[:2]) | {"id": n + 1} for n in range(random.integers(1, 40))]
    for n, true in enumerate(boxes):
        true["iscrowd"] = int(n > 0 and random.random() < 0.15)
        true["area"] = true["bbox"][2] * true["bbox"][3] * float(random.choice([1, 1, 0.5]))
    truth = {
        "images": [{"id": i, "file_name": f"i{i}.jpg", "width": 200, "height": 200} for i in ids],
        "categories": [{"id": i, "name": f"c{i}"} for i in CLASS_IDS],
        "annotations": boxes,
    }
    results = [
        record(CLASS_IDS) | {"score": int(random.integers(8)) / 8} for _ in range(detections)
    ]
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))
    return folder / "truth.json", folder / "results.json", ids


def with_kinds(truth):
    """The dataset with an attribute that is odd, even or missing according to the image's id."""
    dataset = boxsift.load(truth)
    kind = (pl.col("coco_id").cast(int) % 4).replace_strict(range(4), [None, "odd", "even", "odd"])
    return replace(dataset, images=dataset.images.with_columns(kind=kind), attributes=("kind",))


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.integers(1, 6),
    st.sampled_from([0, 0.3, 17.07]),
    st.sampled_from([1, 10, 60, 400]),
)
def test_random_cases_score_as_in_pycocotools(seed, images, shift, detections):
    with tempfile.TemporaryDirectory() as folder:
        truth, results, _ = random_case(Path(folder), seed, images, shift, detections)
        result = boxsift.evaluate(truth, results, class_ids="dataset")
        assert figures(result) == reference(truth, results)
        assert figures(result.classes["c7"]) == reference(truth, results, catIds=[7])


@pytest.mark.parametrize("seed", range(3))
def test_each_value_scores_as_its_images_alone_would(tmp_path, seed):
    truth, results, ids = random_case(tmp_path, seed, 16, 0, 500)
    result = boxsift.evaluate(with_kinds(truth), results)
    assert list(result.attributes["kind"]) == ["even", "odd"]
    for value, remainders in {"odd": (1, 3), "even": (2,)}.items():
        own = [i for i in ids if i % 4 in remainders]
        scores = result.attributes["kind"][value]
        assert scores.images == len(own)
        assert scores.detections == sum(
            r["image_id"] in own for r in json.loads(results.read_text())
        )
        assert figures(scores) == reference(truth, results, imgIds=own)
        assert figures(scores.classes["c3"]) == reference(truth, results, imgIds=own, catIds=[3])


def test_by_chooses_attributes(tmp_path):
    truth, results, _ = random_case(tmp_path, 0, 16, 0, 50)
    dataset = with_kinds(truth)
    assert list(boxsift.evaluate(dataset, results, by="kind").attributes) == ["kind"]
    assert boxsift.evaluate(dataset, results, by=[]).attributes == {}
    with pytest.raises(boxsift.BoxsiftError, match="no attribute 'weather'"):
        boxsift.evaluate(dataset, results, by="weather")


def test_detections_past_the_limit_are_counted_in_problems(tmp_path):
    truth, results, _ = random_case(tmp_path, 0, 1, 0, 900)
    messages = [problem.message for problem in boxsift.evaluate(truth, results).problems]
    assert any(message.startswith("600 detections past the best 100") for message in messages)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (
            "instances_val2014_100.json",
            ".504581 .696973 .572982 .593789 .559493 .489367 "
            ".386813 .593680 .595353 .654764 .603130 .553744",
        ),
        (
            "sampled_gts_bbox_area.json",
            ".503647 .696973 .571667 .593252 .557991 .489363 "
            ".386813 .593680 .595353 .654764 .603130 .553744",
        ),
    ],
)
def test_cocos_own_demonstration(shared_data, truth, expected):
    folder = shared_data / "formats" / "coco-eval"
    results = folder / "instances_val2014_fakebbox100_results.json"
    result = boxsift.evaluate(folder / truth, results)
    assert figures(result) == pytest.approx(list(map(float, expected.split())), abs=1e-6)


def test_scalabels_own_case(shared_data):
    folder = shared_data / "formats" / "scalabel-eval"
    result = boxsift.evaluate(folder / "track_sample_anns.json", folder / "bbox_predictions.json")
    assert (result.ap, result.ap50) == pytest.approx((0.340294, 0.553239), abs=1e-6)
