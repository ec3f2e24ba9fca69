"""Sets of things that pairs join."""

import numpy as np
from numpy.typing import NDArray


def components(count: int, *pairs: NDArray[np.integer]) -> NDArray[np.int64]:
    """A number for each of `count` things, from 0 in order of first appearance."""
    links = np.concatenate(pairs)
    if not len(links):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links), bool), links.T), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def pairs_of_equals(labels: NDArray) -> NDArray[np.int64]:
    """Each thing with the first that has its label, unless it is the first."""
    _, first, label = np.unique(labels, return_index=True, return_inverse=True)
    later = np.flatnonzero(first[label] != np.arange(len(label)))
    return np.c_[first[label[later]], later]


def members(labels: NDArray[np.integer]) -> list[NDArray[np.int64]]:
    """The things with each label from 0, in order."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
