"""A difference in AP50 between two ways of training, with an interval.

Two things make it uncertain: which images were scored, and what each training happened to draw and
learn. Both are estimated from each scored image's influence on the difference, clustered both by
group and by pair of trainings (the two-way clustering of Cameron, Gelbach and Miller).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.95


@dataclass(frozen=True)
class Effect:
    """In AP50 from 0 to 1. The interval and `p` are not corrected for other tests."""

    effect: float
    low: float
    high: float
    p: float
    ap50_with: float
    ap50_without: float


def ap_and_influence(
    hits: NDArray[np.bool_], unit: NDArray[np.integer], true_boxes: NDArray[np.integer]
) -> tuple[float, NDArray[np.float64]]:
    """One class's AP, and how fast it changes with the weight of each unit, such as an image.

    `hits` and `unit` describe the detections, best first; `true_boxes` is each unit's count. This
    is the whole area under the interpolated curve, as in Pascal VOC. COCO's 101 samples of that
    curve jump by a point when one box tips the last of them, which would pass for an effect.
    """
    ranks = np.flatnonzero(hits) + 1
    precision = np.arange(1, len(ranks) + 1) / ranks
    best_ahead = np.maximum.accumulate(precision[::-1])[::-1]
    # Each hit is credited with the precision at the next peak, so only peaks pass on a change.
    peaks = np.flatnonzero(precision == best_ahead)
    pull = np.zeros((2, len(hits)))
    pull[:, ranks[peaks] - 1] = np.diff(peaks, prepend=-1) / ranks[peaks]
    pull[1, ranks[peaks] - 1] *= precision[peaks]
    as_hit, as_detection = np.cumsum(pull[:, ::-1], axis=1)[:, ::-1]
    slopes = hits * as_hit - as_detection
    slopes[hits] += best_ahead
    total = true_boxes.sum()
    ap = float(best_ahead.sum() / total)
    return ap, (np.bincount(unit, slopes, len(true_boxes)) - ap * true_boxes) / total


def paired_effect(
    ap50_with: float, ap50_without: float, influences: NDArray[np.float64],
    pair: NDArray[np.integer], group: NDArray[np.integer], grain: float, shared: float,
) -> Effect:  # fmt: skip
    """From each unit's influence on the difference. Needs two pairs and two groups at least.

    `grain` is what one box more or less in each class would do to AP. The error is never taken to
    be below that, however alike the arms happen to be. `shared` is the share of a pair's training
    variance that all pairs have in common, which their spread cannot show.
    """
    from scipy.special import stdtr, stdtrit

    pair, group = (np.unique(codes, return_inverse=True)[1] for codes in (pair, group))
    cell = np.unique(pair * (group.max() + 1) + group, return_inverse=True)[1]
    by_pair, by_group, by_cell = (
        _clustered_variance(influences, codes) for codes in (pair, group, cell)
    )
    # As in Nadeau and Bengio's corrected t-test, on the part that comes from training.
    by_pair += max(0, by_pair - by_cell) * (pair.max() + 1) * shared / (1 - shared)
    # Noise that belongs to one group under one pair is in both sums, and must count only once.
    variance = max(by_pair + by_group - by_cell, by_pair, by_group, grain**2)
    # Satterthwaite's degrees of freedom. Unequal groups count for fewer (Kish's formula).
    sizes = np.bincount(group)
    groups = max(2, sizes.sum() ** 2 / (sizes**2).sum())
    effect = ap50_with - ap50_without
    freedom = variance**2 / (by_pair**2 / pair.max() + (variance - by_pair) ** 2 / (groups - 1))
    freedom, error = min(freedom, groups - 1), np.sqrt(variance)
    reach = float(stdtrit(freedom, (1 + LEVEL) / 2) * error)
    p = float(2 * stdtr(freedom, -abs(effect) / error))
    return Effect(
        effect, max(-1.0, effect - reach), min(1.0, effect + reach), p, ap50_with, ap50_without
    )


def _clustered_variance(influences: NDArray[np.float64], cluster: NDArray[np.integer]) -> float:
    totals = np.bincount(cluster, influences)
    return float(len(totals) * totals.var(ddof=1))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected so that the chance of any false claim among them stays at the level."""
    p = np.asarray(p_values, float)
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected.tolist()
