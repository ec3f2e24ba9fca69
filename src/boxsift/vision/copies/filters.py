"""Blurs and shrinks stacks of square grey pictures, as products of matrices."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Maps = NDArray[np.float32]


@cache
def pooling(before: int, after: int, spread: float) -> Maps:
    """A matrix that resizes an axis, with Gaussian weights `spread` new pixels wide."""
    apart = (np.arange(before) + 0.5) * after / before - (np.arange(after) + 0.5)[:, None]
    weights = np.exp(-0.5 * (apart / spread) ** 2) * (np.abs(apart) < 4 * spread)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def blur(pictures: NDArray, spread: float, side: int | None = None) -> Maps:
    matrix = pooling(pictures.shape[-1], side or pictures.shape[-1], spread)
    return matrix @ pictures.astype(np.float32, copy=False) @ matrix.T


def relief(pictures: NDArray, side: int, noise: float = 1.5) -> Maps:
    """Fine detail at even contrast, so that lamps count no more than kerbs.

    Detail fainter than `noise` grey levels fades to 0.
    """
    tones = blur(pictures, 0.6, side)
    detail = tones - blur(tones, 1.5)
    return detail / np.sqrt(blur(detail * detail, 2.0) + noise**2)
