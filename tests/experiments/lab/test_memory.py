"""Batches shrink when memory runs out. The error is made up, except in the test that needs CUDA."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from boxsift.errors import BoxsiftError
from boxsift.experiments.embeddings import embeddings
from boxsift.experiments.trainers.detector import examples_of
from boxsift.vision import device as devices
from boxsift.vision.backbone import Backbone, fit_basis
from boxsift.vision.detector.inference import Detector
from boxsift.vision.detector.network import Network
from boxsift.vision.detector.settings import Schedule
from boxsift.vision.detector.training import Training
from boxsift.vision.device import Device
from boxsift.vision.trunk import Trunk

CPU = Device(torch.device("cpu"), torch.float32)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def room_for(monkeypatch):
    """Makes larger batches run out of memory, and gives the list of sizes that are tried."""
    forward = Trunk.forward

    def limit(most):
        def limited(self, pixels):
            tried.append(len(pixels))
            if len(pixels) > most:
                raise torch.OutOfMemoryError
            return forward(self, pixels)

        tried = []
        monkeypatch.setattr(Trunk, "forward", limited)
        return tried

    return limit


@pytest.fixture(scope="module")
def lab(quick_lab):
    return quick_lab()


@pytest.fixture(scope="module")
def images(lab):
    return [lab.read_input(row) for row in range(8)]


def test_features_come_in_smaller_batches_from_then_on(tiny_backbone, images, room_for):
    backbone = Backbone(tiny_backbone, CPU)
    basis = backbone.placed(fit_basis([backbone.sample_cells(image) for image in images]))
    whole, tried = backbone.features(images, basis), room_for(3)
    for parts in (backbone.features(images, basis), backbone.features(images, basis)):
        for image, wanted in zip(parts, whole, strict=True):
            assert all(
                abs(a - b.astype(int)).max() <= 1 for a, b in zip(image, wanted, strict=True)
            )
    assert tried == [8, 4] + [2] * 8


def test_embeddings_come_in_smaller_batches(lab, tiny_backbone, room_for, monkeypatch, tmp_path):
    monkeypatch.setattr(Device, "choose", lambda _: CPU)
    monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / "whole"))
    whole, tried = embeddings(lab.album, backbone=tiny_backbone), room_for(5)
    monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / "parts"))
    assert embeddings(lab.album, backbone=tiny_backbone) == pytest.approx(whole, 2e-3, 1e-4)
    assert set(tried) == {8, 4}


def test_detection_comes_in_smaller_batches(tiny_backbone, images, room_for):
    torch.manual_seed(0)
    detector, rows = Detector(Network(Trunk(tiny_backbone), 3), CPU, 5), list(range(10, 18))
    whole, tried = detector.detect(rows, images), room_for(1)
    parts = detector.detect(rows, images)
    assert parts.image.tolist() == whole.image.tolist() == np.repeat(rows, 5).tolist()
    assert parts.score == pytest.approx(whole.score, 1e-4)
    assert tried == [8, 4, 2] + [1] * 8


def gradients_of_a_step(lab, tmp_path):
    """With batch norm frozen, since its statistics are those of each part."""
    schedule, seen = Schedule(1e-9, batch=8), []
    training = Training(Trunk(lab.settings.backbone), examples_of(lab), schedule, CPU, tmp_path)
    training.network.eval().train = lambda mode=True: training.network
    weights = list(training.network.parameters())
    training._optimisers[0].register_step_pre_hook(
        lambda *_: seen.extend(each.grad.flatten().clone() for each in weights)
    )
    training.run()
    return torch.cat(seen)


def test_training_keeps_the_gradient_of_the_whole_batch(lab, room_for, tmp_path):
    whole, tried = gradients_of_a_step(lab, tmp_path), room_for(3)
    parts = gradients_of_a_step(lab, tmp_path)
    assert tried == [8, 4, 2, 2, 2, 2]
    assert (parts - whole).norm() < 1e-4 * whole.norm()


def test_no_room_for_one_image_says_what_to_do(lab, tiny_backbone, images, room_for, tmp_path):
    tried = room_for(0)
    with pytest.raises(BoxsiftError, match="Lower --size"):
        Backbone(tiny_backbone, CPU).embed(images[:3])
    assert tried == [3, 2, 1, 1]
    with pytest.raises(BoxsiftError, match="Lower --size"):
        gradients_of_a_step(lab, tmp_path)


def test_a_gpus_batches_and_threads_give_what_a_cpus_do(
    quick_lab, brief_trials, room_for, monkeypatch, tmp_path
):
    monkeypatch.setattr(Device, "choose", lambda _: CPU)
    monkeypatch.setattr(Device, "for_probes", lambda self: self)
    # A batch never spans two shards, and their size follows the number of threads.
    monkeypatch.setattr(Device, "threads", 2)
    monkeypatch.setattr("boxsift.vision.feature_cache._SHARDS_PER_WORKER", 2)
    trial, found = replace(brief_trials[0], effort=0.005), []
    tried = room_for(8)
    for is_gpu in (False, True):
        monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / str(is_gpu)))
        monkeypatch.setattr(Device, "is_gpu", is_gpu)
        tried.clear()
        assert len(next(quick_lab().run([trial]))) and (max(tried) > 8) == is_gpu
        found += quick_lab(trainer="detector").run([trial])
    assert np.sort(found[1].score) == pytest.approx(np.sort(found[0].score), 1e-3)


@pytest.mark.parametrize("cpu_has_bfloat16, place", [(True, "cpu"), (False, "cuda")])
def test_probes_leave_a_gpu_for_a_cpu_that_is_quicker(monkeypatch, cpu_has_bfloat16, place):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: cpu_has_bfloat16)
    assert Device(torch.device("cuda"), torch.bfloat16).for_probes().place.type == place
    assert CPU.for_probes() is CPU


@needs_cuda
def test_each_thread_has_a_cuda_stream_of_its_own():
    with Device.choose("cuda").workers() as spread:
        streams = set(spread(lambda _: torch.cuda.current_stream(), range(64)))
    assert torch.cuda.default_stream() not in streams


@needs_cuda
def test_a_real_gpu_with_little_memory_still_embeds(tiny_backbone):
    backbone = Backbone(tiny_backbone, Device.choose("cuda"))
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 100e6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        assert len(backbone.embed([np.zeros((512, 512, 3), np.uint8)] * 30)) == 30
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
