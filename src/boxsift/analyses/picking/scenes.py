"""Which images look alike: as kinds of scene, and as copies."""

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.subsets.scoring import first_of
from boxsift.analyses.subsets.sides import Rows
from boxsift.experiments.album import Album
from boxsift.statistics.grouping import cluster_centres, principal_axes
from boxsift.vision.copies.links import COPY_CORRELATION, SAME_VIEW

_KINDS = (8, 24)  # two ways to cut, so that no one boundary matters much
_IMAGES_PER_KIND, _MOST_FITTED, _AXES = 10, 3000, 32
_LONGEST_RUN = 16  # of near copies; a still camera's frames would otherwise all be one picture


def scene_kinds(album: Album, vectors: NDArray[np.float32], pool: Rows, seed: int) -> list[Rows]:
    """Each image's coarse and fine cluster of embeddings. Only the pool shapes the clusters."""
    from scipy.cluster.vq import vq

    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    fitted, random = first_of(album, pool, _MOST_FITTED), np.random.default_rng(seed)
    points = vectors @ principal_axes(vectors[fitted], _AXES)[0].astype(np.float32)
    kinds = []
    for most in _KINDS:
        count = min(most, len(fitted) // _IMAGES_PER_KIND)
        found = cluster_centres(points[fitted], count, random) if count > 1 and points.size else []
        kinds.append(vq(points, found[0])[0] if found else np.zeros(len(album)))
    return [codes.astype(np.int64) for codes in kinds]


def picture_numbers(album: Album) -> Rows:
    """Equal for identical files, and for near copies, such as a picture and a smaller one of it."""
    from scipy.cluster.hierarchy import DisjointSet

    links = album.pictures.links
    links = links.take((links.view >= SAME_VIEW) & (links.correlation >= COPY_CORRELATION))
    pairs = links.pairs[np.argsort(-links.correlation, kind="stable")]
    sets, numbers = DisjointSet(np.unique(pairs).tolist()), np.arange(len(album.pictures))
    for one, other in pairs.tolist():
        if sets.subset_size(one) + sets.subset_size(other) <= _LONGEST_RUN:
            sets.merge(one, other)
    numbers[list(sets)] = [sets[each] for each in sets]
    return numbers[album.pictures.of_row]
