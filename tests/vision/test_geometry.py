import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from boxsift.vision.geometry import move, offsets, suppress


def test_move_undoes_offsets():
    start, goal = (10.0, 10.0, 26.0, 26.0), (3.0, 12.0, 50.0, 19.0)
    assert move(start, offsets(start, goal)) == pytest.approx(goal, abs=1e-4)


@given(st.integers(0, 999), st.integers(1, 30))
def test_suppression_keeps_what_torchvision_keeps(seed, most):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 40, (40, 2))
    xyxy = np.hstack([corners, corners + random.uniform(10, 30, (40, 2))]).astype(np.float32)
    scores, image = random.random((40, 3), np.float32), np.repeat(np.int32([2, 7]), 20)
    images, labels, _, kept = suppress(image, xyxy, scores, 0.4, most, 0.2)
    for row in (2, 7):
        box, label = np.nonzero((scores > 0.2) & (image == row)[:, None])
        given = map(torch.tensor, (xyxy[box], scores[box, label], label))
        wanted = batched_nms(*given, 0.4).numpy()[:most]
        assert kept[images == row].tolist() == scores[box, label][wanted].tolist()
        assert labels[images == row].tolist() == label[wanted].tolist()


def test_suppressed_boxes_vote_by_score():
    xyxy = np.float32([[0, 0, 20, 20], [4, 0, 24, 20]])
    boxes = suppress(np.int32([0, 0]), xyxy, np.float32([[0.75], [0.25]]), 0.5, 5, 0.0)[2]
    assert boxes.tolist() == [[1, 0, 21, 20]]
