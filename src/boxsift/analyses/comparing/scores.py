"""The thesis's way of scoring samplers: five validation sets, and a rank-sum test over folds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.comparing.results import METRICS, Score
from boxsift.analyses.subsets.sides import Rows
from boxsift.boxes import Detections, Truth
from boxsift.sampling.samplers import iterative, powerset
from boxsift.sampling.stock import Stock, by_quota
from boxsift.statistics.matching import THRESHOLDS, match
from boxsift.statistics.precision import FIGURES, coco_figures

_BY_SIZE = [FIGURES.index(name) for name in ("ap", "ap_small", "ap_medium", "ap_large")]


def validation_sets(
    stock: Stock, pool: Rows, validation: Rows, random: np.random.Generator
) -> dict[str, Rows]:
    """All of `validation`, and four halves of it, under the names of `VALIDATION_SETS`."""
    half, shuffled = (len(validation) + 1) // 2, random.permutation(validation)
    like_train = np.resize(powerset.sample(stock, pool, len(pool), random), half)
    return {
        "complete": validation,
        "random": random.permutation(validation)[:half],
        "powerset": powerset.sample(stock, validation, half, random),
        "powerset_as_train": by_quota(shuffled, stock.strata, like_train),
        "iterative": iterative.sample(stock, validation, half, random),
    }


def figures(
    truth: Truth, found: Detections, classes: Sequence[int], members: Sequence[NDArray[np.bool_]]
) -> NDArray[np.float64]:
    """Sets x `METRICS`, by COCO's rules. `members` mark each set's images. NaN without boxes."""
    truth, found = (each.take(np.isin(each.label, classes)) for each in (truth, found))  # type: ignore[assignment]
    groupings, parts = [each.astype(np.int64) for each in members], []
    # With 0.5 in place of all ten thresholds, COCO's AP by size is AP50 by size.
    for thresholds in ([0.5] * len(THRESHOLDS), THRESHOLDS):
        matches = match(truth, found, thresholds, most=len(found))
        scored = coco_figures(truth, found, matches, max(classes) + 1, groupings)
        by_class = np.ma.masked_invalid([each[1][list(classes)][:, _BY_SIZE] for each in scored])
        parts.append(by_class.mean(axis=1).filled(np.nan))
    return np.hstack(parts)


def scores(
    sets: Sequence[str], own: NDArray[np.float64], baseline: NDArray[np.float64] | None
) -> dict[str, dict[str, Score]]:
    """From two arrays of folds x sets x `METRICS`. A size without boxes is left out."""
    from scipy.stats import ranksums

    def score(at: tuple[slice, int, int]) -> Score:
        median = float(np.median(own[at]))
        if baseline is None:
            return Score(median, None, None, own[at].tolist())
        gap, test = median - float(np.median(baseline[at])), ranksums(own[at], baseline[at])
        return Score(median, gap, float(test.pvalue), own[at].tolist())

    return {
        name: {
            metric: score((slice(None), row, column))
            for column, metric in enumerate(METRICS)
            if np.isfinite(own[:, row, column]).all()
        }
        for row, name in enumerate(sets)
    }
