"""The ways in which one picture may lie on another.

Coordinates run from -1 to 1 across a picture, whatever its shape. A *pose* is a 2 x 3 matrix that
takes a point of the first picture to the same point of the second.
"""

import numpy as np
from numpy.typing import NDArray

Poses = NDArray[np.float64]

# Turn number t swaps the axes if t & 4, then mirrors x if t & 1, and y if t & 2.
TURNS = np.array(
    [
        np.diag([-1 if turn & 1 else 1, -1 if turn & 2 else 1, 1])
        @ np.eye(3)[[1, 0, 2] if turn & 4 else [0, 1, 2]]
        for turn in range(8)
    ]
)
# Parts of a picture that a copy may show: size, centre x, centre y, and degrees of rotation.
WINDOWS = np.array(
    [
        (1, 0, 0, 0),
        (0.82, 0, 0, 0),
        *((0.84, x, y, 0) for x in (-0.13, 0.13) for y in (-0.13, 0.13)),
        *((0.97, 0, 0, degrees) for degrees in (-8, 8)),
    ]
)


def window_poses(aspects: NDArray[np.floating]) -> Poses:
    """Pictures x windows x 3 x 3, from each window to its picture. An aspect is width / height."""
    size, x, y, degrees = WINDOWS.T
    cosine, sine = size * np.cos(np.radians(degrees)), size * np.sin(np.radians(degrees))
    poses = np.zeros((len(aspects), len(WINDOWS), 3, 3))
    poses[..., 0, 0] = poses[..., 1, 1] = cosine
    poses[..., 0, 1], poses[..., 1, 0] = -sine / aspects[:, None], sine * aspects[:, None]
    poses[..., 0, 2], poses[..., 1, 2], poses[..., 2, 2] = x, y, 1
    return poses


def displacement(poses: Poses, among: Poses = TURNS) -> NDArray[np.float64]:
    """How far, at most, each pose puts a corner from where the nearest of `among` puts it."""
    return np.abs(poses[..., None, :2, :] - among[:, :2]).sum(-1).max(-1).min(-1)
