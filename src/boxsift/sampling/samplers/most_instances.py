"""A2 of the domain thesis: A1's shares, filled with the images that have the most boxes."""

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.samplers import powerset
from boxsift.sampling.stock import Stock, by_quota

TITLE = "most instances (A2)"


def sample(
    stock: Stock, candidates: NDArray[np.int64], size: int, random: np.random.Generator
) -> NDArray[np.int64]:
    model = powerset.sample(stock, candidates, size, random)
    shuffled = random.permutation(candidates)
    fullest_first = shuffled[np.argsort(-stock.boxes[shuffled], kind="stable")]
    return by_quota(fullest_first, stock.strata, model)
