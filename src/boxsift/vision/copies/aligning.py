"""Lays one square map on another: a search for the shift, then Lucas-Kanade for the affine pose."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift.vision.copies.filters import Maps
from boxsift.vision.copies.poses import Poses

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_SETTLED = 0.03  # pixels; a smaller step ends the refinement


def aligned(first: Maps, second: Maps, poses: Poses, *, steps: int, reach: int = 0) -> Poses:
    """Better poses for each pair of maps. Shifts of up to `reach` pixels are tried first."""
    poses = poses.copy()
    _align(first, second, poses, steps, reach)
    return poses


def laid_over(second: Maps, poses: Poses, margin: float) -> tuple[Maps, Maps]:
    """The second maps in the frame of the first, and 1 where both are `margin` pixels inside."""
    seen, shared = np.empty_like(second), np.empty_like(second)
    _lay_all(second, poses, float(margin), seen, shared)
    return seen, shared


@_compiled
def lay(picture: NDArray, pose: NDArray, margin: float, seen: NDArray, shared: NDArray) -> None:
    """`laid_over` for one picture, into `seen` and `shared`."""
    side = len(picture)
    middle, last = (side - 1) / 2, side - 1.001
    for y in range(side):
        u0 = pose[0, 1] * (y - middle) + pose[0, 2] * side / 2 + (1 - pose[0, 0]) * middle
        v0 = pose[1, 1] * (y - middle) + pose[1, 2] * side / 2 + (1 - pose[1, 0]) * middle
        for x in range(side):
            u, v = u0 + pose[0, 0] * x, v0 + pose[1, 0] * x
            inside = min(min(u, v), min(x, y)) >= margin
            shared[y, x] = inside and max(max(u, v), max(x, y)) <= side - 1 - margin
            u, v = min(max(u, 0.0), last), min(max(v, 0.0), last)
            i, j = np.uint32(v), np.uint32(u)
            upper = picture[i, j] + (u - j) * (picture[i, j + 1] - picture[i, j])
            lower = picture[i + 1, j] + (u - j) * (picture[i + 1, j + 1] - picture[i + 1, j])
            seen[y, x] = upper + (v - i) * (lower - upper)


@_compiled
def _lay_all(maps: NDArray, poses: NDArray, margin: float, seen: NDArray, shared: NDArray) -> None:
    for pair in range(len(maps)):
        lay(maps[pair], poses[pair], margin, seen[pair], shared[pair])


@_compiled
def _align(first: NDArray, second: NDArray, poses: NDArray, steps: int, reach: int) -> None:
    side = first.shape[1]
    seen, shared = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    terms, system = np.zeros((7, side * side), np.float32), np.empty((6, 7))
    for pair in range(len(first)):
        target, pose = first[pair], poses[pair]
        if reach:
            lay(second[pair], pose, 0.0, seen, shared)
            _shift(target, seen, shared, pose, reach)
        for _ in range(steps):
            lay(second[pair], pose, side**2 / 1200 + 0.4, seen, shared)  # rims mislead
            _linearise(target, seen, shared, terms)
            if _step(terms, system, pose, side) < _SETTLED:
                break


@_compiled
def _shift(target: NDArray, seen: NDArray, shared: NDArray, pose: NDArray, reach: int) -> None:
    side, best, best_x, best_y = len(target), np.float32(0), 0, 0
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            total = np.float32(0)
            for y in range(max(0, -dy), min(side, side - dy)):
                for x in range(max(0, -dx), min(side, side - dx)):
                    at = np.uint32(y + dy), np.uint32(x + dx)
                    total += target[np.uint32(y), np.uint32(x)] * seen[at] * shared[at]
            if total > best:
                best, best_x, best_y = total, dx, dy
    for axis in range(2):
        pose[axis, 2] += (pose[axis, 0] * best_x + pose[axis, 1] * best_y) * 2 / side


@_compiled
def _linearise(target: NDArray, seen: NDArray, shared: NDArray, terms: NDArray) -> None:
    """How each pixel changes with each of the pose's six numbers, and last how far off it is."""
    side = len(target)
    for y in range(1, side - 1):
        v = np.float32((2 * y + 1) / side - 1)
        for x in range(1, side - 1):
            u, at = np.float32((2 * x + 1) / side - 1), y * side + x
            # The mean slope of both maps converges in fewer steps than that of either.
            weight = shared[y, x] * np.float32(0.25)
            dx = weight * (seen[y, x + 1] - seen[y, x - 1] + target[y, x + 1] - target[y, x - 1])
            dy = weight * (seen[y + 1, x] - seen[y - 1, x] + target[y + 1, x] - target[y - 1, x])
            terms[0, at], terms[1, at], terms[2, at] = dx * u, dx * v, dx
            terms[3, at], terms[4, at], terms[5, at] = dy * u, dy * v, dy
            terms[6, at] = target[y, x] - seen[y, x]


@_compiled
def _step(terms: NDArray, system: NDArray, pose: NDArray, side: int) -> float:
    """Solves the least squares, moves the pose, and returns about how many pixels it moved."""
    for i in range(6):
        for j in range(i, 7):
            total = np.float32(0)
            for at in range(terms.shape[1]):
                total += terms[i, at] * terms[j, at]
            system[i, j] = total
            if j < 6:
                system[j, i] = total
        system[i, i] += 0.1  # a flat picture stays where it is
    for i in range(6):
        for other in range(6):
            factor = system[other, i] / system[i, i] if other != i else 0.0
            for j in range(7):
                system[other, j] -= factor * system[i, j]
    moved = 0.0
    for i in range(6):
        system[i, 6] /= system[i, i]
        moved = max(moved, abs(system[i, 6]))
    for axis in range(2):
        along_x, along_y = pose[axis, 0], pose[axis, 1]
        for j in range(3):
            pose[axis, j] += (along_x * system[j, 6] + along_y * system[3 + j, 6]) * 2 / side
    return moved
