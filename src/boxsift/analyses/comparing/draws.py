"""Each sampler's training set in each fold."""

from collections.abc import Sequence

import numpy as np

from boxsift import storage
from boxsift.analyses.subsets.sides import Rows
from boxsift.sampling.folds import group_folds
from boxsift.sampling.samplers import sampler_named
from boxsift.sampling.stock import Stock


def draws(
    samplers: Sequence[str],
    stock: Stock,
    groups: Rows,
    pool: Rows,
    size: int,
    folds: int,
    seed: int,
) -> dict[str, list[Rows]]:
    """Each fold hides a part of the pool's groups, so that no sampler can repeat one lucky set.

    It hides no more than leaves `size` images. A sampler's sets do not depend on the others.
    """
    random, everything = np.random.default_rng([seed, 3]), np.ones(len(pool), bool)
    fold = group_folds(groups[pool], everything, stock.strata[pool], folds, random)
    offered = [
        np.setdiff1d(pool, random.permutation(pool[fold == number])[: len(pool) - size])
        for number in range(folds)
    ]
    return {
        name: [
            sampler_named(name).sample(stock, rows, size, _generator(seed, name, number))
            for number, rows in enumerate(offered)
        ]
        for name in samplers
    }


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(storage.digest(*parts), 16))
