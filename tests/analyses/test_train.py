import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import timm
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import boxsift
from boxsift import BoxsiftError, storage
from boxsift.boxes import Attributed
from boxsift.cli import main
from boxsift.experiments.lab import Lab
from boxsift.experiments.trainers import detector
from boxsift.experiments.trial import Trial
from boxsift.vision.detector import training
from boxsift.vision.device import Device

BRIEF = {"epochs": 0.06, "batch": 2, "size": 64}


@pytest.fixture(scope="module")
def dataset(shapes):
    """The last 60 images are val."""
    whole = boxsift.load(shapes)
    split = pl.when(pl.col("image_id") < 240).then(pl.lit("train")).otherwise(pl.lit("val"))
    return replace(whole, images=whole.images.with_columns(split=split))


@pytest.fixture(scope="module")
def trained(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("model") / "shapes.safetensors"
    return boxsift.train(dataset, out=out, epochs=2.5, batch=4, size=128, affinity="condition")


@pytest.fixture(scope="module")
def exported(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("coco") / "shapes"
    boxsift.convert(dataset, to="coco", out=out)
    return out


@pytest.fixture(scope="module")
def predicted(trained, exported):
    return boxsift.predict(trained.model, exported, split="val", out=exported.parent / "val.json")


def test_it_learns_and_is_scored_on_val_alone(trained):
    assert (trained.images, trained.val.images, trained.sources) == (240, 60, ("day", "night"))
    assert trained.val.ap50 > 0.7


def test_pycocotools_gives_the_saved_model_the_same_score(trained, exported, predicted):
    truth = COCO(exported / "annotations/instances_val.json")
    scorer = COCOeval(truth, truth.loadRes(str(predicted.predictions)), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[:2] == pytest.approx([trained.val.ap, trained.val.ap50], abs=0.01)
    assert boxsift.evaluate(exported, predicted.predictions).ap50 == pytest.approx(scorer.stats[1])
    assert predicted.trained_on == 0


def test_each_detection_names_its_source(dataset, predicted):
    condition = {
        name.rpartition("/")[2]: value
        for name, value in dataset.images.select("image", "condition").rows()
    }
    sure = [each for each in json.loads(predicted.predictions.read_text()) if each["score"] > 0.3]
    named = [max(each["affinity"], key=each["affinity"].get) for each in sure]
    true = [condition[each["file_name"].rpartition("/")[2]] for each in sure]
    assert len(sure) > 100 and np.mean(np.equal(named, true)) > 0.95
    assert all(each["score"] <= each["objectness"] <= 1 for each in sure)
    assert predicted.shares["day"] == pytest.approx(true.count("day") / len(true), abs=0.05)


def test_images_without_labels_and_images_that_trained_it(trained, dataset, tmp_path, capsys):
    (tmp_path / "images").mkdir()
    for path in dataset.paths()[238:242]:
        shutil.copy(path, tmp_path / "images")
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(trained.model), f"{tmp_path}/images", "--out", f"{tmp_path}/p.json"])
    assert "trained on 2 of these" in " ".join(capsys.readouterr().out.split())
    assert {each["category"] for each in json.loads((tmp_path / "p.json").read_text())} == set(
        dataset.classes
    )


def test_a_class_that_the_dataset_lacks_takes_no_other_s_id(trained, dataset, tmp_path):
    few = dataset.filter(pl.col("image_id") >= 296)
    other = replace(few, classes=("kite", "Disc"), class_ids=(1, 2))
    result = boxsift.predict(trained.model, other, out=tmp_path / "p.json")
    ids = {e["category"]: e["category_id"] for e in json.loads(result.predictions.read_text())}
    assert ids.pop("disc") == 2 and min(ids.values()) > 2 and len(set(ids.values())) == 2


def test_no_detections_are_an_empty_list(trained, dataset, tmp_path):
    few = dataset.filter(pl.col("image_id") >= 298)
    result = boxsift.predict(trained.model, few, out=tmp_path / "p.json", min_score=0.9999)
    assert json.loads(result.predictions.read_text()) == [] and result.shares == {}


def test_an_interrupted_run_goes_on_to_the_same_model(dataset, tmp_path, monkeypatch):
    few = dataset.filter(pl.col("image_id") < 200)
    whole = boxsift.train(few, out=tmp_path / "whole", **BRIEF)
    assert whole.val is None and "No val split" in whole.notes[0]

    learn = training.Training._learn

    def stop_at_two(self, batch):
        if self.step == 2:
            raise KeyboardInterrupt
        learn(self, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(training.Training, "_learn", stop_at_two)
        boxsift.train(few, out=tmp_path / "resumed", **BRIEF)
    assert not (tmp_path / "resumed").exists()
    assert boxsift.train(few, out=tmp_path / "other", seed=1, **BRIEF).resumed_at == 0
    before = set(storage.entries("trials"))
    resumed = boxsift.train(few, out=tmp_path / "resumed", **BRIEF)
    assert resumed.resumed_at == 2 < resumed.steps == whole.steps
    assert len(before - set(storage.entries("trials"))) == 1
    assert resumed.model.read_bytes() == whole.model.read_bytes()


def test_the_layers_are_those_of_format_version_1(trained):
    """Stored models must keep opening, so a change here needs a migration."""
    saved = load_file(trained.model)
    matrices = {n: tuple(t.shape) for n, t in saved.items() if t.ndim > 1 and "trunk" not in n}
    assert matrices == {
        **{f"inlets.{n}.0.weight": (128, 128 << n, 1, 1) for n in range(3)},
        **{f"blends.{n}.0.weight": (128, 128, 3, 3) for n in range(3)},
        "detail.0.weight": (128, 64, 3, 3),
        "tower.0.weight": (128, 128, 3, 3),
        "place.weight": (5, 128),
        "classes.0.weight": (256, 128),
        "classes.2.weight": (3, 256),
        "affinity.linear.weight": (2, 128),
    }
    assert "trunk.network.layer4.1.conv2.bias" in saved


def test_experiments_train_it_when_asked(dataset, monkeypatch):
    monkeypatch.setattr(detector, "EPOCHS", 0.01)
    monkeypatch.setattr(detector, "FEWEST_STEPS", 1)
    pool, target = (
        dataset.filter(pl.col("image_id").is_between(*r)) for r in ((0, 59), (290, 299))
    )
    options = {"by": "condition", "confirm": False, "trainer": "Detector", "size": 96}
    result = boxsift.affinity(pool, target=target, **options)
    assert result.settings.trainer == "detector" and result.shares.keys() == {"day", "night"}
    assert result.trials_run == 3


def test_every_layer_of_the_backbone_is_fine_tuned(trained):
    from boxsift.vision.trunk import Trunk

    saved = load_file(trained.model)
    for name, start in Trunk("resnet18.tv_in1k").state_dict().items():
        assert not torch.equal(saved[f"trunk.{name}"], start), name


def test_val_images_of_a_training_clip_are_not_scored(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "choose", lambda _: Device(torch.device("cpu"), torch.float32))
    split = pl.when(pl.col("image_id") < 295).then(pl.lit("train")).otherwise(pl.lit("val"))
    leaky = replace(dataset, images=dataset.images.with_columns(split=split))
    result = boxsift.train(leaky, out=tmp_path / "model", minutes=0.005, size=64)
    assert result.val.images == 4 and "1 image of val's 5" in result.notes[0]
    assert result.seconds >= 0.3


def test_it_is_a_trainer_whose_trials_do_not_depend_on_their_company(dataset, empty_cache):
    sources = (dataset.images["condition"] == "night").to_numpy().astype(np.int64)
    trials = [
        Trial(np.arange(40), np.arange(296, 300), 0, effort=0.005, sources=each)
        for each in (sources, None)
    ]
    lab = Lab(dataset, trainer="detector", size=64)
    attributed, plain = lab.run(trials)
    assert isinstance(attributed, Attributed) and not isinstance(plain, Attributed)
    assert attributed.affinity.sum(axis=1) == pytest.approx(1)
    assert set(plain.image) == {296, 297, 298, 299} and 64 < plain.xyxy.max() <= 192.001
    shutil.rmtree(empty_cache / "trials")
    (alone,) = lab.run(trials[1:])
    assert np.array_equal(alone.score, plain.score)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 1, "minutes": 1}, "not both"),
        ({"minutes": 0}, "above 0"),
        ({"batch": 1}, "from 2"),
        ({"loss_weights": "boxes=1"}, "objectness, classes, box, affinity"),
        ({"loss_weights": {"box": -1}}, "numbers from 0"),
        ({"affinity": "nope"}, "no attribute 'nope'"),
        ({"affinity": "condition", "where": "condition = 'day'"}, "1 value"),
        ({"where": "split = 'val'"}, "no images outside val"),
    ],
)
def test_bad_options_are_refused(dataset, tmp_path, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.train(dataset, out=tmp_path / "model", **options)


def test_nothing_is_overwritten_or_written_inside_the_dataset(trained, dataset):
    with pytest.raises(BoxsiftError, match="--overwrite"):
        boxsift.train(dataset, out=trained.model)
    with pytest.raises(BoxsiftError, match="inside the dataset"):
        boxsift.train(dataset, out=dataset.root / "model")
    with pytest.raises(BoxsiftError, match="is the model"):
        boxsift.predict(trained.model, dataset, out=trained.model, overwrite=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer boxsift"),
        ({"classes": ["one"]}, "is damaged"),
        ({"size": 10**6}, "is damaged"),
        ({"backbone": {"architecture": "hf-hub:a/b"}}, "is not in timm"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(trained, dataset, tmp_path, change, message):
    with safe_open(trained.model, "pt") as file:
        described = json.loads(file.metadata()["boxsift"]) | change
    save_file(load_file(trained.model), tmp_path / "model", {"boxsift": json.dumps(described)})
    with pytest.raises(BoxsiftError, match=message):
        boxsift.predict(tmp_path / "model", dataset, out=tmp_path / "p.json")


def test_a_backbone_that_could_not_be_loaded_again_is_refused_at_once(dataset, tmp_path):
    narrow = {"channels": (8, 8, 16, 16)}
    network = timm.create_model("resnet10t", **narrow)
    timm.models._hub.save_for_hf(network, tmp_path, model_args=narrow, safe_serialization=True)
    with pytest.raises(BoxsiftError, match="could not be opened again"):
        boxsift.train(dataset, out=tmp_path / "m", backbone=str(tmp_path))


def test_another_kind_of_file_is_no_model(dataset, tmp_path):
    (tmp_path / "best.pt").write_bytes(b"PK\x03\x04" + bytes(100))
    with pytest.raises(BoxsiftError, match="not a model that"):
        boxsift.predict(tmp_path / "best.pt", dataset, out=tmp_path / "p.json")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_learns_as_well(dataset, tmp_path):
    assert boxsift.train(dataset, out=tmp_path / "m", epochs=20, device="cuda").val.ap50 > 0.7
