import numpy as np
import pytest

from boxsift.boxes import Detections, Truth
from boxsift.experiments.comparison import Comparison

BOX = np.array([0.0, 0, 10, 10])
HALVES = [np.arange(5), np.arange(5, 10)]
EVERY = np.ones(10, bool)


def compare(groups=None):
    """One object of class 0 in each of ten images. One arm finds all; the other, the first half."""
    image = np.arange(10, dtype=np.int32)
    truth = Truth(image, 0 * image, np.tile(BOX, (10, 1)), image < 0, np.full(10, 100.0))
    found = Detections(image, 0 * image, truth.xyxy, np.linspace(0.9, 0.1, 10))
    arms = [[found.take(half) for half in HALVES], [found.take(HALVES[0]), found.take(image < 0)]]
    return Comparison(truth, np.arange(10) if groups is None else groups, [0], HALVES, arms)


def test_the_effect_is_with_minus_without():
    effect = compare().effect(EVERY, [0])
    assert (effect.ap50_with, effect.ap50_without) == pytest.approx((1, 0.5))
    assert effect.effect == pytest.approx(0.5)
    assert effect.low < 0 < effect.high  # one pair of two is no proof


def test_each_pair_has_its_own_difference():
    assert compare().differences(EVERY, [0]) == [0, 1]


def test_too_few_groups_give_no_effect():
    assert compare(groups=np.arange(10) // 3).effect(EVERY, [0]) is None
