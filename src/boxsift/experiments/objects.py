"""One vector for each box, from the cached feature maps. No labels or training go into it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Boxes
from boxsift.experiments.lab import Lab
from boxsift.vision.settings import CHANNELS, STRIDES

_POINTS, _REACH = 3, 0.3  # each map is averaged over a square of points inside the box
_BOXES_AT_ONCE = 1024


@contextmanager
def describer(
    lab: Lab, rows: NDArray[np.integer]
) -> Iterator[Callable[[Boxes], NDArray[np.float32]]]:
    """Yield a function from boxes in these images, in their own pixels, to boxes x channels.

    The columns are the channels of each map in turn, from the finest stride to the coarsest.
    """
    import torch

    from boxsift.vision.maps import Taps, grid

    levels = zip(STRIDES, CHANNELS, strict=True)
    taps = Taps(*(grid(stride, channels, _POINTS, _REACH) for stride, channels in levels))
    widths = [_POINTS**2 * channels for channels in CHANNELS]

    def describe(boxes: Boxes) -> NDArray[np.float32]:
        vectors = np.empty((len(boxes), sum(CHANNELS)), np.float32)
        for start in range(0, len(boxes), _BOXES_AT_ONCE):
            part = slice(start, start + _BOXES_AT_ONCE)
            image = boxes.image[part].astype(np.int32)
            xyxy = (boxes.xyxy[part] * lab.scale[image]).astype(np.float32)
            read = maps.read(image, xyxy, taps, torch.float32)[: len(image), : sum(widths)]
            means = [each.unflatten(1, (_POINTS**2, -1)).mean(1) for each in read.split(widths, 1)]
            vectors[part] = torch.cat(means, 1).numpy()
        return vectors

    with lab.maps(rows) as maps:
        yield describe
