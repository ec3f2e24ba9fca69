"""Which pictures show the same view: once one is laid on the other, their detail agrees."""

import numpy as np
from numpy.typing import NDArray

from boxsift.cores import stretches
from boxsift.progress import progress
from boxsift.statistics.blas import one_core_each
from boxsift.statistics.components import components
from boxsift.vision.copies.aligning import aligned, laid_over
from boxsift.vision.copies.candidates import Index, Rows
from boxsift.vision.copies.filters import Maps, blur, relief
from boxsift.vision.copies.links import SAME_VIEW, Links
from boxsift.vision.copies.poses import displacement
from boxsift.vision.copies.thumbnails import SIDE

_PROMISING = 0.45  # correlation at half size, below which a pair is dropped
_LEAST_OVERLAP = 0.3
_CELLS = 8  # along each side
_FEWEST_CELLS, _FEWEST_TEXTURED_CELLS = 4, 12
_STEPS_PER_UNIT = 24  # of relief, as it is stored in bytes
_CHUNK = 128


class Matcher:
    def __init__(self, thumbnails: NDArray[np.uint8], aspects: NDArray[np.floating]) -> None:
        self._thumbnails, self.index = thumbnails, Index(thumbnails, aspects)

        def level(rows: slice, side: int) -> NDArray[np.int8]:
            return (relief(thumbnails[rows], side) * _STEPS_PER_UNIT).round().astype(np.int8)

        parts = stretches(len(thumbnails), _CHUNK)
        self._small = [np.concatenate([level(rows, SIDE // by) for rows in parts]) for by in (4, 2)]

    def search(self) -> Links:
        """Links that join each scene's pictures, though not each to every other."""
        count = len(self._thumbnails)
        asking = among = np.arange(count)
        links = Links.none()
        sizes: Rows = np.ones(count, np.int64)
        while len(asking) and len(among) > 1:
            links = links | self.compare(self.index.pairs(asking, among))
            # A burst of like frames takes up all its members' partners, and hides the next burst.
            scene = components(count, links.pairs[links.view >= SAME_VIEW])
            among = np.unique(scene, return_index=True)[1]
            before, sizes = sizes, np.bincount(scene)[scene]
            asking = among[(sizes > before.clip(2))[among]]
        return links

    def compare(self, pairs: Rows) -> Links:
        """Those of the pairs that have something in common."""
        found = [Links.none()]
        with progress("Comparing images", len(pairs)) as advance:
            parts = [pairs[part] for part in stretches(len(pairs), _CHUNK)]
            for part, links in zip(parts, one_core_each(self._compare, parts), strict=True):
                found.append(links)
                advance(len(part))
        return Links.joined(found)

    def _compare(self, pairs: Rows) -> Links:
        poses = self.index.poses(pairs)
        for level, reach in zip(self._small, (4, 0), strict=True):
            first, second = (level[rows] / np.float32(_STEPS_PER_UNIT) for rows in pairs.T)
            poses = aligned(first, second, poses, steps=5, reach=reach)
        promising = _correlation(first, *laid_over(second, poses, 1)) >= _PROMISING
        pairs, poses = pairs[promising], poses[promising]

        tones = [self._thumbnails[rows].astype(np.float32) for rows in pairs.T]
        first, second = (relief(each, SIDE) for each in tones)
        poses = aligned(first, second, poses, steps=6)
        second, shared = laid_over(second, poses, 3)
        correlation = _correlation(first, second, shared)
        # Look-alikes have the same edges; frames of one clip have the same contrast too.
        slopes = _equal_slopes(tones[0], laid_over(tones[1], poses, 3)[0], shared)
        view = correlation + 0.8 * (slopes.clip(0.15, 0.45) - 0.15)

        cells, textured = _agreeing_cells(first * shared, second * shared)
        # Any one shape on a plain ground can be stretched to fit another.
        is_telling = (displacement(poses) < 0.02) & (correlation > 0.9)
        is_telling |= textured >= _FEWEST_TEXTURED_CELLS
        is_telling &= (cells >= _FEWEST_CELLS) & (shared.mean((1, 2)) >= _LEAST_OVERLAP)
        is_telling &= np.abs(np.linalg.det(poses)) >= _LEAST_OVERLAP
        return Links(pairs, view.clip(max=1), correlation, poses).take(is_telling & (view > 0.4))


def are_blank(thumbnails: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which pictures have too little detail to be told from others."""
    blank = np.zeros(len(thumbnails), bool)
    for rows in stretches(len(thumbnails), _CHUNK):
        detail = relief(thumbnails[rows], SIDE)
        blank[rows] = _agreeing_cells(detail, detail)[0] < _FEWEST_CELLS
    return blank


def _correlation(first: Maps, second: Maps, shared: Maps) -> NDArray:
    def total(one: Maps, other: Maps) -> Maps:
        return np.einsum("nyx,nyx->n", one, other)

    first, second = first * shared, second * shared
    return total(first, second) / np.sqrt(total(first, first) * total(second, second) + 1e-3)


def _equal_slopes(first: Maps, second: Maps, shared: Maps) -> Maps:
    """The share of the overlap where the tones rise the same way, and as steeply."""
    one, other = (np.array(np.gradient(blur(each, 0.8), axis=(1, 2))) for each in (first, second))
    apart, *steepness = (np.sqrt((each * each).sum(0)) for each in (one - other, one, other))
    is_equal = apart + 0.3 < 0.25 * sum(steepness)
    return (is_equal * shared).sum((1, 2)) / (shared.sum((1, 2)) + 1)


def _agreeing_cells(first: Maps, second: Maps) -> tuple[Rows, Rows]:
    """How many cells agree away from the rim, where cameras stamp the time, and how many cells
    agree that hold more than a straight edge."""
    summing = np.eye(_CELLS, dtype=np.float32).repeat(SIDE // _CELLS, axis=1)

    def total(values: Maps) -> Maps:
        return summing @ values @ summing.T

    agree = total(first * second) > 0.6 * np.sqrt((total(first**2) + 2) * (total(second**2) + 2))
    dy, dx = np.gradient(first + second, axis=(1, 2))
    xx, xy, yy = total(dx * dx), total(dx * dy), total(dy * dy)
    is_textured = xx * yy - xy**2 > 0.12 * (xx + yy) ** 2
    return agree[:, 1:-1, 1:-1].sum((1, 2)), (agree & is_textured).sum((1, 2))
