"""A1 of the domain thesis: each combination of attribute values keeps its share."""

import numpy as np
from numpy.typing import NDArray

from boxsift.sampling.stock import Stock
from boxsift.sampling.strata import stratified_order

TITLE = "label powerset (A1)"


def sample(
    stock: Stock, candidates: NDArray[np.int64], size: int, random: np.random.Generator
) -> NDArray[np.int64]:
    return stratified_order(candidates, stock.strata, random)[:size]
