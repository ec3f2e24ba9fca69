"""What every outside trainer is given and must return, tried through Python functions."""

import json
import os
import re
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift import BoxsiftError, FunctionTrainer, TrialFailedError, storage
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers.workspace import workspace
from boxsift.experiments.trial import Trial

GOOD = {"image_id": 31, "category_id": 1, "bbox": [3, 6, 30, 21], "score": 0.5}


def returning(results, **options):
    return FunctionTrainer(lambda train, validation: results, **options)


@pytest.mark.parametrize("to", ["coco", "yolo", "voc", "bdd", "hf", "parquet"])
def test_it_gets_copies_and_no_label_of_a_scored_image(run, colours, to):
    # Not even in a side file, or as the crowd that stands for an unlabelled class.
    unlabelled = pl.Series([[]] * 35 + [["=1+1"]], dtype=pl.List(pl.String))
    dataset = replace(colours, images=colours.images.with_columns(unlabelled=unlabelled))

    def trainer(train, validation):
        on_disk = boxsift.load(train.root)
        assert on_disk.classes == colours.classes and on_disk.attributes == ("source",)
        assert on_disk.boxes["class"].equals(colours.boxes["class"][:30])
        np.testing.assert_allclose(on_disk.boxes["x2"], colours.boxes["x2"][:30], atol=0.01)
        for scored in (validation, boxsift.load(validation.root)):
            assert len(scored) == 6 and scored.scoring_boxes().is_empty()
            assert "source" not in scored.images.columns
        for path, original in zip(train.paths() + validation.paths(), colours.paths(), strict=True):
            assert path.read_bytes() == original.read_bytes() and not path.samefile(original)
        return [GOOD | {"category_id": "it's"}]

    lab, found = run(FunctionTrainer(trainer, format=to, version="1"), dataset=dataset)
    assert found.image.tolist() == [30] and lab.dataset.classes[found.label[0]] == "it's"
    np.testing.assert_allclose(found.xyxy, [[3, 6, 33, 27]], atol=1e-4)


@pytest.mark.parametrize(("to", "first"), [("coco", 1), ("yolo", 0), ("hf", 0)])
def test_classes_keep_their_numbers_in_a_subset_that_lacks_one(run, colours, to, first):
    def trainer(train, validation):
        assert set(train.boxes["class"]) < set(boxsift.load(train.root).classes)
        assert boxsift.load(train.root).classes == colours.classes
        return [GOOD | {"category_id": first + label, "score": 0.9 - label / 9} for label in (2, 0)]

    few = Trial(np.arange(6), np.arange(30, 36), 0)
    assert run(FunctionTrainer(trainer, format=to), few)[1].label.tolist() == [0, 2]


def test_a_number_is_an_id_even_where_classes_are_named_by_numbers(run, colours):
    names = dict(zip(colours.classes, "210", strict=True))
    boxes = colours.boxes.with_columns(pl.col("class").replace(names))
    dataset = replace(colours, classes=tuple("210"), boxes=boxes)
    for to, label in (("coco", 1), ("yolo", 2), ("voc", 0)):
        trainer = returning([GOOD | {"category_id": 2}], format=to)
        assert run(trainer, dataset=dataset)[1].label.tolist() == [label]


@pytest.mark.parametrize("image", [32, "32", 32.0, "00000032", r"C:\a b\00000032.png"])
def test_an_image_is_known_by_id_stem_or_path(run, image):
    results = [GOOD | {"image_id": image}, GOOD | {"bbox": np.array([1, 2, 3, 4], np.float32)}]
    assert run(returning(results))[1].image.tolist() == [30, 31]


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ([], "found nothing"),
        (None, "returned None"),
        ("absent.json", "FileNotFoundError"),
        ({"ap": 0.5}, "holds no detections"),
        ([GOOD | {"image_id": 1}], "image '1', which is not in the validation set"),
        ([GOOD, GOOD | {"category_id": 0}], "category '0'. Give a class's name, or its id from 1"),
        ([GOOD | {"category_id": "cat"}], "category 'cat'"),
        ([GOOD | {"score": float("nan")}], "NaN"),
        ([GOOD | {"bbox": [1, 2, float("inf"), 4]}], "Its results file"),
        ([GOOD | {"bbox": [1, 2, 1e300, 4]}], "far beyond"),
        ([GOOD | {"bbox": [9, 9, -3, 4]}], "negative width"),
        ([GOOD | {"bbox": [0.5, 0.5, 0.2, 0.2]}], "fractions"),
        ([GOOD | {"bbox": [50, 30, 80, 50]}] * 20, "two corners"),
        ([GOOD | {"score": 87}], "from 0 to 1"),
    ],
)
def test_doubtful_results_are_a_failure_and_are_not_stored(run, results, cause):
    with pytest.raises(TrialFailedError, match=re.escape(cause)):
        run(returning(results))
    assert not storage.entries("trials")


