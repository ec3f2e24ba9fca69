"""A lab that is quick to fill, for tests of what is stored and reused and not of what is learnt."""

import numpy as np
import pytest

import boxsift
from boxsift import storage
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    import timm
    import torch
    from timm.models._hub import save_for_hf

    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)


@pytest.fixture(scope="session")
def few(tmp_path_factory):
    """80 images. Tests that change them must copy them first."""
    from boxsift.workflows.shapes import write_shapes

    folder = tmp_path_factory.mktemp("data") / "few"
    write_shapes(folder, 80, seed=1)
    return folder


@pytest.fixture(scope="session")
def quick_lab(few, tiny_backbone):
    def make(data=few, **options):
        dataset = data if isinstance(data, boxsift.Dataset) else boxsift.load(data)
        return Lab(dataset, **{"backbone": tiny_backbone, "size": 96} | options)

    return make


@pytest.fixture(scope="session")
def brief_trials():
    return [Trial(np.arange(60), np.arange(60, 80), seed, effort=0.02) for seed in range(6)]


@pytest.fixture(scope="session")
def digests():
    """Of each trial's detections, so that they can be compared bit for bit."""
    return lambda found: [storage.digest(*vars(each).values()) for each in found]


@pytest.fixture(scope="session")
def undisturbed(quick_lab, brief_trials, digests, tmp_path_factory):
    """The digests of `brief_trials`, from a cache of their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXSIFT_CACHE", str(tmp_path_factory.mktemp("undisturbed")))
        found = digests(quick_lab().run(brief_trials))
    assert len(set(found)) == len(brief_trials)
    return found


@pytest.fixture
def extracted(monkeypatch):
    """A list that grows by one for each image that goes through the backbone."""
    from boxsift.vision.backbone import Backbone

    seen, features = [], Backbone.features

    def counting(self, images, basis):
        seen.extend(images)
        return features(self, images, basis)

    monkeypatch.setattr(Backbone, "features", counting)
    return seen
