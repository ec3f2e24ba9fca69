import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from boxsift.vision.maps import STEPS_PER_UNIT, FeatureMaps, Taps, grid
from boxsift.vision.settings import CHANNELS, STRIDES


@pytest.fixture
def levels():
    random = np.random.default_rng(0)
    shapes = [(96 // s, 128 // s, c) for s, c in zip(STRIDES, CHANNELS, strict=True)]
    return [random.integers(-127, 128, shape, np.int8) for shape in shapes]


def maps_of(levels):
    return FeatureMaps({1: list(map(torch.from_numpy, levels))}, np.array([[128, 96]] * 2))


@pytest.mark.parametrize("dtype, error", [(torch.float32, 1e-3), (torch.bfloat16, 0.04)])
def test_taps_are_bilinear_and_stop_at_the_edges(levels, dtype, error):
    corners = np.random.default_rng(1).uniform(-30, 140, (7, 2))
    xyxy = np.hstack([corners, corners + np.array([25, 11])]).astype(np.float32)
    taps = Taps(grid(4, 16, 3, 0.5), grid(16, 32, 2, 0.25), grid(32, 96), margin=0.5)
    read = maps_of(levels).read(np.ones(7, np.int32), xyxy, taps, dtype).float().numpy()
    for box, row in zip(xyxy, read, strict=False):
        wanted = []
        for level, channels, *offset in taps.table:
            stride, cells = STRIDES[int(level)], levels[int(level)].astype(float)
            point = (box[:2] + box[2:]) / 2 + offset * (box[2:] - box[:2] + 0.5 * stride)
            x, y = (point - 0.5) / stride
            at = [[y] * int(channels), [x] * int(channels), range(int(channels))]
            wanted += map_coordinates(cells, at, order=1, mode="nearest").tolist()
        assert row[: len(wanted)] == pytest.approx(np.divide(wanted, STEPS_PER_UNIT), abs=error)
    assert not read[7:].any()


def test_wild_boxes_read_inside_the_maps(levels):
    xyxy = np.array([[np.nan] * 4, [1e30] * 4, [-np.inf, 0, np.inf, 1]], np.float32)
    read = maps_of(levels).read(np.ones(3, np.int32), xyxy, Taps(grid(8, 64)), torch.float32)
    assert read[:3, :64].abs().max() <= 128 / STEPS_PER_UNIT


@pytest.mark.parametrize("image", [0, 2, -1])
def test_an_image_without_maps_is_refused(levels, image):
    box = np.array([[0, 0, 9, 9]], np.float32)
    with pytest.raises(ValueError, match="no feature maps"):
        maps_of(levels).read(np.array([image], np.int32), box, Taps(grid(8, 64)), torch.float32)
