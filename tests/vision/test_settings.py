import numpy as np
import pytest

from boxsift.boxes import Truth
from boxsift.errors import BoxsiftError
from boxsift.vision.settings import ProbeSettings


def suited(image_side, box_side, size=None):
    xyxy = np.array([[0, 0, box_side, box_side]], float)
    truth = Truth(np.int32([0]), np.int32([0]), xyxy, np.array([False]), np.ones(1))
    return ProbeSettings.suited_to(truth, np.array([[image_side, image_side // 2]]), None, size)


@pytest.mark.parametrize(
    "image_side, box_side, size",
    [(4000, 400, 640), (416, 100, 416), (1920, 24, 960), (4000, 10, 1280), (320, 3, 640)],
)
def test_the_size_keeps_objects_visible_at_the_least_cost(image_side, box_side, size):
    assert suited(image_side, box_side).size == size


def test_a_size_out_of_range_is_refused():
    with pytest.raises(BoxsiftError, match="64 to 4096"):
        suited(640, 20, size=5)
