"""Each source's share of the detections (Becker and others, §4), with an interval."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boxsift.analyses.sources.bench import Bench
from boxsift.analyses.sources.results import Estimate
from boxsift.boxes import Attributed, Truth
from boxsift.statistics.effects import LEVEL
from boxsift.statistics.matching import HIT, outcomes
from boxsift.statistics.precision import tally


def true_positives(truth: Truth, found: Attributed) -> Attributed:
    return found.take(outcomes(truth, found) == HIT)


def source_counts(bench: Bench, runs: Sequence[Attributed]) -> NDArray[np.int64]:
    """Runs x groups x sources. Each detection counts for the source with its highest score."""
    shape = int(bench.groups.max()) + 1, len(bench.names)
    return np.stack([tally(bench.groups[r.image], r.affinity.argmax(1), shape) for r in runs])


def shares(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    return counts.sum(axis=(0, 1)) / max(1, counts.sum())


def proportion(part: NDArray[np.integer], whole: NDArray[np.integer]) -> Estimate:
    """From counts by run and group, since objects of one scene or one training are alike.

    This is Wilson's interval, for as many independent objects as would vary as much (after Korn
    and Graubard).
    """
    from scipy.special import stdtrit

    total, groups = whole.sum(), np.count_nonzero(whole.sum(axis=0))
    share = float(part.sum() / max(1, total))
    if groups < 2:
        return Estimate(share, None, None)
    runs, residual = len(whole), (part - share * whole) / total
    variance = (residual.sum(axis=0) ** 2).sum() * groups / (groups - 1)
    variance += (residual.sum(axis=1) ** 2).sum() * runs / max(1, runs - 1)
    # Where every group agrees, the next might still differ.
    count = min(total / runs, share * (1 - share) / variance) if variance > 1e-20 else groups
    pull = stdtrit(groups - 1, (1 + LEVEL) / 2) ** 2 / count
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + np.array([-reach, reach])) / (1 + pull)).tolist()
    return Estimate(share, max(0.0, min(low, share)), min(1.0, max(high, share)))
