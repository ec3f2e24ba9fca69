"""Frames that show no one view with the rest of their video, as when the camera drives on.

Likeness alone ties unrelated photos together. So it counts only where most of a dataset is known to
be video, and only to find a home for a few frames, never to join two videos.
"""

import numpy as np
from numpy.typing import NDArray

from boxsift.experiments.pictures import Pictures
from boxsift.experiments.places import Rows

VIDEO = 10  # pictures of one view
_ALIKE = 0.7  # nine in ten BDD100K frames have no picture of another ride that is this alike


def stray_pairs(scenes: Rows, is_stray: NDArray[np.bool_], pictures: Pictures) -> Rows:
    """Pairs of rows that tie the strays' scenes to the scenes that they look most like."""
    from scipy.cluster.hierarchy import DisjointSet

    index, scene = pictures.matcher.index, scenes[pictures.rows]
    pairs = index.pairs(np.flatnonzero(is_stray[pictures.rows]), np.arange(len(pictures)))
    likeness = index.likeness(pairs)
    pairs = pairs[np.argsort(-likeness, kind="stable")[: (likeness >= _ALIKE).sum()]]

    sets = DisjointSet(range(len(pictures)))
    for picture, first in enumerate(np.unique(scene, return_index=True)[1][scene].tolist()):
        sets.merge(picture, first)
    joined = []
    for pair in pairs.tolist():
        fewer, more = sorted(map(sets.subset_size, pair))
        if fewer < VIDEO and more > 1 and sets.merge(*pair):  # two lone pictures are no video
            joined.append(pair)
    return pictures.rows[np.array(joined, np.int64).reshape(-1, 2)]
