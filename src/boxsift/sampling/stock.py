"""What a sampler may know about the images that it draws from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.coverage import Coverage
from boxsift.sampling.strata import powerset

_IMAGES_PER_STRATUM = 5  # on average, at the least


@dataclass(frozen=True, eq=False)
class Stock:
    """Arrays have an entry for every row, candidate or not."""

    codes: Sequence[NDArray[np.integer]]  # for each attribute, its values as numbers from 0
    boxes: NDArray[np.int64]
    coverage: Callable[[], Coverage]  # slow the first time: it trains probes

    @cached_property
    def strata(self) -> NDArray[np.int64]:
        """A number for each combination of values."""
        return powerset(self.codes, len(self.boxes) // _IMAGES_PER_STRATUM)[0]


def by_quota(
    order: NDArray[np.int64], strata: NDArray[np.int64], model: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The first rows of `order` in each stratum, as many as the rows `model` have there.

    What a stratum is short of is made up from the others.
    """
    quotas = np.bincount(strata[model], minlength=strata.max() + 1)
    order = order[np.argsort(strata[order], kind="stable")]
    stratum = strata[order]
    rank = np.arange(len(order)) - np.searchsorted(stratum, stratum)
    return order[np.argsort((rank + 0.5) / quotas[stratum].clip(0.1), kind="stable")[: len(model)]]
