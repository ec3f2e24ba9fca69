"""Whether anything moved between two pictures of one view: a copy, or another frame."""

import numpy as np
from numpy.typing import NDArray

from boxsift.vision.copies.aligning import laid_over
from boxsift.vision.copies.filters import Maps, blur
from boxsift.vision.copies.poses import Poses

_NOISE = 4.0  # grey levels that compression may change anywhere
_EDGE_NOISE = 0.5  # of the contrast nearby, that resampling may change
_NEARLY_WHITE = 215  # above this, brightening has clipped some colour


def change(first: NDArray[np.uint8], second: NDArray[np.uint8], pose: Poses) -> float:
    """The largest local difference, in units of what resaving a picture may cause.

    Exposure, contrast and sharpness are fitted, and do not count.
    """
    seen, shared = laid_over(second[None].astype(np.float32), pose[None], len(first) / 16)
    inside = shared[0] > 0
    if inside.mean() < 0.1:
        return np.inf
    tones = blur(np.stack([first, seen[0]]), 1.0)
    details = tones - blur(tones, 2.0)
    contrast = np.sqrt(blur(details**2, 2.0).min(0))
    glare = 0.4 * (tones.max(0) - _NEARLY_WHITE).clip(0)
    weight = inside / (_NOISE + _EDGE_NOISE * contrast + glare)

    def unexplained(target: Maps, tone: Maps, detail: Maps) -> float:
        level = tone / 128 - 1
        terms = np.stack([np.ones_like(level), level, level**2, level**2 * level, detail / 16])
        some = np.flatnonzero(inside)[::7]
        sample = terms.reshape(len(terms), -1)[:, some].astype(np.float64)
        ridge = 1e-6 * np.eye(len(terms))
        fit = np.linalg.solve(sample @ sample.T + ridge, sample @ target.ravel()[some])
        rest = (target - np.tensordot(fit.astype(np.float32), terms, 1)) * inside
        return float(np.abs((rest - blur(rest, 4.0)) * weight).max())

    # What one picture has lost cannot be restored, but the other can lose it too.
    return min(unexplained(tones[1 - each], tones[each], details[each]) for each in (0, 1))
