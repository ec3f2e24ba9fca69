"""Which images were taken near each other in both space and time."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.int64]
_EARTH_METRES = 6_371_000
_LINKS = 8  # to each image's nearest others
_TINY, _HUGE = 1e-3, 1e12  # limits of 0 and infinity are taken as these


class Reach(NamedTuple):
    metres: float
    seconds: float


SAME_SPOT, SAME_MOMENT = Reach(1.0, 86_400.0), Reach(1000.0, 10.0)  # the domain thesis, Table 5


def in_space(degrees: NDArray[np.floating]) -> NDArray[np.float64]:
    """Metres from the Earth's centre, for rows of latitude and longitude. No edge needs care."""
    north, east = np.radians(degrees).T
    unit = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return _EARTH_METRES * np.stack(unit, axis=1)


class Places:
    """`rows` are the images that have both a time and a place."""

    def __init__(self, images: pl.DataFrame) -> None:
        self.points = np.full((images.height, 4), np.nan)  # metres on three axes, then seconds
        if {"time", "latitude", "longitude"} <= set(images.columns) and (
            images.schema["time"] == pl.Datetime and images.schema["latitude"].is_numeric()
        ):
            degrees = images.select("latitude", "longitude").cast(pl.Float64).to_numpy()
            seconds = images["time"].dt.epoch("ms").cast(float).to_numpy() / 1000
            self.points = np.c_[in_space(degrees), seconds]
            self.points[(degrees == 0).all(1)] = np.nan  # what a receiver without a fix says
        self._is_known = np.isfinite(self.points).all(1)
        self.rows = np.flatnonzero(self._is_known)
        self._trees: dict[Reach, Any] = {}

    def apart(self, first: Rows | int, second: Rows | int) -> tuple[NDArray, NDArray]:
        """Metres in a straight line, and seconds."""
        step = self.points[first] - self.points[second]
        return np.linalg.norm(step[..., :3], axis=-1), np.abs(step[..., 3])

    def around(self, row: int, reach: Reach) -> Rows:
        """Every image within reach of this one, itself included."""
        if not self._is_known[row]:
            return self.rows[:0]
        if reach not in self._trees:
            self._trees[reach] = _tree(_scaled(self.points[self.rows], reach))
        point = _scaled(self.points[row], reach)
        near = self.rows[self._trees[reach].query_ball_point(point, 1.001, np.inf)]
        return near[self.within(row, near, reach)]

    def links(self, reach: Reach) -> Rows:
        """Pairs within reach: not all, which may be billions, but each image's nearest and next."""
        if len(self.rows) < 2:
            return np.zeros((0, 2), np.int64)
        points, first, point = np.unique(
            _scaled(self.points[self.rows], reach), axis=0, return_index=True, return_inverse=True
        )
        near = _tree(points).query(points, _LINKS + 1, p=np.inf, distance_upper_bound=1.001)[1]
        line, place = np.nonzero(near < len(points))
        in_time = np.argsort(self.points[self.rows, 3], kind="stable")
        pairs = self.rows[
            np.r_[
                np.c_[first[line], first[near[line, place]]],
                np.c_[first[point], np.arange(len(point))],
                np.c_[in_time[:-1], in_time[1:]],
            ]
        ]
        return pairs[self.within(pairs[:, 0], pairs[:, 1], reach) & (pairs[:, 0] != pairs[:, 1])]

    def crowded(self, rows: Rows, metres: float, images: float) -> NDArray[np.bool_]:
        """For every image, whether that many of `rows` share its spot."""
        is_crowded, rows = np.zeros(len(self.points), bool), rows[self._is_known[rows]]
        if len(rows) >= max(images, 1):
            spots, counts = np.unique(self.points[rows, :3], axis=0, return_counts=True)
            most, bound = int(np.clip(images, 2, 64)), max(metres, _TINY)
            near = _tree(spots).query(self.points[self.rows, :3], most, distance_upper_bound=bound)
            is_crowded[self.rows] = np.append(counts, 0)[near[1]].sum(1) >= images
        return is_crowded

    def within(self, first: Rows | int, second: Rows | int, reach: Reach) -> NDArray[np.bool_]:
        metres, seconds = self.apart(first, second)
        return (metres <= reach.metres) & (seconds <= reach.seconds + 1e-6)


def _scaled(points: NDArray[np.float64], reach: Reach) -> NDArray[np.float64]:
    return points / np.clip([reach.metres] * 3 + [reach.seconds], _TINY, _HUGE)


def _tree(points: NDArray[np.float64]) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points)
