"""What the pixels and boxes say of any two of an album's images, worked out once for each pair."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.auditing.thresholds import Thresholds
from boxsift.experiments.album import Album
from boxsift.formats.shapes import best_overlaps
from boxsift.statistics.components import components
from boxsift.vision.copies.change import change
from boxsift.vision.copies.links import Links
from boxsift.vision.copies.poses import Poses
from boxsift.vision.copies.thumbnails import SIDE
from boxsift.vision.copies.views import are_blank

CLOSE_SIDE = 192  # pixels, at which copies are compared
_STAYED_IOU = 0.5


class View(NamedTuple):
    view: float
    correlation: float
    pose: NDArray


class Footage:
    """Everything here is by the album's rows."""

    def __init__(self, album: Album, thresholds: Thresholds) -> None:
        self.album, self.pictures = album, album.pictures
        self._picture: list[int] = self.pictures.of_row.tolist()
        self._views: dict[tuple[int, int], View | None] = {}
        self._square = lru_cache(512)(self.pictures.square)
        self.links = self.pictures.links.take(self.pictures.links.view >= thresholds.same_view)
        self._note(self.pictures.links)
        self._scene = components(len(self.pictures), self.links.pairs)[self.pictures.of_row]
        self._thresholds = thresholds
        self._is_still: dict[tuple[int, int], bool] = {}
        self.is_filmed = self.filmed_among(self.pictures.rows)

    def filmed_among(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For every row, whether so many of `rows` show its view that they are a video."""
        counts = np.bincount(self._scene[rows], minlength=len(self.pictures))
        return counts[self._scene] >= self._thresholds.fixed_camera_images

    @cached_property
    def is_blank(self) -> NDArray[np.bool_]:
        return are_blank(self.pictures.thumbnails)[self.pictures.of_row]

    def align(self, pairs: Iterable[Sequence[int]]) -> None:
        """Lays these pairs on each other, all at once, for `view`."""
        ends = (sorted((self._picture[one], self._picture[other])) for one, other in pairs)
        if new := sorted({(one, other) for one, other in ends if (one, other) not in self._views}):
            self._views.update(dict.fromkeys(new))
            self._note(self.pictures.matcher.compare(np.array(new)))

    def view(self, one: int, other: int) -> View | None:
        """None where the two have nothing in common. The pose leads from `one` to `other`."""
        first, second = self._picture[one], self._picture[other]
        found = self._views[min(first, second), max(first, second)]
        return found._replace(pose=np.linalg.inv(found.pose)) if found and first > second else found

    def change(self, one: int, other: int, pose: Poses, *, closely: bool = False) -> float:
        first, second = self._picture[one], self._picture[other]
        if not closely:
            return change(self.pictures.thumbnails[first], self.pictures.thumbnails[second], pose)
        sides = np.sqrt(self.pictures.sizes_wh[[first, second]].prod(1))
        # Careless shrinking makes up fine detail, so a resized picture is seen from further off.
        resolved = sides.min() / (1 if sides.max() < 1.05 * sides.min() else 2.5)
        side = int(np.clip(resolved // 16 * 16, SIDE, CLOSE_SIDE))
        return change(self._square(first, side), self._square(second, side), pose)

    def nothing_moved(self, one: int, other: int) -> bool:
        """By the pixels, and by the boxes if both have any. The order of the two plays no part."""
        one, other = pair = (
            (one, other) if self._picture[one] < self._picture[other] else (other, one)
        )
        if pair not in self._is_still:
            view = self.view(one, other)
            self._is_still[pair] = (
                view is not None
                and not self._boxes_differ(one, other, view.pose)
                and self.change(one, other, view.pose) <= self._thresholds.frame_change
            )
        return self._is_still[pair]

    def _boxes_differ(self, one: int, other: int, pose: Poses) -> bool:
        if not len(self._boxes(one)) or not len(self._boxes(other)):
            return False
        ways = (one, other, pose), (other, one, np.linalg.inv(pose))
        return any(len(self.new_objects(*way)) for way in ways)

    def new_objects(self, one: int, other: int, pose: Poses) -> NDArray[np.float64]:
        """The size, as a share of its picture, of each box of `one` that `other` does not have."""
        own, others = self._boxes(one), self._boxes(other)
        corners = np.c_[own.reshape(-1, 2), np.ones(2 * len(own))] @ pose[:2].T
        moved = np.sort(corners.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        is_new = best_overlaps(moved, others) < _STAYED_IOU
        return np.sqrt(np.abs((own[:, 2:] - own[:, :2]).prod(1)))[is_new] / 2

    def _boxes(self, row: int) -> NDArray[np.float64]:
        starts, xyxy = self._all_boxes
        centred = xyxy[starts[row] : starts[row + 1]] / np.tile(self.album.sizes_wh[row], 2) * 2 - 1
        return centred / np.tile(self.pictures.shown[self._picture[row]], 2)

    @cached_property
    def _all_boxes(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        dataset = self.album.dataset
        boxes = dataset.boxes.filter(~pl.col("ignore"))
        starts = np.searchsorted(boxes["image_id"], dataset.images["image_id"])
        return np.r_[starts, boxes.height], boxes.select("x1", "y1", "x2", "y2").to_numpy()

    def _note(self, links: Links) -> None:
        views = map(View, links.view.tolist(), links.correlation.tolist(), links.poses)
        self._views.update(zip(map(tuple, links.pairs.tolist()), views, strict=True))
