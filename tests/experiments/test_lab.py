import errno
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

import boxsift
from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.comparison import Comparison
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial
from boxsift.vision.backbone import Backbone
from boxsift.vision.device import Device

TRIAL = Trial(np.arange(100), np.arange(100, 200), seed=0)


def detect(dataset, trial=TRIAL, **options):
    lab = Lab(boxsift.load(dataset), **options)
    (found,) = lab.run([trial])
    return lab, found


def ap50(lab, found):
    halves = np.split(TRIAL.validation, 2)
    arm = [found.take(np.isin(found.image, half)) for half in halves]
    comparison = Comparison(lab.truth, lab.album.groups, range(3), halves, [arm, arm])
    return comparison.effect(np.ones(100, bool), range(3)).ap50_with


def same(first, second):
    return all(
        np.array_equal(a, b)
        for a, b in zip(vars(first).values(), vars(second).values(), strict=True)
    )


@pytest.fixture
def extracted(monkeypatch):
    """A list that grows by one for each image that goes through the backbone."""
    seen, features = [], Backbone.features

    def counting(self, images, basis):
        seen.extend(images)
        return features(self, images, basis)

    monkeypatch.setattr(Backbone, "features", counting)
    return seen


@pytest.fixture
def copy(shapes, tmp_path):
    return shutil.copytree(shapes, tmp_path / "copy")


@pytest.mark.parametrize("size", [None, 288])
def test_the_probe_detects_in_the_original_pixels(shapes, size):
    assert ap50(*detect(shapes, size=size)) > 0.9


def test_precision_changes_the_score_only_by_noise(shapes, monkeypatch, tmp_path):
    runs = []
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / str(dtype)))
        monkeypatch.setattr(
            Device, "choose", lambda _, dtype=dtype: Device(torch.device("cpu"), dtype)
        )
        runs.append(detect(shapes, size=128))
    assert ap50(*runs[0]) == pytest.approx(ap50(*runs[1]), abs=0.04)
    assert not same(runs[0][1], runs[1][1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_detects_as_well(shapes, empty_cache):
    assert ap50(*detect(shapes, device="cuda")) > 0.9


def test_labels_of_other_images_change_nothing(shapes):
    dataset = boxsift.load(shapes)
    wrong = pl.when(pl.col("image_id") >= 100).then(pl.lit("disc")).otherwise("class")
    lab, found = detect(replace(dataset, boxes=dataset.boxes.with_columns(wrong.alias("class"))))
    assert lab.trials_run == 1
    assert same(found, detect(dataset)[1])


def test_a_trial_cannot_score_what_it_trains_on():
    with pytest.raises(ValueError, match="trains on"):
        Trial(np.arange(5), np.arange(4, 9), 0)


def test_training_images_without_boxes_give_no_detections(shapes):
    dataset = boxsift.load(shapes)
    assert (
        len(detect(replace(dataset, boxes=dataset.boxes.filter(pl.col("image_id") >= 100)))[1]) == 0
    )


def test_only_what_changed_is_done_again(copy, empty_cache, extracted):
    lab, first = detect(copy)
    assert (lab.trials_run, len(extracted)) == (1, 200)
    lab, again = detect(copy)
    assert (lab.trials_run, lab.trials_reused) == (0, 1) and same(first, again)

    path = lab.dataset.paths()[min(set(range(100)) - set(lab.basis_rows))]
    stamp = path.stat()
    Image.new("RGB", (192, 128), "red").save(path)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    lab, changed = detect(copy)
    assert (lab.trials_run, len(extracted)) == (1, 201) and not same(first, changed)
    assert not same(changed, detect(copy, replace(TRIAL, seed=1))[1])


def test_a_damaged_cache_gives_the_same_answer(shapes, empty_cache):
    first = detect(shapes)[1]
    for kind in storage.KINDS:
        for path in storage.entries(kind):
            path.write_bytes(path.read_bytes()[:100])
    assert same(first, detect(shapes)[1])


def start_run(shapes):
    program = (
        "import sys, numpy as np, boxsift\n"
        "from boxsift.experiments.lab import Lab, Trial\n"
        "from boxsift.vision import feature_cache\n"
        "feature_cache._SHARD_PIXELS = 500_000\n"
        "list(Lab(boxsift.load(sys.argv[1])).run([Trial(np.arange(100), np.arange(100, 200), 0)]))"
    )
    return subprocess.Popen([sys.executable, "-c", program, shapes])


def test_killed_and_simultaneous_runs_share_their_work(shapes, monkeypatch, tmp_path):
    undisturbed = detect(shapes)[1]
    monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path))
    with start_run(shapes) as killed:
        while len(storage.entries("features")) < 3:
            assert killed.poll() is None
            time.sleep(0.005)
        killed.kill()
    assert not storage.entries("trials")
    with start_run(shapes) as first, start_run(shapes) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    lab, found = detect(shapes)
    assert lab.trials_reused == 1 and same(found, undisturbed)
    shards = [path for path in storage.entries("features") if path.parent.name == "maps"]
    assert sum(len(load_file(path)) for path in shards) == 4 * 200  # none was computed twice


def test_bad_images_are_left_out_and_listed(copy):
    cut, gone = sorted((copy / "images").iterdir())[:2]
    cut.write_bytes(cut.read_bytes()[:1500])
    gone.unlink()
    lab = Lab(boxsift.load(copy))
    assert len(lab.dataset) == 298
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
    assert len(set(groups)) == 149


def test_weights_come_from_a_folder(shapes, tmp_path):
    import timm
    from timm.models._hub import save_for_hf

    keys = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        save_for_hf(timm.create_model("test_resnet"), tmp_path / "model", safe_serialization=True)
        lab, found = detect(shapes, backbone=str(tmp_path / "model"))
        assert lab.trials_run == 1 and len(found)
        keys.append(lab.key)
    assert keys[0] != keys[1]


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


def test_a_full_disk_says_what_to_do_and_leaves_no_scraps(shapes, empty_cache, monkeypatch):
    lab = Lab(boxsift.load(shapes))

    def fail(path, contents):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(BoxsiftError, match=r"No space left.*Free some space.*BOXSIFT_CACHE"):
        list(lab.run([TRIAL]))
    assert not list(empty_cache.rglob("*.partial"))


def test_features_beyond_the_cap_are_refused_before_any_work(
    shapes, empty_cache, monkeypatch, extracted
):
    monkeypatch.setenv("BOXSIFT_CACHE_GB", "0.001")
    with pytest.raises(BoxsiftError, match="Raise it with BOXSIFT_CACHE_GB"):
        detect(shapes)
    assert not extracted


def test_the_cache_cannot_be_inside_the_dataset(copy, monkeypatch):
    monkeypatch.setenv("BOXSIFT_CACHE", str(copy / "cache"))
    with pytest.raises(BoxsiftError, match="inside the dataset"):
        detect(copy)
    assert not (copy / "cache").exists()
