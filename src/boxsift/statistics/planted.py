"""Learns from planted faults how likely each suspect is to be a real one.

Suspects are rows of evidence, and nobody has judged them. Where a planted fault is r times as
likely to give some evidence as an untouched thing is, and a share p of all things have a real
fault, a suspect with that evidence is real with the chance p r.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

USUAL_RATE = 0.01  # the share of all things that have a fault, before anything is known
_RATE_CAPS = (0.02, 0.5)
_STIFFNESS = 0.1  # how strongly the weights are drawn to their starting values
_CLEAREST_SHARE, _FEWEST_CLEAREST = 0.1, 30  # of the planted faults; they give the rate
_HALF_LEARNED = 20  # examples of each side, at which the fit and the start count equally
_PLAIN = 0.9  # a chance, by the starting weights
_MOST_STEPS = 40


class Sample(NamedTuple):
    evidence: NDArray[np.floating]  # the rows that arose
    share: float  # from this share of all things; above 1 if each was used several times


def fault_chances(
    evidence: NDArray[np.floating], planted: Sample, untouched: Sample, start: NDArray[np.float64]
) -> NDArray[np.float64]:
    """`start` has the weights that give the log of r where there is nothing to learn from."""
    if not len(planted.evidence) or not len(untouched.evidence):
        return _chance(evidence @ start, USUAL_RATE)
    weights = _fit(planted, untouched, start)
    rate = _rate(planted, untouched, weights, start)
    # With few suspects that resemble faults, the fit learns those very suspects to be innocent.
    rivals = (untouched.evidence @ weights >= np.quantile(planted.evidence @ weights, 0.05)).sum()
    examples = min(rivals, len(planted.evidence) / max(1, planted.share))
    learned = examples / (examples + _HALF_LEARNED)
    weights = start + learned * (weights - start)
    return _chance(evidence @ weights, USUAL_RATE * (rate / USUAL_RATE) ** learned)


def _chance(log_ratio: NDArray[np.floating], rate: float) -> NDArray[np.float64]:
    """p r, bent to stay under 1 and keep its order."""
    product = rate * np.exp(log_ratio.clip(max=30))
    return product / np.hypot(1, product)


def _rate(planted: Sample, untouched: Sample, weights: Any, start: Any) -> float:
    """The most that p can be: the suspects that look like the clearest planted faults are real.

    That would make faults of a poor witness's best guesses, so it counts only as far as `start`
    believes them too.
    """
    repeats = max(1, planted.share)
    scores = np.sort(planted.evidence @ weights)
    count = int(min(len(scores), max(_FEWEST_CLEAREST * repeats, _CLEAREST_SHARE * len(scores))))
    alike = untouched.evidence[untouched.evidence @ weights >= scores[-count]]
    found = (len(alike) / untouched.share + 10 * USUAL_RATE) / (count / planted.share + 10)
    belief = _chance(alike @ start, USUAL_RATE).sum() / max(1, len(alike))
    # Real faults of one sort may all lie outside the clearest, and yet be plain to `start`.
    plain = _chance(untouched.evidence @ start, USUAL_RATE)
    least = (plain > _PLAIN).sum() / untouched.share / (len(scores) / planted.share + 10)
    return float(max(min(least, _RATE_CAPS[1]), min(found, np.interp(belief, (0, 1), _RATE_CAPS))))


def _fit(planted: Sample, untouched: Sample, start: NDArray[np.float64]) -> NDArray[np.float64]:
    """Logistic regression that shrinks towards `start`, which scikit-learn's cannot."""
    from scipy.optimize import minimize
    from scipy.special import expit

    evidence = np.concatenate([planted.evidence, untouched.evidence]).astype(np.float64)
    is_planted = np.arange(len(evidence)) < len(planted.evidence)
    counts = np.where(is_planted, 1 / max(1, planted.share), 1)  # a thing counts once at most
    offset = np.log(min(1, planted.share) / untouched.share)

    def loss(weights: Any) -> tuple[float, Any]:
        logits, away = evidence @ weights + offset, weights - start
        total = counts @ (np.logaddexp(0, logits) - is_planted * logits)
        slope = (counts * (expit(logits) - is_planted)) @ evidence
        return total + _STIFFNESS * away @ away / 2, slope + _STIFFNESS * away

    def curvature(weights: Any) -> Any:
        chance = expit(evidence @ weights + offset)
        spread = counts * chance * (1 - chance)
        return (evidence.T * spread) @ evidence + _STIFFNESS * np.eye(len(weights))

    options = {"maxiter": _MOST_STEPS, "gtol": 0.01, "initial_trust_radius": 4.0}
    return minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options=options).x
