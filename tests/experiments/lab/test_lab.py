import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import boxsift
from boxsift.errors import BoxsiftError
from boxsift.experiments.comparison import Comparison
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.vision.device import Device

TRIAL = Trial(np.arange(100), np.arange(100, 200), seed=0, effort=0.7)


def detect(dataset, trial=TRIAL, **options):
    lab = Lab(boxsift.load(dataset), **options)
    (found,) = lab.run([trial])
    return lab, found


def ap50(lab, found):
    halves = np.split(TRIAL.validation, 2)
    arm = [found.take(np.isin(found.image, half)) for half in halves]
    comparison = Comparison(lab.truth, lab.album.groups, range(3), halves, [arm, arm])
    return comparison.effect(np.ones(100, bool), range(3)).ap50_with


@pytest.fixture
def copy(few, tmp_path):
    return shutil.copytree(few, tmp_path / "copy")


@pytest.mark.parametrize("size", [None, 224])
def test_the_probe_detects_in_the_original_pixels(shapes, size):
    assert ap50(*detect(shapes, size=size)) > 0.9


def test_precision_changes_the_score_only_by_noise(shapes, digests, monkeypatch, tmp_path):
    runs = []
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / str(dtype)))
        monkeypatch.setattr(
            Device, "choose", lambda _, dtype=dtype: Device(torch.device("cpu"), dtype)
        )
        runs.append(detect(shapes, size=128))
    assert ap50(*runs[0]) == pytest.approx(ap50(*runs[1]), abs=0.04)
    assert len(set(digests(found for _, found in runs))) == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_detects_as_well(shapes, empty_cache, monkeypatch):
    monkeypatch.setattr(Device, "for_probes", lambda self: self)
    assert ap50(*detect(shapes, device="cuda")) > 0.9


def test_labels_of_other_images_change_nothing(few, quick_lab, brief_trials, digests, undisturbed):
    dataset = boxsift.load(few)
    wrong = pl.when(pl.col("image_id") >= 60).then(pl.lit("disc")).otherwise("class")
    lab = quick_lab(replace(dataset, boxes=dataset.boxes.with_columns(wrong.alias("class"))))
    assert digests(lab.run(brief_trials[:1])) == undisturbed[:1] and lab.trials_run == 1


def test_a_trial_cannot_score_what_it_trains_on():
    with pytest.raises(ValueError, match="trains on"):
        Trial(np.arange(5), np.arange(4, 9), 0)


def test_training_images_without_boxes_give_no_detections(shapes):
    dataset = boxsift.load(shapes)
    assert (
        len(detect(replace(dataset, boxes=dataset.boxes.filter(pl.col("image_id") >= 100)))[1]) == 0
    )


def test_bad_images_are_left_out_and_listed(copy):
    cut, gone = sorted((copy / "images").iterdir())[:2]
    cut.write_bytes(cut.read_bytes()[:1500])
    gone.unlink()
    lab = Lab(boxsift.load(copy))
    assert len(lab.dataset) == 78
    listed = {p.file for p in lab.dataset.problems if p.message.startswith("left out")}
    assert {Path(file).name for file in listed} == {cut.name, gone.name}


def test_labels_alone_are_not_enough(copy):
    shutil.rmtree(copy / "images")
    with pytest.raises(BoxsiftError, match="none of its images can be read"):
        Lab(boxsift.load(copy))


def test_copies_of_a_file_join_their_groups(copy):
    paths = boxsift.load(copy).paths()
    shutil.copyfile(paths[0], paths[11])
    groups = Lab(boxsift.load(copy)).album.groups
    assert np.flatnonzero(groups == groups[0]).tolist() == [0, 1, 10, 11]
    assert len(set(groups)) == 39


@pytest.mark.parametrize(
    "options, message",
    [
        ({"backbone": "no_such_net"}, "Cannot load the backbone no_such_net.*--backbone FOLDER"),
        ({"device": "abacus"}, "--device abacus"),
        ({"device": "cuda:99"}, "--device cuda:99"),
    ],
)
def test_bad_settings_say_what_to_do(shapes, empty_cache, options, message):
    with pytest.raises(BoxsiftError, match=message):
        detect(shapes, **options)
