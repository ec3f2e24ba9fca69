"""The baseline: a simple random sample."""

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.stock import Stock

TITLE = "random"


def sample(
    stock: Stock, candidates: NDArray[np.int64], size: int, random: np.random.Generator
) -> NDArray[np.int64]:
    return random.permutation(candidates)[:size]
