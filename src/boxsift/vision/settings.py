"""What decides a probe's answer. This module needs no PyTorch, so a cached run never loads it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Truth
from boxsift.errors import BoxsiftError
from boxsift.storage import digest, file_digest

DEFAULT_BACKBONE = "resnet18.tv_in1k"
STRIDES = (4, 8, 16, 32)
CHANNELS = (16, 64, 96, 96)  # kept at each stride
SIZE_RANGE = (64, 4096)
BASIS_IMAGES = 48  # how many images decide which directions of the features are kept

_USUAL_SIZE, _LARGEST_DEFAULT = 640, 1280
_SMALLEST_OBJECT = 12  # pixels; the median object should be at least this large


@dataclass(frozen=True)
class ProbeSettings:
    backbone: str  # a timm model's name, or a folder
    size: int  # the longer side of each image, as the backbone sees it
    proposals: int  # boxes examined in each image

    @classmethod
    def suited_to(
        cls, truth: Truth, sizes_wh: NDArray[np.integer], backbone: str | None, size: int | None
    ) -> Self:
        """Settings for a whole dataset, so that every trial on it gets the same ones."""
        objects = truth.take(~truth.ignore)
        longer = sizes_wh.max(axis=1)
        if size is None:
            sides = np.sqrt(np.prod(objects.xyxy[:, 2:] - objects.xyxy[:, :2], axis=1))
            wanted = _SMALLEST_OBJECT / np.median(sides / longer[objects.image])
            native = np.median(longer)
            suited = np.clip(wanted, min(native, _USUAL_SIZE), min(2 * native, _LARGEST_DEFAULT))
            size = max(128, round(suited / 32) * 32)
        check_size(size)
        proposals = np.clip(round(7 * len(objects) / len(sizes_wh) / 16) * 16, 32, 400)
        return cls(backbone or DEFAULT_BACKBONE, size, int(proposals))


def check_size(size: int | None) -> None:
    if size is not None and not SIZE_RANGE[0] <= size <= SIZE_RANGE[1]:
        raise BoxsiftError(f"--size is {size}; it must be from %d to %d." % SIZE_RANGE)


def input_sizes(sizes_wh: NDArray[np.integer], size: int) -> NDArray[np.int64]:
    """Width and height of each image as the backbone sees it."""
    scale = size / sizes_wh.max(axis=1, keepdims=True)
    return np.rint(sizes_wh * scale).astype(np.int64).clip(1)


def weights_key(backbone: str) -> str:
    """A hub model is known by its name, and one in a folder by its contents."""
    folder = Path(backbone).expanduser()
    if not folder.is_dir():
        return backbone
    return digest(*(file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()))
