import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.ops import box_iou

from boxsift.boxes import Truth
from boxsift.vision.detector.crops import Crops, Examples
from boxsift.vision.detector.loss import _trust, assign
from boxsift.vision.detector.network import Cells, _grid
from boxsift.vision.detector.optimiser import Muon


def truth(image, xyxy, ignore=False):
    count = len(image)
    ignore = np.broadcast_to(ignore, count)
    xyxy = np.array(xyxy, np.float32)
    return Truth(np.array(image, np.int32), np.zeros(count, np.int32), xyxy, ignore, np.ones(count))


def blank_cells(images=1, side=256):
    shapes = [(side // stride,) * 2 for stride in (8, 16, 32)]
    grid = _grid(shapes)
    zeros = torch.zeros(images, len(grid), 4)
    return Cells(zeros, zeros[..., 0], zeros, grid, shapes)


@settings(max_examples=25)
@given(st.integers(40, 700), st.integers(40, 500), st.floats(0.1, 0.5), st.integers(0, 99))
def test_a_window_s_boxes_lie_on_their_objects(width, height, share, seed):
    box = np.rint(np.array([0.2, 0.3, 0.2 + share, 0.3 + share]) * ([width, height] * 2)).astype(
        int
    )
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2], 2] = 255
    examples = Examples(
        lambda _: pixels, np.array([[width, height]]), truth([0], [box]), np.array([0]), 1
    )
    batch = Crops(examples, True, seed).batch(0, 6)
    assert len(batch.boxes) >= 1
    for window, xyxy in zip(batch.boxes.image, batch.boxes.xyxy, strict=True):
        red, _, blue = np.moveaxis(batch.pixels[window].astype(int), 2, 0)
        y, x = np.nonzero(blue - red > 95)
        if len(x):  # a sliver may be blurred away
            assert xyxy == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=1.2)
        else:
            assert (xyxy[2:] - xyxy[:2]).min() < 1.5


def test_windows_come_from_the_training_images_alone_and_repeat():
    boxes = truth([0, 1, 2], [[10, 10, 30, 30]] * 3)
    read = lambda row: np.full((300, 400, 3), 50 * row, np.uint8)  # noqa: E731
    examples = Examples(read, np.array([[400, 300]] * 3), boxes, np.array([0, 2]), 1)
    first, again = (Crops(examples, True, 5).batch(7, 40) for _ in range(2))
    assert set(first.rows) == {0, 2}
    assert np.array_equal(first.pixels, again.pixels)


def test_objects_take_nearby_cells_on_levels_that_suit_them():
    xyxy = torch.tensor([[99.0, 50, 103, 55], [20, 20, 240, 230], [100, 50, 104, 55]])
    cells = blank_cells(2)
    image = torch.tensor([0, 0, 1])
    owner, cell, fit = assign(cells, image, xyxy)
    assert owner.bincount().tolist() == [4, 4, 4]
    assert cells.grid[cell, 2].tolist() == [8] * 4 + [32] * 4 + [8] * 4
    centres = (xyxy[owner, :2] + xyxy[owner, 2:]) / 2
    assert ((cells.grid[cell, :2] - centres).abs() <= 1.5 * cells.grid[cell, 2:]).all()
    assert fit == pytest.approx(box_iou(cells.boxes(image[owner], cell), xyxy[owner]).diag())


def test_no_cell_serves_two_objects():
    xyxy = torch.tensor([[90.0, 50, 104, 62], [95, 51, 109, 64]])
    owner, cell, _ = assign(blank_cells(), torch.tensor([0, 0]), xyxy)
    assert len(cell.unique()) == len(cell) and set(owner.tolist()) == {0, 1}


def test_ignored_regions_are_not_background():
    cells = blank_cells(2)
    regions = truth([0, 0], [[0, 0, 100, 100], [0, 0, 50, 50]], ignore=True)
    trust = _trust(cells, regions, classes=2)
    at = {tuple(spot[:2]): index for index, spot in enumerate(cells.grid.tolist())}
    spots = [at[32, 32], at[96, 64], at[128, 64]]
    assert trust[0, spots].tolist() == pytest.approx([0, 0.1, 1])
    assert (trust[1] == 1).all()


@pytest.mark.parametrize("shape", [(16, 8, 3, 3), (64, 4, 1, 1)])
def test_muon_steps_as_pytorch_s_does_on_the_flattened_weight(shape):
    torch.manual_seed(0)
    ours = torch.randn(shape).to(memory_format=torch.channels_last).requires_grad_()
    start = ours.detach().flatten(1).clone()
    theirs = start.clone().requires_grad_()
    optimisers = [
        Muon([ours], {"lr": 0.1, "weight_decay": 0.05, "dtype": torch.float32}),
        torch.optim.Muon([theirs], 0.1, 0.05, 0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (theirs - start).norm()
