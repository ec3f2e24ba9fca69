"""Which images of one label look like those of another, from a score that tells the two apart."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating]

_TAILS = 30  # degrees of freedom: real scores stray further than a normal law allows
_WRONG_SHARE = (0.005, 0.1)  # the least and the most of a label that is taken to be wrong
_ROUNDS = 20


def separation(lower: Scores, higher: Scores) -> float:
    """The area under the ROC curve: the share of pairs that are in order. Ties count half."""
    ordered = np.sort(lower)
    below = np.searchsorted(ordered, higher, "left") + np.searchsorted(ordered, higher, "right")
    return float(below.mean() / (2 * len(lower)))


def chance_of_other(own: Scores, other: Scores) -> NDArray[np.float64]:
    """For each of `own`, the chance that it belongs among `other`, whose scores are higher.

    `own` is taken as a mixture of two Student laws, placed by medians so that wrong labels do not
    move them. The more the two overlap, the further out a score must lie to count.
    """
    from scipy.special import expit, logit

    centres = float(np.median(own)), float(np.median(other))
    if centres[1] <= centres[0]:
        return np.zeros(len(own))
    gap, between = centres[1] - centres[0], own.clip(*centres).astype(np.float64)
    spreads = np.maximum([_spread(own), _spread(-other)], gap / 50)
    evidence = _log_density(between, centres[1], spreads[1])
    evidence -= _log_density(between, centres[0], spreads[0])
    # Past the other's centre the tails would lower the evidence, so it goes on in a straight line.
    evidence += (own - centres[1]).clip(0) * gap / np.mean(spreads**2)
    share = _WRONG_SHARE[1]
    for _ in range(_ROUNDS):
        chance = expit(evidence + logit(share))
        share = np.clip(chance.mean(), *_WRONG_SHARE)
    return chance


def _spread(scores: Scores) -> float:
    """A standard deviation from the upper half alone, the side that faces the other label."""
    centre, upper = np.quantile(scores, [0.5, 0.8])
    return float(upper - centre) / 0.854  # the 80th percentile of the Student law


def _log_density(scores: Scores, centre: float, spread: float) -> NDArray[np.float64]:
    squares = ((scores - centre) / spread) ** 2
    return -(_TAILS + 1) / 2 * np.log1p(squares / _TAILS) - np.log(spread)
