"""The detector's layers: a trunk, a feature pyramid, and heads that its three levels share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from boxsift.vision.detector.affinity_head import AffinityHead
from boxsift.vision.trunk import Trunk

LEVELS = (8, 16, 32)  # strides
_USUAL_SIDE = 3  # an untrained cell's box, in strides
_LARGEST_GROWTH = 5  # natural log
_PRIOR_LOGIT = -4.5  # about one cell in a hundred holds an object


class Cells(NamedTuple):
    """Every cell of every level, in a row for each image."""

    features: Tensor  # images x cells x channels
    objectness: Tensor  # images x cells, logits
    offsets: Tensor  # images x cells x 4
    grid: Tensor  # cells x 3: x, y and stride, in pixels
    shapes: list[tuple[int, int]]  # the rows and columns of each level

    def boxes(self, image: Tensor, cell: Tensor) -> Tensor:
        """What these cells predict, as `xyxy`."""
        offsets, place = self.offsets[image, cell], self.grid[cell]
        centre = place[..., :2] + offsets[..., :2] * place[..., 2:]
        half = offsets[..., 2:].clamp(max=_LARGEST_GROWTH).exp() * place[..., 2:] * _USUAL_SIDE / 2
        return torch.cat([centre - half, centre + half], -1)


class Network(nn.Module):
    """`classes` and `affinity` read single cells, so only those that matter are paid for.

    `objects` counts each source's boxes; without it there is no affinity head.
    """

    def __init__(self, trunk: Trunk, classes: int, objects: Sequence[float] = ()) -> None:
        super().__init__()
        finest, *channels = trunk.channels
        width = 128 if channels[-1] <= 1024 else 256
        self.trunk = trunk
        self.inlets = nn.ModuleList(_block(each, width, 1) for each in channels)
        self.detail = _block(finest, width, 3, stride=2)  # tiny objects' edges are only there
        self.blends = nn.ModuleList(_block(width, width, 3) for _ in LEVELS)
        self.tower = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(inplace=True))
        self.place = nn.Linear(width, 5)
        self.classes = nn.Sequential(nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, classes))
        nn.init.normal_(self.place.weight, std=0.01)
        self.place.bias.data = torch.tensor([0, 0, 0, 0, _PRIOR_LOGIT])
        self.affinity = AffinityHead(width, objects) if len(objects) else None

    def forward(self, pixels: Tensor) -> Cells:
        """From 8-bit images x height x width x 3."""
        finest, *maps = self.trunk(pixels)
        levels = [inlet(level) for inlet, level in zip(self.inlets, maps, strict=True)]
        levels[0] = levels[0] + self.detail(finest)
        levels[-1] = self.blends[-1](levels[-1])
        for coarse, fine in pairwise(reversed(range(len(LEVELS)))):
            context = nn.functional.interpolate(levels[coarse], levels[fine].shape[2:])
            levels[fine] = self.blends[fine](levels[fine] + context)
        features = torch.cat(
            [self.tower(each).permute(0, 2, 3, 1).flatten(1, 2) for each in levels], 1
        )
        placed = self.place(features).float()
        shapes = [(level.shape[2], level.shape[3]) for level in levels]
        return Cells(features, placed[..., 4], placed[..., :4], _grid(shapes).to(placed), shapes)


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _grid(shapes: list[tuple[int, int]]) -> Tensor:
    """Cell i of a padded, strided convolution is centred on pixel i * stride."""
    levels = [
        torch.cartesian_prod(torch.ones(1), torch.arange(float(rows)), torch.arange(float(columns)))
        for rows, columns in shapes
    ]
    return torch.cat([level.flip(1) * stride for level, stride in zip(levels, LEVELS, strict=True)])
