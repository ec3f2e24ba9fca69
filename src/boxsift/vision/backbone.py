"""A frozen, pretrained network that turns pixels into small 8-bit feature maps.

Each of its four maps is cut down to its principal components. These come from a few images of the
dataset and from no labels.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.fx.experimental.optimization import fuse

from boxsift.errors import BoxsiftError
from boxsift.vision.device import Device
from boxsift.vision.maps import STEPS_PER_UNIT
from boxsift.vision.settings import CHANNELS, STRIDES

Pixels = NDArray[np.uint8]
Basis = dict[str, Tensor]
_CELLS_SAMPLED = 1024  # of each map, for the components


class Backbone:
    def __init__(self, name: str, device: Device) -> None:
        network = _pretrained(name)
        strides = network.feature_info.reduction()
        if not set(STRIDES) <= set(strides):
            raise BoxsiftError(
                f"The backbone {name} has feature maps at strides {sorted(set(strides))}, and the "
                f"probe needs {list(STRIDES)}. Choose a ResNet, ConvNeXt, RegNet or the like."
            )
        self._levels = [strides.index(stride) for stride in STRIDES]
        self._mean, self._std = (
            255 * torch.tensor(network.pretrained_cfg[key], device=device.place)
            for key in ("mean", "std")
        )
        # Folding batch norm into the convolutions only saves time, and not every network traces.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            network = fuse(network)
        self._network = network.to(device.place, device.dtype, memory_format=torch.channels_last)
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
        count, height, width, _ = pixels.shape
        # Every network takes multiples of 32, and few distinct shapes keep its kernels cached.
        shape = (count, max(64, height + -height % 32), max(64, width + -width % 32), 3)
        canvas = pixels.new_zeros(shape, dtype=self.device.dtype)
        mean, scale = self._mean.repeat(width), (1 / self._std).repeat(width)
        canvas.flatten(2)[:, :height, : 3 * width] = pixels.flatten(2).sub(mean).mul_(scale)
        outputs = self._network(canvas.permute(0, 3, 1, 2))
        channels_last = getattr(self._network, "output_fmt", "NCHW") == "NHWC"
        maps = [outputs[level] for level in self._levels]
        return [
            (level if channels_last else level.permute(0, 2, 3, 1))[
                :, : max(2, -(-height // stride)), : max(2, -(-width // stride))
            ]
            for level, stride in zip(maps, STRIDES, strict=True)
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


def _pretrained(name: str) -> Any:
    folder = Path(name).expanduser()
    if folder.is_dir():
        source = f"local-dir:{folder}"
        cure = "The folder must hold a timm model's config.json and model.safetensors."
    else:
        source = name if timm.is_model(name) or ":" in name or "/" not in name else f"hf-hub:{name}"
        cure = (
            "Check the name and the connection to huggingface.co, or copy the model's config.json "
            "and model.safetensors from there into a folder and give --backbone FOLDER."
        )
    try:
        return timm.create_model(source, pretrained=True, features_only=True).eval()
    except Exception as error:  # timm, the hub's client and the file readers each have their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise BoxsiftError(f"Cannot load the backbone {name}: {cause}. {cure}") from error
