"""What decides a probe's answer. This module needs no PyTorch, so a cached run never loads it."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Truth
from boxsift.errors import BoxsiftError
from boxsift.progress import say
from boxsift.storage import DEFAULT_CAP_GB, digest, file_digest

DEFAULT_BACKBONE = "resnet18.tv_in1k"
STRIDES = (4, 8, 16, 32)
CHANNELS = (16, 64, 96, 96)  # kept at each stride
SIZE_RANGE = (64, 4096)
BASIS_IMAGES = 48  # how many images decide which directions of the features are kept
_BYTES_PER_PIXEL = sum(c / s**2 for c, s in zip(CHANNELS, STRIDES, strict=True))  # of feature maps

_USUAL_SIZE, _LARGE_SIZE = 640, 1280  # no image is enlarged past the second
_SMALLEST_OBJECT = 12  # pixels; the median object should be at least this large
_BARELY_VISIBLE = 8  # pixels; a median object under this earns a warning
_MOST_PIXELS = 3840 * 2160  # by default, since each core holds an image's layers in memory
_CACHE_SHARE = 2 / 3  # for features by default; the rest is for a target, and for the trials
_SIZE_STEP = 320  # past the large size, so that parts of one dataset get one size and share maps
_MOST_PROPOSALS = 3000
_say_once = cache(say)  # a study sets up several labs on one dataset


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
        check_size(size)
        if size is None:
            sides = np.sqrt(np.prod(objects.xyxy[:, 2:] - objects.xyxy[:, :2], axis=1))
            shares = sides / sizes_wh.max(axis=1)[objects.image]
            size = _suited_size(float(np.median(shares)), sizes_wh)
        each = len(objects) / len(sizes_wh)
        # Seven for each object, and in a crowd, where that would be slow, down to three.
        proposals = np.clip(round(max(min(7 * each, 400), 3 * each) / 16) * 16, 32, _MOST_PROPOSALS)
        return cls(backbone or DEFAULT_BACKBONE, size, int(proposals))


def most_detections(proposals: int) -> int:
    """For each image: COCO's 100, unless the images are so crowded that it would cap the recall."""
    return max(100, proposals - 200)


def _suited_size(object_share: float, sizes_wh: NDArray[np.integer]) -> int:
    """`object_share` is the median object's side, as a share of its image's longer side."""
    wanted, native = _SMALLEST_OBJECT / object_share, float(np.median(sizes_wh.max(axis=1)))
    if min(wanted, native) <= _LARGE_SIZE:
        suited = np.clip(wanted, min(native, _USUAL_SIZE), min(2 * native, _LARGE_SIZE))
        return max(128, round(suited / 32) * 32)

    areas = sizes_wh.min(axis=1) / sizes_wh.max(axis=1)  # in squares of the size
    bytes_per_square = _BYTES_PER_PIXEL * float(areas.sum())
    largest = min(round(native), SIZE_RANGE[1], round(math.sqrt(_MOST_PIXELS / areas.max())))
    best = max(_LARGE_SIZE, min(round(wanted / _SIZE_STEP) * _SIZE_STEP, largest))
    # Not the cap that is set: one command must give one answer on every machine.
    room = math.sqrt(_CACHE_SHARE * DEFAULT_CAP_GB * 1e9 / bytes_per_square)
    size = best if best <= room else max(_LARGE_SIZE, int(room // _SIZE_STEP) * _SIZE_STEP)

    seen, said = size * object_share, []
    if size > _LARGE_SIZE:
        said.append(
            f"The objects are small, so images are read at {size:,} pixels, which takes "
            f"{(size / _USUAL_SIZE) ** 2:.0f} times as long as the usual {_USUAL_SIZE}. "
            "--size changes that."
        )
    if seen < _BARELY_VISIBLE:
        cure = "Cut the images into patches with `boxsift pool DATA --slice all --out DIR`."
        if size < best:
            needed = math.ceil(bytes_per_square * best**2 / _CACHE_SHARE / 1e9)
            cure = f"For more, give --size {best}, and a cache of BOXSIFT_CACHE_GB={needed}."
        said.append(
            f"At {size:,} pixels the median object is only {seen:.0f} across, so a detector may "
            f"learn little. {cure}"
        )
    if said:
        _say_once(" ".join(said))
    return size


def check_size(size: int | None) -> None:
    smallest, largest = SIZE_RANGE
    if size is not None and not smallest <= size <= largest:
        raise BoxsiftError(f"--size is {size}; it must be from {smallest} to {largest}.")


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
