"""Conditions that have no order: the season, the place, and clusters of images that look alike."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.measuring.subject import (
    FEWEST_WITH_VALUE,
    Measure,
    NotMeasurableError,
    Subject,
)
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.experiments.embeddings import embeddings
from boxsift.experiments.images import stable_order
from boxsift.statistics.grouping import cluster_centres, principal_axes

_SEASONS = ("winter", "spring", "summer", "autumn")
_MONTHS = ("December to February", "March to May", "June to August", "September to November")
_TROPIC = 23.44  # degrees of latitude, within which the year has no four seasons
_EARTH_KM, _NEAREST_PLACES_KM = 6371, 2
_MOST_PLACES, _MOST_CLUSTERS, _IMAGES_PER_CLUSTER = 4, 6, 100
_AXES, _MOST_FITTED = 16, 3000
_SMALLEST_SHARE = 0.04  # of the images, for each cluster


def season(subject: Subject) -> Measure:
    """By whole months, as weather services count them, and half a year apart in the south."""
    month = subject.column("time").dt.month().cast(float).to_numpy()
    latitude = subject.column("latitude").to_numpy()
    codes = (month % 12 // 3 + 2 * (latitude < 0)) % 4
    codes = np.where(np.isfinite(codes) & (np.abs(latitude) > _TROPIC), codes, -1).astype(np.int64)
    counts = np.bincount(codes[subject.deciding & (codes >= 0)], minlength=len(_SEASONS))
    if (counts >= FEWEST_WITH_VALUE).sum() < 2:
        raise NotMeasurableError(
            f"no two seasons have {FEWEST_WITH_VALUE} images each from outside the tropics"
        )
    meanings = [
        f"{_MONTHS[at]} in the north, {_MONTHS[at - 2]} in the south" for at in range(len(_MONTHS))
    ]
    return Measure(codes, dict(zip(_SEASONS, meanings, strict=True)))


def place(subject: Subject) -> Measure:
    """Clusters on the globe, named by their centres."""
    north, east = (np.radians(subject.column(n).to_numpy()) for n in ("latitude", "longitude"))
    across = np.cos(north)
    points = np.column_stack([across * np.cos(east), across * np.sin(east), np.sin(north)])
    points *= _EARTH_KM

    def are_apart(centres: NDArray[np.float64]) -> bool:
        distances = np.linalg.norm(centres[:, None] - centres, axis=2)
        return bool(distances[np.triu_indices(len(centres), 1)].min() >= _NEAREST_PLACES_KM)

    rows = _to_fit(subject, points)
    codes, centres = _clusters(subject, points, rows, _MOST_PLACES, are_apart)
    values = {}
    for code, (x, y, z) in enumerate(centres):
        latitude, longitude = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        name = f"{abs(latitude):.2f}{'NS'[int(z < 0)]} {abs(longitude):.2f}{'EW'[int(y < 0)]}"
        reach = np.quantile(np.linalg.norm(points[codes == code] - (x, y, z), axis=1), 0.9)
        values[name] = f"nine in ten are within {np.ceil(max(reach, 1)):,.0f} km of there"
    return Measure(codes, values)


def cluster(subject: Subject) -> Measure:
    """K-means on the embeddings' first principal axes. The largest cluster is number 1."""
    subject.require_enough(subject.deciding)  # before the embeddings, which take time
    found = embeddings(
        subject.album, backbone=subject.backbone, device=subject.device, ray=subject.ray
    )
    vectors = subject.from_album(found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-9))
    rows = _to_fit(subject, vectors)
    axes = principal_axes(vectors[rows], _AXES)[0]
    if not axes.size:
        raise NotMeasurableError("it hardly varies")
    codes, centres = _clusters(subject, vectors @ axes, rows, _MOST_CLUSTERS, lambda _: True)
    return Measure(codes, {str(code + 1): "" for code in range(len(centres))})


def _to_fit(subject: Subject, points: NDArray[np.float64]) -> NDArray[np.int64]:
    known, order = np.isfinite(points.sum(axis=1)), stable_order(subject.dataset)
    subject.require_enough(known)
    return order[(known & subject.deciding)[order]][:_MOST_FITTED]


def _clusters(
    subject: Subject, points: NDArray[np.float64], rows: NDArray[np.int64], most: int,
    allowed: Callable[[NDArray[np.float64]], bool],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:  # fmt: skip
    """Each image's cluster, and their medians: as many as leave each with enough to be tested.

    If no number does, those that come nearest. A cluster of a few stray images gets no value.
    """
    from scipy.cluster.vq import vq

    groups = subject.from_album(subject.album.groups)[rows]
    fewest = max(FEWEST_WITH_VALUE, _SMALLEST_SHARE * len(rows))
    random, best, best_rank = np.random.default_rng(subject.seed), None, (False, 0)
    for count in range(int(np.clip(len(rows) // _IMAGES_PER_CLUSTER, 2, most)), 1, -1):
        for centres in cluster_centres(points[rows], count, random):
            codes = vq(points[rows], centres)[0]
            sizes = np.bincount(codes, minlength=count)
            large = np.argsort(-sizes, kind="stable")[: (sizes >= fewest).sum()]
            middles = np.array([np.median(points[rows[codes == each]], axis=0) for each in large])
            if len(large) < 2 or not allowed(middles):
                continue
            varied = all(len(np.unique(groups[codes == each])) >= FEWEST_GROUPS for each in large)
            if (rank := (varied, int(sizes[large].sum()))) > best_rank:
                best, best_rank = (centres, large, middles), rank
        if best_rank == (True, len(rows)):
            break
    if best is None:
        raise NotMeasurableError(f"the images do not fall into two sets of {fewest:.0f} or more")
    centres, large, middles = best
    known, nearest = np.isfinite(points).all(axis=1), np.full(len(points), len(centres))
    nearest[known] = vq(points[known], centres)[0]
    by_size = np.argsort(-np.bincount(nearest[subject.deciding])[large], kind="stable")
    codes = np.full(len(centres) + 1, -1)
    codes[large[by_size]] = np.arange(len(large))
    return codes[nearest], middles[by_size]
