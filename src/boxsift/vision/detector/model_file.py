"""A trained detector as one safetensors file: weights, and a description that holds no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file
from boxsift.vision.detector.network import Network
from boxsift.vision.settings import SIZE_RANGE
from boxsift.vision.trunk import Trunk

# The layers of `Network` and how its outputs are read belong to the format.
FORMAT_VERSION = 1
_ENTRY, _TRAINED_ON = "boxsift", "trained_on"


class Description(msgspec.Struct, frozen=True):
    classes: list[str]
    class_ids: list[int | str]
    sources: list[str]  # empty without an affinity head
    size: Annotated[int, msgspec.Meta(ge=SIZE_RANGE[0], le=SIZE_RANGE[1])]
    backbone: dict[str, Any]  # a `Trunk.recipe`
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Model:
    network: Network
    description: Description
    trained_on: NDArray[np.int64]  # `marks` of its training images


def marks(keys: list[str]) -> NDArray[np.int64]:
    """Enough of each file's digest to know the image again."""
    return np.array([int(key[:15], 16) for key in keys], np.int64)


def require_storable(trunk: Trunk, name: str) -> None:
    """Refuse, before any training, a backbone that its recipe would not build again."""
    shapes = [
        {key: value.shape for key, value in each.state_dict().items()}
        for each in (trunk, Trunk(name, trunk.recipe))
    ]
    if shapes[0] != shapes[1]:
        raise BoxsiftError(
            f"The backbone {name} has other layers than timm's {trunk.recipe['architecture']}, so "
            "a model made with it could not be opened again. Choose one without model_args."
        )


def save_model(path: Path, model: Model) -> None:
    tensors = {name: value.contiguous() for name, value in model.network.state_dict().items()}
    tensors[_TRAINED_ON] = torch.from_numpy(model.trained_on)
    with atomic_file(path) as scratch:
        scratch.write_bytes(
            save(tensors, {_ENTRY: msgspec.json.encode(model.description).decode()})
        )


def load_model(path: Path) -> Model:
    """It needs no network connection."""
    if not path.is_file():
        raise BoxsiftError(f"{path}: no such file. Give the model that `boxsift train` wrote.")
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {})[_ENTRY]
            if msgspec.json.decode(text, type=dict)["format_version"] != FORMAT_VERSION:
                raise BoxsiftError(f"{path} is from a newer boxsift. Upgrade to open it.")
            described = msgspec.json.decode(text, type=Description)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        trained_on = tensors.pop(_TRAINED_ON).numpy()
        trunk = Trunk(path.name, described.backbone)
        network = Network(trunk, len(described.classes), [1] * len(described.sources))
        network.load_state_dict(tensors)
    except (SafetensorError, KeyError, msgspec.DecodeError, RuntimeError) as error:
        cause = "it has no description" if isinstance(error, KeyError) else str(error)[:200]
        raise BoxsiftError(
            f"{path} is damaged, or is not a model that `boxsift train` wrote: {cause}."
        ) from error
    return Model(network, described, trained_on)
