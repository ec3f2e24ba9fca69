"""How far a box is from its nearest training boxes, and how far is too far.

A softmax over sources always names one. A distance can say that none is near (after Sun and
others' deep nearest neighbours). It takes in the scene as well as the box, because a few dozen
pixels of a car look much the same from any camera.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.results import EXPECTED_UNFAMILIAR
from boxsift.boxes import Boxes
from boxsift.experiments.objects import describer

Vectors = NDArray[np.float32]
NEIGHBOURS = 3
_MOST_BOXES, _MOST_HELD_OUT = 30_000, 300  # compared with, in all; calibrated on, of each source
_TILES = np.array([[x, y, x + 1, y + 1] for x in range(4) for y in range(4)]) / 4
_FARTHEST, _AT_ONCE = 1e6, 256


class Nearness(NamedTuple):
    bank: Boxes  # training boxes
    nearest: NDArray[np.int64]  # boxes x neighbours: places in `bank`, the nearest first
    distances: Vectors  # of the same shape
    threshold: float  # on the mean of a box's distances


def nearness(bench: Bench, boxes: Boxes) -> Nearness:
    """The threshold is what 5% of the pool's own boxes exceed when their group is held out."""
    random = np.random.default_rng(bench.settings.seed)
    bank = bench.objects(bench.pool)
    bank = bank.take(
        _some_of_each(bench.source[bank.image], _MOST_BOXES // len(bench.names), random)
    )
    with describer(bench.lab, np.union1d(bank.image, boxes.image)) as describe:
        both = [_vectors(describe, each, bench.lab.album.sizes_wh) for each in (bank, boxes)]
    # Scenes are measured against the pool's own variety: by angle, a uniform pool's would be noise.
    spread = np.sqrt(both[0][1].var(axis=0).sum()).clip(1e-3)
    known, asked = (np.hstack([objects, scenes / spread]) for objects, scenes in both)

    source, group = bench.source[bank.image], bench.groups[bank.image]
    # Holding out a source's only group would measure how far it is from the other sources.
    has_several = np.bincount(np.unique([source, group], axis=1)[0])[source] > 1
    if not has_several.any():
        has_several, group = ~has_several, bank.image.astype(np.int64)
    held = _some_of_each(source, _MOST_HELD_OUT, random)
    held = held[has_several[held]]
    usual = _nearest(known[held], known, (group[held], group))[1].mean(axis=1)
    equally = 1 / np.bincount(source[held])[source[held]]
    threshold = np.quantile(usual, 1 - EXPECTED_UNFAMILIAR, weights=equally, method="inverted_cdf")
    return Nearness(bank, *_nearest(asked, known), float(threshold))


def _some_of_each(
    source: NDArray[np.int64], most: int, random: np.random.Generator
) -> NDArray[np.int64]:
    drawn = [random.permutation(np.flatnonzero(source == s))[:most] for s in np.unique(source)]
    return np.sort(np.concatenate(drawn))


def _vectors(
    describe: Callable[[Boxes], Vectors], boxes: Boxes, sizes_wh: NDArray[np.integer]
) -> tuple[Vectors, Vectors]:
    """For each box, the direction of its own features, and the mean features of its image."""
    objects = describe(boxes)
    images, place = np.unique(boxes.image, return_inverse=True)
    scenes = np.zeros((len(images), objects.shape[1]), np.float32)
    for tile in _TILES:
        scenes += describe(Boxes(images, images, np.tile(sizes_wh[images], 2) * tile))
    lengths = np.linalg.norm(objects, axis=1, keepdims=True).clip(1e-6)
    return objects / lengths, (scenes[place] / len(_TILES)).astype(np.float32)


def _nearest(
    asked: Vectors, known: Vectors, groups: tuple[NDArray[np.int64], ...] | None = None
) -> tuple[NDArray[np.int64], Vectors]:
    """With the `groups` of both, no box is a neighbour of one in its own group."""
    shape = len(asked), min(NEIGHBOURS, len(known))
    nearest, distances = np.empty(shape, np.int64), np.empty(shape, np.float32)
    squares = (known**2).sum(axis=1)
    for start in range(0, len(asked), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        table = (asked[part] ** 2).sum(axis=1, keepdims=True) + squares - 2 * asked[part] @ known.T
        if groups:
            table[groups[0][part, None] == groups[1]] = _FARTHEST
        for rank in range(shape[1]):  # for so few, this beats a partition
            nearest[part, rank] = best = table.argmin(axis=1)
            at = np.arange(len(table)), best
            distances[part, rank], table[at] = table[at].clip(0), np.inf
    return nearest, np.sqrt(distances)
