"""boxsift's picker: clear examples of every class in every kind of scene."""

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.stock import Stock

TITLE = "boxsift pick"


def sample(
    stock: Stock, candidates: NDArray[np.int64], size: int, random: np.random.Generator
) -> NDArray[np.int64]:
    return stock.coverage().choose(random.permutation(candidates), size)
