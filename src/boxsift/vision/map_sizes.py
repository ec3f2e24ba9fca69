"""How large feature maps are. This module needs no PyTorch."""

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.vision.settings import CHANNELS, STRIDES

SHARE_OF_CAP = 0.95  # the rest is for trials
_HEADER_BYTES = 500  # for each image


def map_sizes(sizes: NDArray[np.integer], stride: int) -> NDArray[np.int64]:
    """From sides in input pixels to sides in cells, of which blending needs two."""
    return np.maximum(2, -(-sizes // stride))


def map_bytes(sizes_wh: NDArray[np.integer]) -> NDArray[np.int64]:
    """What each input image takes in the cache."""
    cells = [map_sizes(sizes_wh, stride).prod(axis=1) for stride in STRIDES]
    return _HEADER_BYTES + np.dot(CHANNELS, cells)


def room_for_maps() -> float:
    return SHARE_OF_CAP * storage.cap_bytes()
