"""A frozen, pretrained network that turns pixels into small 8-bit feature maps.

Each of its four maps is cut down to its principal components. These come from a few images of the
dataset and from no labels.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from boxsift.vision.device import Device
from boxsift.vision.maps import STEPS_PER_UNIT
from boxsift.vision.settings import CHANNELS, STRIDES
from boxsift.vision.trunk import Trunk

Pixels = NDArray[np.uint8]
Basis = dict[str, Tensor]
_CELLS_SAMPLED = 1024  # of each map, for the components


class Backbone:
    def __init__(self, name: str, device: Device) -> None:
        self._trunk = Trunk(name).to(device.place, device.dtype)
        self._trunk.to(memory_format=torch.channels_last)
        self.device = device

    def sample_cells(self, image: Pixels) -> list[Tensor]:
        """Some cells of each map, for `fit_basis`."""
        random = torch.Generator().manual_seed(0)
        cells = [level[0].flatten(0, 1).float().cpu() for level in self._maps([image])]
        return [c[torch.randperm(len(c), generator=random)[:_CELLS_SAMPLED]] for c in cells]

    def features(self, images: Sequence[Pixels], basis: Basis) -> list[list[Tensor]]:
        """For each image, a height x width x channels map at each stride. All have one size."""
        levels = []
        for level, maps in enumerate(self._maps(images)):
            weight, bias = (basis[f"{part}{level}"].to(maps) for part in ("weight", "bias"))
            reduced = torch.nn.functional.linear(maps.contiguous(), weight, bias)
            levels.append(reduced.round_().clamp_(-127, 127).to(torch.int8).cpu())
        return [[maps[index].clone() for maps in levels] for index in range(len(images))]

    def embed(self, images: Sequence[Pixels]) -> NDArray[np.float16]:
        """The mean of each image's last map. All have one size."""
        return self._maps(images)[-1].float().mean((1, 2)).half().cpu().numpy()

    @torch.no_grad()
    def _maps(self, images: Sequence[Pixels]) -> list[Tensor]:
        pixels = torch.from_numpy(np.stack(images)).to(self.device.place)
        _, height, width, _ = pixels.shape
        return [
            level.permute(0, 2, 3, 1)[
                :, : max(2, -(-height // stride)), : max(2, -(-width // stride))
            ]
            for level, stride in zip(self._trunk(pixels), STRIDES, strict=True)
        ]


def fit_basis(samples: Sequence[list[Tensor]]) -> Basis:
    """Half-whitened principal components: full whitening would blow up the noisiest ones."""
    basis = {}
    for level, kept in enumerate(CHANNELS):
        cells = torch.cat([sample[level] for sample in samples]).double()
        variances, directions = torch.linalg.eigh(torch.cov(cells.T))
        variances, directions = variances[-kept:].flip(0), directions.T[-kept:].flip(0)
        spread = variances.clamp(min=1e-6 * variances[0].item() + 1e-12).sqrt()
        weight = directions * (STEPS_PER_UNIT / (spread * spread.mean()).sqrt())[:, None]
        weight = torch.nn.functional.pad(weight, (0, 0, 0, kept - len(weight)))
        basis[f"weight{level}"] = weight.float().contiguous()
        basis[f"bias{level}"] = (-weight @ cells.mean(0)).float()
    return basis
