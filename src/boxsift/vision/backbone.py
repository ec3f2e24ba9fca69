"""A frozen, pretrained network that turns pixels into small 8-bit feature maps.

Each of its four maps is cut down to its principal components. These come from a few images of the
dataset and from no labels.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from boxsift.vision.device import Device
from boxsift.vision.map_sizes import map_sizes
from boxsift.vision.maps import STEPS_PER_UNIT
from boxsift.vision.memory import Passes
from boxsift.vision.settings import CHANNELS, STRIDES
from boxsift.vision.trunk import Trunk

Pixels = NDArray[np.uint8]
Cells = list[NDArray[np.float32]]  # for each map, cells x channels
Basis = dict[str, NDArray[np.float32]]
_CELLS_SAMPLED = 1024  # of each map, for the components
_CPU_EMBEDDED = 8  # images at once; more would not stay in the processor's cache


class Backbone:
    """Threads may share it. The images of one call have one size."""

    def __init__(self, name: str, device: Device) -> None:
        self._trunk = Trunk(name).to(device.place, device.dtype)
        self._trunk.to(memory_format=torch.channels_last)
        self.device, self._passes = device, Passes(device)

    def sample_cells(self, image: Pixels) -> Cells:
        """Some cells of each map, for `fit_basis`."""
        random = torch.Generator().manual_seed(0)
        (maps,) = self._passes.over([image], lambda _: self._maps([image]))
        cells = [level[0].flatten(0, 1).float().cpu() for level in maps]
        return [c[torch.randperm(len(c), generator=random)[:_CELLS_SAMPLED]].numpy() for c in cells]

    def placed(self, basis: Basis) -> dict[str, Tensor]:
        """On the device, for many calls of `features`."""
        return {name: self.device.upload(v).to(self.device.dtype) for name, v in basis.items()}

    def features(
        self, images: Sequence[Pixels], basis: dict[str, Tensor]
    ) -> list[tuple[NDArray[np.int8], ...]]:
        """For each image, a height x width x channels map at each stride."""

        def reduced(part: slice) -> list[NDArray[np.int8]]:
            levels = [
                linear(maps.contiguous(), basis[f"weight{level}"], basis[f"bias{level}"])
                for level, maps in enumerate(self._maps(images[part]))
            ]
            levels = [each.round_().clamp_(-127, 127).to(torch.int8) for each in levels]
            return [each.cpu().numpy() for each in levels]  # only now does it wait for a GPU

        parts = self._passes.over(images, reduced)
        return [image for levels in parts for image in zip(*levels, strict=True)]

    def embed(self, images: Sequence[Pixels]) -> NDArray[np.float16]:
        """The mean of each image's last map."""

        def means(part: slice) -> NDArray[np.float16]:
            return self._maps(lot[part])[-1].float().mean((1, 2)).half().cpu().numpy()

        parts, step = [], len(images) if self.device.is_gpu else _CPU_EMBEDDED
        for start in range(0, len(images), step):
            lot = images[start : start + step]
            parts += self._passes.over(lot, means)
        return np.concatenate(parts)

    @torch.no_grad()
    def _maps(self, images: Sequence[Pixels]) -> list[Tensor]:
        levels = self._trunk(self.device.upload(np.stack(images)))
        sizes = [map_sizes(np.array(images[0].shape[:2]), stride).tolist() for stride in STRIDES]
        return [
            level.permute(0, 2, 3, 1)[:, :rows, :columns]
            for level, (rows, columns) in zip(levels, sizes, strict=True)
        ]


def fit_basis(samples: Sequence[Cells]) -> Basis:
    """Half-whitened principal components: full whitening would blow up the noisiest ones."""
    basis = {}
    for level, kept in enumerate(CHANNELS):
        cells = torch.cat([torch.from_numpy(sample[level]) for sample in samples]).double()
        variances, directions = torch.linalg.eigh(torch.cov(cells.T))
        variances, directions = variances[-kept:].flip(0), directions.T[-kept:].flip(0)
        spread = variances.clamp(min=1e-6 * variances[0].item() + 1e-12).sqrt()
        weight = directions * (STEPS_PER_UNIT / (spread * spread.mean()).sqrt())[:, None]
        weight = torch.nn.functional.pad(weight, (0, 0, 0, kept - len(weight)))
        basis[f"weight{level}"] = weight.float().contiguous().numpy()
        basis[f"bias{level}"] = (-weight @ cells.mean(0)).float().numpy()
    return basis
