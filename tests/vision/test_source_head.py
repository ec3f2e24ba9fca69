import numpy as np
import pytest
import torch
from scipy.special import softmax

from boxsift.vision.geometry import suppress, survivors
from boxsift.vision.source_head import SourceHead, focal_gradient


def test_the_gradient_is_autograds():
    random = np.random.default_rng(0)
    logits = torch.tensor(3 * random.standard_normal((40, 5)), requires_grad=True)
    right = random.integers(5, size=40)
    p = logits.softmax(1)[np.arange(40), right]
    (-((1 - p) ** 2) * p.log()).sum().backward()
    found = focal_gradient(softmax(logits.detach().numpy(), axis=1), right)
    assert found == pytest.approx(logits.grad.numpy(), abs=1e-9)


def test_sources_pull_equally_and_show_as_many_images_whatever_their_size():
    sources, random = np.repeat([0, 1, 3], [900, 100, 50]), np.random.default_rng(0)
    head = SourceHead(sources, np.arange(1050), random)
    image = np.r_[np.repeat(np.arange(900), 6), 900:1050]  # the first has more boxes too
    gradient = head.gradient(image, np.ones(len(image), bool), np.zeros((len(image), 4), "f4"))
    assert np.bincount(sources[np.unique(image[gradient.any(1)])]).tolist() == [50, 50, 0, 50]
    assert gradient.sum(0) == pytest.approx(0, abs=0.02 * float(abs(gradient).sum(0).max()))


def test_a_source_that_was_not_trained_on_gets_nothing():
    head = SourceHead(np.array([0, 1, 2]), np.array([0, 2]), np.random.default_rng(0))
    assert head.scores(np.array([[0, 9, 0]], "f4")).tolist() == [[0.5, 0, 0.5]]


def test_a_kept_box_knows_where_it_came_from():
    xyxy = np.array([[0, 0, 9, 9], [1, 0, 9, 9], [20, 0, 29, 9], [0, 0, 9, 9]], "f4")
    given = np.array([0, 0, 0, 1], "i4"), xyxy, np.array([[0.3], [0.6], [0.9], [0.5]], "f4")
    assert survivors(*given, 0.5, 10, 0.0)[4].tolist() == [2, 1, 3]
    assert len(suppress(*given, 0.5, 10, 0.0)) == 4
