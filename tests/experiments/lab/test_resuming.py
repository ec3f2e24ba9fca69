"""Nothing finished is lost, nothing stale is reused, and the cache keeps to its cap."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file
from timm.models._hub import save_for_hf

import boxsift
from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.embeddings import embeddings
from boxsift.experiments.rounds import rounds
from boxsift.experiments.trainers import probe
from boxsift.experiments.trial import Trial
from boxsift.vision.trunk import Trunk

pytestmark = pytest.mark.usefixtures("empty_cache")

# It hangs in its fourth shard, with the file half written.
PROGRAM = """
import sys, time, pathlib, numpy as np, boxsift
from boxsift.experiments.lab import Lab
write, shards = pathlib.Path.write_bytes, iter(range(1000))
def stall(path, contents):
    if path.parent.name == "maps" and next(shards) >= 3:
        write(path, contents[:999])
        time.sleep(600)
    write(path, contents)
pathlib.Path.write_bytes = stall
with Lab(boxsift.load(sys.argv[1]), backbone=sys.argv[2], size=96).maps(np.arange(80)):
    pass
"""


@pytest.fixture
def copy(few, tmp_path):
    return shutil.copytree(few, tmp_path / "copy")


def shards():
    return [path for path in storage.entries("features") if path.parent.name == "maps"]


def cache_bytes():
    return sum(path.stat().st_size for path in storage.cache_folder().rglob("*") if path.is_file())


def test_a_killed_run_and_two_at_once_share_their_work(
    few, tiny_backbone, quick_lab, brief_trials, digests, undisturbed, extracted, empty_cache
):
    with subprocess.Popen([sys.executable, "-c", PROGRAM, few, tiny_backbone]) as killed:
        while len(shards()) < 3 or not list(empty_cache.rglob("*.partial")):
            assert killed.poll() is None
            time.sleep(0.05)
        killed.kill()
    kept = sum(len(load_file(path)) for path in shards()) // 4
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: digests(quick_lab().run(brief_trials[:2])), range(2)))
    assert runs == [undisturbed[:2]] * 2
    assert 0 < kept == 80 - len(extracted)


def test_ctrl_c_stops_a_long_trial_and_keeps_the_finished(
    quick_lab, brief_trials, digests, undisturbed, monkeypatch
):
    trained, endless = probe._trained, replace(brief_trials[2], effort=1e5)

    def interrupting(lab, maps, trial):
        if trial is endless:
            while lab.unfinished(brief_trials[:2]):
                time.sleep(0.01)
            if hasattr(signal, "pthread_kill"):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            else:
                signal.raise_signal(signal.SIGINT)
        return trained(lab, maps, trial)

    monkeypatch.setattr(probe, "_trained", interrupting)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(quick_lab().run([*brief_trials[:2], endless]))
    finally:
        signal.signal(signal.SIGINT, before)
    lab = quick_lab()
    assert digests(lab.run(brief_trials[:3])) == undisturbed[:3]
    assert (lab.trials_reused, lab.trials_run) == (2, 1)


@pytest.mark.parametrize("finished", [0, 2])
def test_a_full_disk_says_what_to_do_and_loses_nothing(
    quick_lab, brief_trials, digests, undisturbed, empty_cache, finished
):
    resource = pytest.importorskip("resource", reason="this system cannot limit a file's size")
    lab, limits = quick_lab(), resource.getrlimit(resource.RLIMIT_FSIZE)
    list(lab.run(brief_trials[:finished]))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(BoxsiftError, match=r"Cannot write.*Free some space.*BOXSIFT_CACHE"):
            list(lab.run(brief_trials[:3]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(empty_cache.rglob("*.partial"))
    assert lab.unfinished(brief_trials[:3]) == brief_trials[finished:3]
    assert digests(lab.run(brief_trials[:3])) == undisturbed[:3]


def test_a_damaged_cache_gives_the_same_answer(quick_lab, brief_trials, digests, undisturbed):
    list(quick_lab().run(brief_trials[:1]))
    for kind in storage.KINDS:
        for path in storage.entries(kind):
            path.write_bytes(path.read_bytes()[:100])
    assert digests(quick_lab().run(brief_trials[:1])) == undisturbed[:1]


def test_maps_whose_basis_is_gone_are_never_mixed_with_new_ones(quick_lab, extracted):
    lab = quick_lab()
    with lab.maps(np.arange(40)):
        pass
    (basis,) = set(storage.entries("features")) - set(shards())
    basis.unlink()
    with lab.maps(np.arange(80)):
        assert len(extracted) == 40 + 80


def test_only_a_changed_image_is_done_again(copy, quick_lab, brief_trials, digests, extracted):
    first = digests(quick_lab(copy).run(brief_trials[:1]))
    lab = quick_lab(copy)
    assert digests(lab.run(brief_trials[:1])) == first
    assert (lab.trials_run, lab.trials_reused, len(extracted)) == (0, 1, 80)

    path = lab.dataset.paths()[min(set(range(60)) - set(lab.basis_rows))]
    stamp = path.stat()
    Image.new("RGB", (192, 128), "red").save(path)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert digests(quick_lab(copy).run(brief_trials[:1])) != first
    assert len(extracted) == 81


def test_an_image_that_changes_during_a_run_is_not_cached(copy, quick_lab, tiny_backbone):
    lab = quick_lab(copy)
    Image.new("RGB", (192, 128), "red").save(lab.dataset.paths()[70])
    with pytest.raises(BoxsiftError, match="not the file that it was"), lab.maps(np.arange(80)):
        pass
    with pytest.raises(BoxsiftError, match="not the file that it was"):
        embeddings(lab.album, backbone=tiny_backbone)


def test_a_corrected_image_size_gets_other_maps(few, quick_lab, extracted):
    dataset = boxsift.load(few)
    wrong = replace(dataset, images=dataset.images.with_columns(pl.col("height") * 3 // 2))
    for each in (wrong, dataset, wrong):
        with quick_lab(each).maps(np.arange(5)):
            pass
    assert [image.shape[0] for image in extracted] == [96] * 5 + [64] * 5


def test_whatever_decides_a_trial_is_in_its_key(few, quick_lab, brief_trials, monkeypatch):
    dataset, first = boxsift.load(few), pl.int_range(pl.len()) == 0

    def with_first_box(column, value):
        changed = pl.when(first).then(value).otherwise(column).alias(column)
        return quick_lab(replace(dataset, boxes=dataset.boxes.with_columns(changed)))

    other_class = next(name for name in dataset.classes if name != dataset.boxes["class"][0])
    labs = [
        quick_lab(),
        with_first_box("class", pl.lit(other_class)),
        with_first_box("x2", pl.col("x2") + 0.5),
        with_first_box("ignore", True),
        quick_lab(size=128),
        quick_lab(backbone=None),
        quick_lab(trainer="detector"),
        quick_lab(device="cuda"),
        quick_lab(suited_to=np.arange(80) < 40),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(storage, "versions", lambda: {"torch": "1.0"})
        labs.append(quick_lab())
    assert len({lab.key for lab in labs}) == len(labs)
    assert quick_lab(ray="local").key == labs[0].key

    trial = brief_trials[0]
    changes = {"train": trial.train[1:], "validation": trial.validation[1:], "seed": 9}
    changes |= {"effort": 0.03, "sources": np.arange(80) % 2}
    others = [replace(trial, **{name: value}) for name, value in changes.items()]
    list(labs[0].run([trial]))
    assert labs[0].unfinished([trial, *others]) == others


def test_other_weights_in_a_folder_are_another_backbone(quick_lab, tiny_backbone, tmp_path):
    folder = shutil.copytree(tiny_backbone, tmp_path / "model")
    before = quick_lab(backbone=str(folder)).key
    torch.manual_seed(1)
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    assert quick_lab(backbone=str(folder)).key != before == quick_lab().key


def test_other_weights_under_a_hub_name_are_refused(monkeypatch):
    create, seeds = timm.create_model, iter([0, 0, 1, 1])

    def from_the_hub(name, pretrained, **options):
        torch.manual_seed(next(seeds))
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", from_the_hub)
    Trunk("test_resnet"), Trunk("test_resnet")
    with pytest.raises(BoxsiftError, match=r"other weights now.*boxsift cache clear"):
        Trunk("test_resnet")
    boxsift.cache("clear")
    Trunk("test_resnet")


def test_features_beyond_the_cap_are_refused_before_any_work(quick_lab, monkeypatch, extracted):
    monkeypatch.setenv("BOXSIFT_CACHE_GB", "0.001")
    with pytest.raises(BoxsiftError, match="Raise it with BOXSIFT_CACHE_GB"):
        quick_lab().maps(np.arange(80)).__enter__()
    assert not extracted


def test_the_cache_keeps_to_its_cap_at_every_write(
    quick_lab, brief_trials, digests, undisturbed, monkeypatch, extracted
):
    lab, sizes, write = quick_lab(), [], storage.write

    def measuring(*arguments, **options):
        write(*arguments, **options)
        sizes.append(cache_bytes())

    with lab.maps(np.arange(80)):
        cap = int(cache_bytes() * 1.06)
    monkeypatch.setenv("BOXSIFT_CACHE_GB", str(cap / 1e9))
    monkeypatch.setattr(storage, "write", measuring)
    assert digests(lab.run(brief_trials)) == undisturbed
    assert len(storage.entries("trials")) < len(brief_trials) and len(extracted) == 80
    # Half the images, scattered over all the shards, then need room for larger maps.
    for size, rows in [(128, np.arange(0, 80, 2)), (96, np.arange(80)), (128, np.arange(1, 80, 2))]:
        with quick_lab(size=size).maps(rows):
            pass
    assert 0.9 * cap < max(sizes) <= cap


def test_shards_that_mostly_hold_other_images_make_way(quick_lab, monkeypatch):
    lab = quick_lab(size=192)
    with lab.maps(np.arange(60)):
        cap = cache_bytes() * 1.05
    monkeypatch.setenv("BOXSIFT_CACHE_GB", str(cap / 1e9))
    with lab.maps(np.arange(40, 80)):
        assert cache_bytes() <= cap


def test_the_cache_cannot_be_inside_the_dataset(copy, quick_lab, monkeypatch):
    monkeypatch.setenv("BOXSIFT_CACHE", str(copy / "cache"))
    with pytest.raises(BoxsiftError, match="inside the dataset"):
        quick_lab(copy)
    assert not (copy / "cache").exists()


def test_trials_whose_maps_exceed_the_cap_together_run_in_rounds(quick_lab, digests, monkeypatch):
    starts = (0, 0, 40, 40)
    trials = [
        Trial(np.arange(at, at + 30), np.arange(at + 30, at + 40), seed, effort=0.02)
        for seed, at in enumerate(starts)
    ]
    lab = quick_lab(size=192)
    together, cap = digests(lab.run(trials)), 0.75 * cache_bytes()
    boxsift.cache("clear")
    monkeypatch.setenv("BOXSIFT_CACHE_GB", str(cap / 1e9))
    assert digests(lab.run(trials)) == together and cache_bytes() <= cap


@pytest.mark.parametrize(
    "room, cores, sizes",
    [(99e9, 1, [2, 2, 2]), (99e9, 3, [4, 2]), (9e9, 99, [4, 2]), (1, 9, [2] * 3)],
)
def test_a_round_is_cut_for_memory_only_when_it_can_busy_the_cores(room, cores, sizes):
    trials = [Trial(np.array([at]), np.array([at + 1]), 0) for at in (0, 0, 2, 2, 4, 4)]
    cut = list(rounds(trials, np.full(6, 2 * 10**9), room, cores))
    assert [len(each) for each in cut] == sizes and [t for each in cut for t in each] == trials


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists what a process has mapped")
def test_a_round_lets_go_of_the_maps_of_the_one_before(quick_lab, monkeypatch):
    monkeypatch.setattr("boxsift.experiments.rounds.MAPPED_BYTES", 1)
    monkeypatch.setattr("boxsift.experiments.workers.core_count", lambda: 1)
    trials = [Trial(np.arange(at, at + 30), np.array([at + 30]), 0, 0.02) for at in (0, 40)]
    first, second = (
        {path for path in shards() if str(path) in Path("/proc/self/maps").read_text()}
        for _ in quick_lab().run(trials)
    )
    assert first and second and not first & second
