import numpy as np
import pytest

from boxsift.boxes import Truth
from boxsift.vision.losses import Labels, detection_gradient, objectness_gradient

# One object of class 0; a crowd of class 1; and a region ignored for both classes.
XYXY = np.float32([[0, 0, 20, 20], [100, 0, 200, 100], [300, 0, 400, 100], [300, 0, 400, 100]])
IGNORE = np.array([False, True, True, True])
LABELS = Labels.of(Truth(np.int32([0] * 4), np.int32([0, 1, 0, 1]), XYXY, IGNORE, np.ones(4)), 1, 2)
BOXES = np.float32([[0, 0, 20, 20], [50, 0, 70, 20], [110, 0, 130, 20], [310, 0, 330, 20]])
IMAGE = np.int32([0] * 4)


def test_an_ignored_class_gets_no_negatives():
    gradient = detection_gradient(LABELS, IMAGE, BOXES, np.zeros((4, 6), np.float32))
    assert gradient[:, 4:].tolist() == [[-0.5, 0.5], [0.5, 0.5], [0.5, 0], [0, 0]]


def test_ignored_regions_are_weak_background_or_none():
    gradient = objectness_gradient(LABELS, 6.0, False, IMAGE, BOXES, np.zeros((4, 5), np.float32))
    assert gradient[:, 4] == pytest.approx([-0.5, 0.5, 0.05, 0])


def test_offsets_are_pushed_towards_the_object():
    right_and_flat = np.float32([[4, 2, 24, 18]])
    gradient = detection_gradient(LABELS, IMAGE[:1], right_and_flat, np.zeros((1, 6), np.float32))
    assert np.sign(gradient[0, :4]).tolist() == [1, 0, 0, -1]
