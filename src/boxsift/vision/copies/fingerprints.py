"""A short vector for a thumbnail that changes little when the picture is shifted or recompressed.

It holds the directions of edges in a coarse grid. Mirroring or turning a picture only reorders it.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.vision.copies.aligning import lay
from boxsift.vision.copies.filters import blur, pooling
from boxsift.vision.copies.poses import WINDOWS, window_poses

GRID, DIRECTIONS = 5, 8
LENGTH = GRID * GRID * DIRECTIONS
_SIDE = 32


def fingerprints(
    thumbnails: NDArray[np.uint8], aspects: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Pictures x windows x `LENGTH`. The first window is the whole picture."""
    count = len(thumbnails)
    # Tones are taken as ratios, so that exposure does not count and a night's lamps do not rule.
    tones = np.log(np.arange(256, dtype=np.float32) + 16)[thumbnails]
    edges = np.zeros((count, len(WINDOWS), DIRECTIONS, _SIDE, _SIDE), np.float32)
    _edges(blur(tones, 0.55, _SIDE), window_poses(aspects), edges)
    # Cells keep away from the rim, which is what crops lose and rotations fill in.
    rim = np.sin(np.pi * (np.arange(_SIDE, dtype=np.float32) + 0.5) / _SIDE)
    cells = pooling(_SIDE, GRID, 0.45) * np.minimum(1, 2 * rim) ** 2
    pooled = np.sqrt(edges.reshape(-1, _SIDE**2) @ np.kron(cells, cells).T)
    pooled = pooled.reshape(count, len(WINDOWS), LENGTH)
    return pooled / (np.linalg.norm(pooled, axis=-1, keepdims=True) + 1e-6)


def turn_orders() -> NDArray[np.int64]:
    """For each of `TURNS`, the order that makes a fingerprint that of `picture(turn @ point)`."""
    orders = []
    for turn in range(8):
        order = np.arange(LENGTH).reshape(DIRECTIONS, GRID, GRID)
        direction = np.arange(DIRECTIONS)
        if turn & 1:
            order = order[DIRECTIONS // 2 - direction, :, ::-1]
        if turn & 2:
            order = order[-direction, ::-1]
        if turn & 4:
            order = order[DIRECTIONS // 4 - direction].swapaxes(1, 2)
        orders.append(order.ravel())
    return np.array(orders)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _edges(tones: NDArray, poses: NDArray, edges: NDArray) -> None:
    side = tones.shape[1]
    seen, shared = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    for row in range(len(tones)):
        for window in range(poses.shape[1]):
            lay(tones[row], poses[row, window], 0.0, seen, shared)
            out = edges[row, window]
            for y in range(1, side - 1):
                for x in range(1, side - 1):
                    dx, dy = seen[y, x + 1] - seen[y, x - 1], seen[y + 1, x] - seen[y - 1, x]
                    # An edge is shared between the nearest axis and the nearest diagonal.
                    large, little = max(abs(dx), abs(dy)), min(abs(dx), abs(dy))
                    weight = 1 / (large + 0.08)
                    axis = (0 if dx > 0 else 4) if abs(dx) > abs(dy) else (2 if dy > 0 else 6)
                    diagonal = (1 if dx > 0 else 3) if dy > 0 else (7 if dx > 0 else 5)
                    out[axis, y, x] = weight * (large - little)
                    out[diagonal, y, x] = weight * little * 1.414
