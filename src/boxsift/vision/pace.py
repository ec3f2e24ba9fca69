"""How fast this machine runs a backbone and a probe, from a second's trial."""

from timeit import repeat
from typing import NamedTuple

import numpy as np
import torch

from boxsift.vision.backbone import Backbone
from boxsift.vision.device import Device

_SIDE = 384


class Pace(NamedTuple):
    pixel: float  # seconds for each pixel through the backbone, with all workers busy
    product: float  # seconds for one worker to do the probe's largest matrix product
    workers: int


def pace(backbone: str, device_name: str | None) -> Pace:
    device = Device.choose(device_name)
    network, workers = Backbone(backbone, device), device.threads
    images = [np.zeros((_SIDE, _SIDE, 3), np.uint8)] * (16 if device.is_gpu else 1)
    rows, weights = (torch.ones(n, 1536, dtype=device.dtype) for n in (384, 128))

    def multiply(_: object) -> float:
        return min(repeat(lambda: rows @ weights.T, number=3)) / 3

    with device.workers() as spread:
        passes = repeat(lambda: list(spread(network.embed, [images] * workers)), number=1)
        (product,) = spread(multiply, [None])
    return Pace(min(passes) / (workers * len(images) * _SIDE**2), product, workers)
