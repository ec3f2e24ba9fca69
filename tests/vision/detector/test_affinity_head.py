import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign, box_iou

from boxsift import AffinityHead

EXAMPLE = Path(__file__).parents[3] / "examples" / "torchvision_affinity.py"


def test_the_loss_is_the_focal_loss_with_sources_weighed_alike():
    logits = np.array([[2.0, 0.0], [0.5, 1.0], [9.0, -9.0]])
    p = softmax(logits, axis=1)[[0, 1], [0, 1]]
    expected = np.mean([2 / 3, 2] * (1 - p) ** 2 * -np.log(p))  # 200 / 300 and 200 / 100
    loss = AffinityHead(4, [300, 100]).loss(torch.tensor(logits), torch.tensor([0, 1, -1]))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_whole_maps_give_the_same_as_their_cells():
    head, maps = AffinityHead(6, [1, 2, 3]), torch.randn(2, 6, 4, 5)
    source = torch.randint(-1, 3, (2, 4, 5))
    cells = head(maps.movedim(1, -1).reshape(-1, 6))
    assert head(maps).shape == (2, 3, 4, 5)
    assert head.loss(head(maps), source).item() == pytest.approx(
        head.loss(cells, source.flatten()).item()
    )


def test_a_batch_without_objects_costs_nothing():
    head = AffinityHead(3, [1, 1])
    loss = head.loss(head(torch.ones(2, 3)), torch.tensor([-1, -1]))
    loss.backward()
    assert loss == 0 and not head.linear.weight.grad.any()


def test_scores_do_not_follow_a_source_s_size():
    source = torch.tensor([0] * 90 + [1] * 10)
    head = AffinityHead(1, [90, 10, 0])
    optimiser = torch.optim.Adam(head.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        head.loss(head(torch.ones(100, 1)), source).backward()
        optimiser.step()
    assert head(torch.ones(1, 1)).softmax(1)[0].tolist() == pytest.approx([0.5, 0.5, 0], abs=0.01)


@pytest.mark.parametrize("objects", [[], [0, 0], [3, -1], [[1, 2]]])
def test_counts_that_make_no_sense_are_refused(objects):
    with pytest.raises(ValueError, match="a count for each source"):
        AffinityHead(4, objects)


def square(source):
    """A red or a blue square on noise."""
    image, (x, y) = 0.2 * torch.rand(3, 48, 48), torch.randint(2, 30, (2,)).tolist()
    image[2 * source, y : y + 16, x : x + 16] = 1
    boxes = torch.tensor([[x, y, x + 16.0, y + 16.0]])
    return image, {"boxes": boxes, "labels": torch.tensor([1]), "source": torch.tensor(source)}


def test_the_torchvision_example_learns_boxes_and_their_sources():
    torch.manual_seed(0)
    backbone = nn.Sequential(
        nn.Conv2d(3, 8, 5, 2, 2), nn.ReLU(), nn.Conv2d(8, 16, 7, 2, 3), nn.ReLU()
    )
    backbone.out_channels = 16
    model = FasterRCNN(
        backbone, min_size=48, max_size=48,
        rpn_anchor_generator=AnchorGenerator(((16,),), ((1.0,),)),
        box_roi_pool=MultiScaleRoIAlign(["0"], 3, 1), box_head=TwoMLPHead(16 * 9, 32),
        box_predictor=FastRCNNPredictor(32, 2), box_batch_size_per_image=16,
        rpn_post_nms_top_n_train=16, rpn_post_nms_top_n_test=8,
    )  # fmt: skip
    runpy.run_path(str(EXAMPLE))["add_affinity"](model, objects=[1, 1])
    optimiser = torch.optim.Adam(model.parameters(), 0.004)
    for _ in range(120):
        losses = model(*map(list, zip(square(0), square(1), strict=True)))
        optimiser.zero_grad()
        sum(losses.values()).backward()
        optimiser.step()
    assert "loss_affinity" in losses

    images, targets = zip(*(square(source) for source in [0, 1] * 4), strict=True)
    for found, target in zip(model.eval()(list(images)), targets, strict=True):
        assert box_iou(found["boxes"][:1], target["boxes"]) > 0.5
        assert found["affinity"].shape == (len(found["boxes"]), 2)
        assert found["affinity"][0].argmax() == target["source"]