def test_a_stray_box_that_is_inside_out_is_only_a_miss(run):
    found = run(returning([GOOD, GOOD, GOOD | {"bbox": [9, 9, -3, 4], "score": 0.001}]))[1]
    np.testing.assert_allclose(found.xyxy[-1], [9, 9, 9, 13], atol=1e-4)


def test_a_failure_keeps_its_log_and_leaves_no_copies(run, home):
    def broken(train, validation):
        raise MemoryError("too much")

    with pytest.raises(TrialFailedError, match="broken model failed on a trial of 30") as error:
        run(broken)
    assert "MemoryError: too much" in str(error.value)
    assert "in broken" in Path(str(error.value).rpartition("log is in ")[2]).read_text()
    assert not os.listdir(tempfile.gettempdir())  # noqa: PTH208


def test_keywords_are_given_to_those_who_take_them(run, trial):
    seen = {}

    def trainer(train, validation, **given):
        seen.update(given)
        (given["scratch"] / "found.json").write_text(json.dumps([GOOD]))
        return given["scratch"] / "found.json"

    run(partial(trainer, size=7), replace(trial, effort=1.5))
    assert not seen.pop("scratch").exists()
    assert seen == {"seed": 5, "effort": 1.5, "size": 7, "device": "cpu"}


def test_ignore_regions_are_crowds_or_their_loss_is_said_once(colours, trial, empty_cache, capsys):
    boxes = colours.boxes.with_columns(ignore=pl.col("image_id") == colours.images["image_id"][0])
    dataset = replace(colours, boxes=boxes)

    def crowds(train, validation):
        coco = json.loads((train.root / "annotations/instances_train.json").read_text())
        return [GOOD] * sum(box["iscrowd"] for box in coco["annotations"])

    assert len(*Lab(dataset, trainer=crowds).run([trial])) == 1
    assert not capsys.readouterr().err
    list(
        Lab(dataset, trainer=returning([GOOD], format="yolo")).run([trial, replace(trial, seed=1)])
    )
    assert capsys.readouterr().err.count("yolo cannot hold ignore regions") == 1


def test_nothing_is_trained_on_images_without_objects(run, colours):
    dataset = replace(colours, boxes=colours.boxes[30:])
    assert len(run(returning(None), dataset=dataset)[1]) == 0


def test_what_the_trainer_sees_of_a_dataset_is_in_the_key(colours):
    changes = [pl.col("source"), pl.lit("c").alias("source"), pl.lit("one").alias("group")]
    datasets = [replace(colours, images=colours.images.with_columns(each)) for each in changes]
    assert len({Lab(dataset, trainer=returning([GOOD])).key for dataset in datasets}) == 3


def test_a_configuration_that_is_edited_during_the_run_stops_it(run, home, colours, trial):
    (home / "hyp.yaml").write_text("lr: 1")
    lab = Lab(colours, trainer=lambda train, validation: Path("hyp.yaml").exists() and [GOOD])
    (home / "hyp.yaml").write_text("lr: 2")
    with pytest.raises(BoxsiftError, match="has changed since the run began"):
        list(lab.run([trial]))


def test_an_image_that_has_gone_stops_the_run(colours, trial, tmp_path, empty_cache):
    boxsift.convert(colours, to="coco", out=tmp_path / "copy")
    lab = Lab(boxsift.load(tmp_path / "copy"), trainer=returning([GOOD]))
    lab.dataset.paths()[3].unlink()
    with pytest.raises(BoxsiftError, match="can no longer be read"):
        list(lab.run([trial]))


def test_the_copies_of_a_killed_run_are_swept_but_not_those_in_use(home):
    left = Path(tempfile.mkdtemp(prefix="boxsift-trial-"))
    with workspace() as in_use:
        for folder in (left, in_use):
            os.utime(folder, (0, 0))
        with workspace():
            assert in_use.exists() and not left.exists()


def test_the_manuals_function_runs(examples_in, colours, empty_cache):
    (example,) = examples_in("trainers.md", "python")

    class Detector:
        def __init__(self, classes, seed):
            pass

        def fit(self, paths, boxes):
            assert len(paths) == len(boxes)

        def detect(self, path):
            return [([3, 6, 30, 21], "it's", 0.5)]

    names = {"MyDetector": Detector, "data": colours}
    exec(example, names)
    assert names["result"].trainer == "train_mine model"
