"""A timm network that turns 8-bit pixels into feature maps at strides 4, 8, 16 and 32."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.vision.settings import STRIDES


class Trunk(nn.Module):
    """Its batch statistics never change, so a batch of any size or kind can fine-tune it.

    `name` is a timm model or a folder. With `recipe`, the `recipe` of an earlier trunk, nothing is
    downloaded, and the weights are left for the caller to load.
    """

    def __init__(self, name: str, recipe: dict[str, Any] | None = None) -> None:
        super().__init__()
        network = _pretrained(name) if recipe is None else _untrained(recipe)
        strides, channels = network.feature_info.reduction(), network.feature_info.channels()
        if not set(STRIDES) <= set(strides):
            raise BoxsiftError(
                f"The backbone {name} has feature maps at strides {sorted(set(strides))}, and "
                f"boxsift needs {list(STRIDES)}. Choose a ResNet, ConvNeXt, RegNet or the like."
            )
        self._levels = [strides.index(stride) for stride in STRIDES]
        self._channels_last = getattr(network, "output_fmt", "NCHW") == "NHWC"
        self.channels = [channels[level] for level in self._levels]
        known = recipe or network.pretrained_cfg
        self.recipe = {key: known[key] for key in ("architecture", "mean", "std")}
        # Folding batch norm into the convolutions only saves time, and not every network traces.
        self.recipe["folded"] = False
        if known.get("folded", True):
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                network, self.recipe["folded"] = fuse(network), True
        self.network = network

    def train(self, mode: bool = True) -> "Trunk":
        return super().train(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """From images x height x width x 3, to images x channels x rows x columns."""
        count, height, width, _ = pixels.shape
        # Every network takes multiples of 32, and few distinct shapes keep its kernels cached.
        shape = (count, max(64, height + -height % 32), max(64, width + -width % 32), 3)
        canvas = pixels.new_zeros(shape, dtype=next(self.parameters()).dtype)
        mean, std = (
            255 * torch.tensor(self.recipe[key], device=pixels.device).repeat(width)
            for key in ("mean", "std")
        )
        canvas.flatten(2)[:, :height, : 3 * width] = pixels.flatten(2).sub(mean).mul_(1 / std)
        outputs = self.network(canvas.permute(0, 3, 1, 2))
        maps = [outputs[level] for level in self._levels]
        return [level.permute(0, 3, 1, 2) for level in maps] if self._channels_last else maps


def _untrained(recipe: dict[str, Any]) -> Any:
    # A name that is not timm's own could point at a hub, and a model file is no one's to trust.
    if recipe["architecture"] not in timm.list_models():
        raise BoxsiftError(
            f"The backbone {recipe['architecture']} is not in timm {timm.__version__}."
        )
    return timm.create_model(recipe["architecture"], features_only=True).eval()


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
        with torch.random.fork_rng([]):  # a layer that the weights leave out starts alike each time
            torch.default_generator.manual_seed(0)
            network = timm.create_model(source, pretrained=True, features_only=True).eval()
    except Exception as error:  # timm, the hub's client and the file readers each have their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise BoxsiftError(f"Cannot load the backbone {name}: {cause}. {cure}") from error
    weights = (each.detach().float().numpy() for each in network.parameters())
    if not folder.is_dir() and not storage.pin(name, storage.digest(*weights)):
        raise BoxsiftError(
            f"The backbone {name} has other weights now than those that filled the cache. Run "
            "`boxsift cache clear` to start afresh, or give the old ones with --backbone FOLDER."
        )
    return network
