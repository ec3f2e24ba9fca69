"""The joint loss (affinity paper, equation 2), and which cells answer for which object."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import complete_box_iou_loss

from boxsift.boxes import Truth
from boxsift.vision.detector.affinity_head import focal_loss
from boxsift.vision.detector.network import LEVELS, Cells, Network
from boxsift.vision.detector.settings import LossWeights

_CELLS_PER_OBJECT = 4
_SUITED_SIDES = (2.0, 8.0)  # in strides; the finest and coarsest levels also take all beyond
_CLASS_GAMMA = 1.0
_DOUBTFUL = 0.1  # the weight of background where some classes, but not all, were not labelled


def joint_loss(
    network: Network, cells: Cells, boxes: Truth, sources: NDArray[np.int64] | None,
    weights: LossWeights,
) -> tuple[Tensor, int]:  # fmt: skip
    """The loss, and the number of objects' cells that it is a mean over.

    `sources` has an entry for each image, if the network has an affinity head.
    """
    objects, place = boxes.take(~boxes.ignore), cells.grid.device
    image, label = (
        torch.from_numpy(a).to(place, torch.long) for a in (objects.image, objects.label)
    )
    xyxy = torch.from_numpy(objects.xyxy).to(place)
    owner, cell, fit = assign(cells, image, xyxy)
    image, count = image[owner], max(1, len(owner))

    # Objectness is trained towards the box's IoU, so that well-placed boxes rank first.
    target = torch.zeros_like(cells.objectness).index_put_((image, cell), fit)
    features = cells.features[image, cell]
    logits = network.classes(features)
    trust = _trust(cells, boxes.take(boxes.ignore), logits.shape[1])
    trust[image, cell] = 1
    objectness = binary_cross_entropy_with_logits(cells.objectness, target, trust, reduction="sum")
    classes = focal_loss(logits, label[owner], _CLASS_GAMMA).sum()
    box = complete_box_iou_loss(cells.boxes(image, cell), xyxy[owner], "sum")
    total = (
        weights.objectness * objectness + weights.classes * classes + weights.box * box
    ) / count
    if head := network.affinity:
        source = torch.from_numpy(sources).to(place)[image]
        total = total + weights.affinity * head.loss(head(features), source)
    return total, len(owner)


@torch.no_grad()
def assign(cells: Cells, image: Tensor, xyxy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Pairs of an object and a cell, and the IoU of that cell's box. No cell serves two objects.

    Of the nine cells around its centre on each level that suits its size, an object takes those
    that are nearest and already predict it best.
    """
    centre, side = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]).prod(1).sqrt()
    steps = torch.cartesian_prod(*[torch.arange(-1, 2, device=xyxy.device)] * 2)
    nearby, allowed, start = [], [], 0
    for stride, (rows, columns) in zip(LEVELS, cells.shapes, strict=True):
        x, y = ((centre / stride).round().long()[:, None] + steps).unbind(2)
        is_suited = (side >= _SUITED_SIDES[0] * stride) | (stride == LEVELS[0])
        is_suited &= (side < _SUITED_SIDES[1] * stride) | (stride == LEVELS[-1])
        allowed.append(is_suited[:, None] & (x >= 0) & (x < columns) & (y >= 0) & (y < rows))
        nearby.append(start + y.clamp(0, rows - 1) * columns + x.clamp(0, columns - 1))
        start += rows * columns
    cell, image = torch.cat(nearby, 1), image[:, None]
    fit = _iou(cells.boxes(image, cell), xyxy[:, None])
    spot = cells.grid[cell]
    distance = ((spot[..., :2] - centre[:, None]) / spot[..., 2:]).square().sum(2)
    claim = (fit + 0.05) ** 3 * cells.objectness[image, cell].sigmoid().sqrt() * (-distance).exp()
    claim, best = claim.where(torch.cat(allowed, 1), -1).topk(_CELLS_PER_OBJECT)
    cell, fit = cell.gather(1, best), fit.gather(1, best)
    slot = image * start + cell
    strongest = claim.new_zeros(cells.objectness.numel())
    strongest.scatter_reduce_(0, slot.flatten(), claim.flatten(), "amax")
    owner, rank = (claim == strongest[slot]).nonzero().unbind(1)
    return owner, cell[owner, rank], fit[owner, rank]


def _iou(first: Tensor, second: Tensor) -> Tensor:
    near, far = first[..., :2].maximum(second[..., :2]), first[..., 2:].minimum(second[..., 2:])
    shared = (far - near).clamp(min=0).prod(-1)
    areas = [(box[..., 2:] - box[..., :2]).prod(-1) for box in (first, second)]
    return shared / (areas[0] + areas[1] - shared).clamp(min=1e-9)


def _trust(cells: Cells, regions: Truth, classes: int) -> Tensor:
    """How sure it is that each cell without an object is background."""
    image = torch.from_numpy(regions.image).to(cells.grid.device, torch.long)
    xyxy = torch.from_numpy(regions.xyxy).to(cells.grid)[:, None]
    inside = ((cells.grid[:, :2] >= xyxy[..., :2]) & (cells.grid[:, :2] <= xyxy[..., 2:])).all(2)
    covers = torch.zeros_like(cells.objectness).index_add_(0, image, inside.float())
    return torch.where(covers >= classes, 0.0, torch.where(covers > 0, _DOUBTFUL, 1.0))
