"""The boxes that the probe's stages look at: grids of cells, and random draws for training."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.vision.geometry import moved

BLOCK, CELL = 16, 8  # pixels between neighbours; a block holds four cells
_FIRST_CENTRE = {CELL: 0.5, BLOCK: 4.5}
_CELLS_OF_BLOCK = np.array([[x, y, x, y] for y in (-4, 4) for x in (-4, 4)], np.float32)
_RUN = 8  # examples in a row from one image: reading them together is twice as fast
_DRAWN_AT_ONCE = 500_000


class Places(NamedTuple):
    """Boxes in input pixels, each with a score."""

    image: NDArray[np.int32]
    xyxy: NDArray[np.float32]
    score: NDArray[np.float32]

    def take(self, which: Any) -> "Places":
        return Places(self.image[which], self.xyxy[which], self.score[which])


Draw = Callable[[np.random.Generator, int], tuple[NDArray[np.int32], NDArray[Any]]]


@lru_cache(maxsize=256)
def blocks_of_image(width: float, height: float) -> NDArray[np.float32]:
    y, x = np.mgrid[0:height:BLOCK, 0:width:BLOCK] + _FIRST_CENTRE[BLOCK]
    return _nearest(np.stack([x.ravel(), y.ravel()], axis=1), BLOCK).astype(np.float32)


def cells_of_blocks(blocks: NDArray[np.float32]) -> NDArray[np.float32]:
    return (blocks[:, None] + _CELLS_OF_BLOCK).reshape(-1, 4)


def anywhere(rows: NDArray[np.int32], sizes_wh: NDArray[np.float32]) -> Draw:
    """Blocks from all over the images."""

    def draw(random: np.random.Generator, count: int) -> Any:
        image = random.choice(rows, count)
        return image, _nearest(random.random((count, 2), np.float32) * sizes_wh[image], BLOCK)

    return draw


def around(objects: Places, step: int, reach: float) -> Draw:
    """Cells or blocks within `reach` sizes of an object's centre."""
    near, far = objects.xyxy[:, :2], objects.xyxy[:, 2:]
    spots = np.hstack([(near + far) / 2, np.maximum(far - near, 20) * reach])

    def draw(random: np.random.Generator, count: int) -> Any:
        which = random.integers(len(spots), size=count)
        spot, offset = spots.take(which, axis=0), 2 * random.random((count, 2), np.float32) - 1
        return objects.image[which], _nearest(spot[:, :2] + offset * spot[:, 2:], step)

    return draw


def among(places: Places, jitter: float = 0) -> Draw:
    """These boxes, as often as the square root of their score, each nudged by `jitter` sizes."""
    ends = np.cumsum(np.sqrt(places.score, dtype=float))
    spread = np.array([1, 1, 1.5, 1.5], np.float32) * jitter

    def draw(random: np.random.Generator, count: int) -> Any:
        evenly = (np.arange(count) + random.random()) * (ends[-1] / count)
        which = np.searchsorted(ends[:-1], evenly)
        xyxy = places.xyxy.take(which, axis=0)
        if jitter:
            xyxy = moved(xyxy, random.standard_normal((count, 4), np.float32) * spread)
        return places.image[which], xyxy

    return draw


def batches(
    mix: Sequence[tuple[float, Draw]],
    size: int,
    steps: int,
    images: int,
    random: np.random.Generator,
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.float32]]]:
    """`steps` batches in which each kind of draw has its share."""
    for start in range(0, steps, _DRAWN_AT_ONCE // size):
        total = min(_DRAWN_AT_ONCE // size, steps - start) * size
        drawn = [draw(random, int(share * total) + 1) for share, draw in mix]
        image, xyxy = (np.concatenate(part) for part in zip(*drawn, strict=True))
        # Shuffle in runs: each pass over the images, in a new order, takes a few from each.
        passes = max(1, total // (_RUN * images))
        runs = random.permutation(passes * (int(image.max()) + 1)).reshape(-1, passes)
        order = np.argsort(
            runs[image, random.integers(passes, size=len(image))] << 32 | np.arange(len(image))
        )[:total]
        xyxy = xyxy.take(order, axis=0).astype(np.float32)
        yield from zip(image[order].reshape(-1, size), xyxy.reshape(-1, size, 4), strict=True)


def _nearest(points: NDArray[Any], step: int) -> NDArray[Any]:
    """The nearest cell or block to each point, as a box of 16 x 16 pixels."""
    centres = np.rint((points - _FIRST_CENTRE[step]) / step).clip(0) * step + _FIRST_CENTRE[step]
    return np.hstack([centres - 8, centres + 8])
