"""The nearest few of many unit vectors, at a cost for each query that barely grows with them."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
_CELL, _PROBES = 256, 12  # vectors in a cell, on average, and cells that a query looks in
_MOST_CELLS = 4096
_BLOCK = 512


def nearest(queries: Vectors, base: Vectors, count: int) -> tuple[NDArray[np.int32], Vectors]:
    """For each query, the rows of `base` with the largest products, best first, and the products.

    Beyond 6,000 vectors `base` is cut into cells by k-means, and a query looks only in the nearest
    cells: a close neighbour is nearly always found, and a distant one often not. Row -1 is none.
    """
    if len(base) <= 2 * _CELL * _PROBES:
        return _among_all(queries, base, count)
    centres = _centres(base, min(len(base) // _CELL, _MOST_CELLS))
    members = _by_cell(_among_all(base, centres, 1)[0], len(centres))
    visitors = _by_cell(_among_all(queries, centres, _PROBES)[0], len(centres))
    rows, products = _nothing_yet(len(queries), count)
    for inside, asking in zip(members, visitors, strict=True):
        _search(queries, asking, base[inside], inside, rows, products)
    return rows, products


def _among_all(queries: Vectors, base: Vectors, count: int) -> tuple[NDArray[np.int32], Vectors]:
    rows, products = _nothing_yet(len(queries), count)
    _search(queries, np.arange(len(queries)), base, np.arange(len(base)), rows, products)
    return rows, products


def _nothing_yet(queries: int, count: int) -> tuple[NDArray[np.int32], Vectors]:
    return np.full((queries, count), -1, np.int32), np.full((queries, count), -9, np.float32)


def _centres(base: Vectors, cells: int) -> Vectors:
    sample = base[np.random.default_rng(0).permutation(len(base))[: 48 * cells]]
    centres = sample[:cells].copy()
    for _ in range(4):
        np.add.at(centres, _among_all(sample, centres, 1)[0][:, 0], sample)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    return centres


def _by_cell(cells_of_rows: NDArray[np.int32], cells: int) -> list[NDArray[np.int64]]:
    flat = cells_of_rows.ravel().astype(np.int16)  # which NumPy sorts by radix
    rows = np.argsort(flat, kind="stable") // cells_of_rows.shape[1]
    return np.split(rows, np.bincount(flat, minlength=cells).cumsum()[:-1])


def _search(
    queries: Vectors, asking: NDArray, base: Vectors, names: NDArray, rows: NDArray, best: Vectors
) -> None:
    for start in range(0, len(asking), _BLOCK):
        block = asking[start : start + _BLOCK]
        _keep_best(queries[block] @ base.T, block, names, rows, best)


@njit(cache=True, nogil=True)
def _keep_best(
    products: NDArray, asking: NDArray, names: NDArray, rows: NDArray, best: NDArray
) -> None:
    last = rows.shape[1] - 1
    for line in range(len(asking)):
        query, found = asking[line], products[line]
        least, better = best[query, last], 0
        for column in range(len(found)):  # a count runs on whole registers, and is mostly 0
            better += found[column] > least
        for column in range(len(found) if better else 0):
            if found[column] > least:
                place = last
                while place and best[query, place - 1] < found[column]:
                    best[query, place] = best[query, place - 1]
                    rows[query, place] = rows[query, place - 1]
                    place -= 1
                best[query, place], rows[query, place] = found[column], names[column]
                least = best[query, last]
