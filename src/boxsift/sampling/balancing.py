"""Swaps images until a set holds about as many boxes of each kind as another does.

These are Algorithms 1 and 2 of the domain thesis, with one change. The thesis swaps on its worst
class alone, which can undo another class for ever. Here a swap must bring all kinds, taken
together, closer, so the loop always ends.
"""

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 0.10
_AIM = 0.08  # a little inside, so that one stubborn kind does not drag the others just outside
_SHORTLISTS = (12, 96)  # how many images of each side are tried against each other


def deviations(wanted: NDArray[np.number], held: NDArray[np.number]) -> NDArray[np.float64]:
    """Algorithm 2: the share of each kind's boxes that is missing; negative if there are extra."""
    return (wanted - held) / np.maximum(wanted, 1)


def balance(
    counts: NDArray[np.number],
    wanted: NDArray[np.number],
    fixed: NDArray[np.int64],
    chosen: NDArray[np.int64],
    spare: NDArray[np.int64],
) -> NDArray[np.int64]:
    """`chosen`, after swaps with `spare` that bring `fixed` and `chosen` together near `wanted`.

    `counts` is images x kinds. Swapping stops once every kind is within `TOLERANCE`, which keeps
    the set close to its stratified draw, or when no swap helps.
    """
    chosen, spare = chosen.copy(), spare.copy()
    shares = counts / np.maximum(wanted, 1)
    missing = deviations(wanted, counts[fixed].sum(axis=0) + counts[chosen].sum(axis=0))
    while len(spare) and len(chosen) and np.abs(missing).max() > TOLERANCE:
        usefulness = shares @ (np.sign(missing) * (np.abs(missing) > _AIM))
        worst = np.argsort(usefulness[chosen], kind="stable")
        best = np.argsort(-usefulness[spare], kind="stable")
        for length in _SHORTLISTS:
            leaving, entering = worst[:length], best[:length]
            after = missing + shares[chosen[leaving], None] - shares[spare[entering]]
            excess = _excess(after)
            if excess.min() < _excess(missing) - 1e-9:
                break
        else:
            break
        out, into = np.unravel_index(excess.argmin(), excess.shape)
        chosen[leaving[out]], spare[entering[into]] = spare[entering[into]], chosen[leaving[out]]
        missing = after[out, into]
    return chosen


def _excess(missing: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.maximum(np.abs(missing) - _AIM, 0).sum(axis=-1)
