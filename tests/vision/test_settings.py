import re

import numpy as np
import pytest

from boxsift.boxes import Truth
from boxsift.errors import BoxsiftError
from boxsift.vision.settings import ProbeSettings, most_detections


def suited(image_side, box_side, size=None, images=1, boxes=1):
    xyxy, zeros = np.tile([0.0, 0, box_side, box_side], (boxes, 1)), np.zeros(boxes, np.int32)
    truth = Truth(zeros, zeros, xyxy, zeros.astype(bool), np.ones(boxes))
    sizes_wh = np.tile([image_side, image_side * 9 // 16], (images, 1))
    return ProbeSettings.suited_to(truth, sizes_wh, None, size)


@pytest.mark.parametrize(
    "image_side, box_side, size",
    [
        (4000, 400, 640),
        (416, 100, 416),
        (1920, 24, 960),
        (320, 3, 640),
        (1280, 4, 1280),
        (3840, 16, 2880),
        (3840, 10, 3840),
        (1920, 6, 1920),
    ],
)
def test_the_size_keeps_objects_visible_at_the_least_cost(image_side, box_side, size):
    assert suited(image_side, box_side).size == size


def test_a_size_out_of_range_is_refused():
    with pytest.raises(BoxsiftError, match="64 to 4096"):
        suited(640, 20, size=5)


@pytest.mark.parametrize(
    "images, size, words",
    [
        (100, 3200, "read at 3,200 pixels"),
        (2000, 1920, "read at 1,920 pixels"),
        (20_000, 1280, "only 5 across.*--size 3200.*BOXSIFT_CACHE_GB=427"),
    ],
)
def test_a_large_size_fits_the_usual_cache_whatever_is_set(
    monkeypatch, capsys, images, size, words
):
    for gigabytes in ("1", "20", "500"):
        monkeypatch.setenv("BOXSIFT_CACHE_GB", gigabytes)
        assert suited(3840, 14, images=images).size == size
    assert re.search(words, capsys.readouterr().err)


def test_images_too_large_for_memory_are_to_be_sliced(capsys):
    assert suited(12_000, 15).size == 3840
    assert "--slice all" in capsys.readouterr().err


@pytest.mark.parametrize("boxes, proposals", [(1, 32), (18, 128), (100, 400), (320, 960)])
def test_there_is_room_for_every_object_of_a_crowd(boxes, proposals):
    assert suited(640, 20, boxes=boxes).proposals == proposals
    assert most_detections(proposals) >= max(100, 1.5 * boxes)
