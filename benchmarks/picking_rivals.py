"""The pickers that `pick` was chosen over. Each gives rows of a seed's pool within a budget."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from boxsift.analyses.comparing.domains import domain_columns, merged
from boxsift.analyses.picking import picker as picker_module
from boxsift.analyses.picking.clarity import clarity
from boxsift.analyses.subsets.scoring import difference, trial
from boxsift.experiments.objects import describer
from boxsift.sampling.coverage import Coverage

CSOD_BALANCE, MIXES = 0.04375, 24


def objects_of(bench, seed):
    truth = bench.lab.truth
    return truth.take(~truth.ignore & np.isin(truth.image, bench.pools[seed]))


def within(order, costs, budget):
    return order[np.cumsum(costs[order]) <= budget]


def class_balance(bench, seed, costs, budget):
    """The greatest sum over classes of the logarithm of their boxes."""
    objects, apart = objects_of(bench, seed), np.arange(len(costs))
    shape = len(costs), objects.label.max() + 1
    supply = csr_array((np.full(len(objects), 0.1), (objects.image, objects.label)), shape)
    order = np.random.default_rng(seed).permutation(bench.pools[seed])
    return Coverage(supply, np.ones(shape[1]), apart, apart, apart).choose(order, budget, costs)


def scenes_alone(bench, seed, costs, budget):
    """`pick` with every box counted alike."""
    picker_module.clarity = lambda lab, objects, *_: np.ones(len(objects))
    try:
        return bench.pickers[seed].labelled(budget, costs)
    finally:
        picker_module.clarity = clarity


def probe_loss(bench, seed, costs, budget):
    """The images with the most that a held-out probe misses, for their cost."""
    objects, pool = objects_of(bench, seed), bench.pools[seed]
    missed = 1 - clarity(bench.lab, objects, pool, seed) / 3
    loss = np.bincount(objects.image, missed, len(costs)) / costs.clip(1)
    return within(pool[np.argsort(-loss[pool], kind="stable")], costs, budget)


def csod(bench, seed, costs, budget):
    """Classes take turns at the image whose mean object is like the rest, and unlike the taken."""
    objects, means = objects_of(bench, seed), []
    with describer(bench.lab, bench.pools[seed]) as describe:
        vectors = describe(objects)
    for label in np.unique(objects.label):
        images, place = np.unique(objects.image[objects.label == label], return_inverse=True)
        sums = np.zeros((len(images), vectors.shape[1]), np.float32)
        np.add.at(sums, place, vectors[objects.label == label])
        means.append((images, sums / np.linalg.norm(sums, axis=1, keepdims=True)))
    order = []
    while costs[order].sum() < budget:
        for images, units in means:
            if not (taken := np.isin(images, order)).all():
                scores = units @ (CSOD_BALANCE * units[~taken].sum(0) - units[taken].sum(0))
                order.append(images[np.where(taken, -np.inf, scores).argmax()])
    return within(np.array(order), costs, budget)


def regression(bench, seed, costs, budget):
    """Of 2,000 random mixes of conditions, the best by a ridge regression over 24 trials."""
    mix, model = _fitted(bench)
    random = np.random.default_rng(seed)
    orders = [mix(bench.pools[seed], random) for _ in range(2000)]
    sets = [within(order, costs, budget) for order in orders]
    return max(sets, key=model)


@cache
def _fitted(bench):
    """The trials are scored on a part of the pool, never on the images that judge the result."""
    from sklearn.linear_model import RidgeCV

    pool, random = bench.pools[0], np.random.default_rng(0)
    codes = merged(domain_columns(bench.album.dataset), {})[0]
    has = np.hstack([each[:, None] == np.unique(each) for each in codes]).astype(float)
    has = has[:, has[pool].mean(axis=0) > 0.04]

    def mix(rows, random):
        keys = has[rows] @ random.normal(size=has.shape[1]) + random.gumbel(size=len(rows))
        return rows[np.argsort(-keys)]

    def shares(rows):
        return np.log(has[rows].mean(axis=0) + 0.05)

    is_held, size = bench.folds(pool, 6) == 0, bench.budgets[0].among(len(pool), "image")
    sets, held = [mix(pool[~is_held], random)[:size] for _ in range(MIXES)], pool[is_held]
    trials = [replace(trial(bench.lab, rows, held, 0, 0), effort=2.0) for rows in sets]
    scores = [
        difference(bench.lab, bench.classes, [held] * 2, [found] * 2, [found] * 2).ap50_with
        for found in bench.lab.run(trials)
    ]
    model = RidgeCV(np.logspace(-2, 2, 9)).fit([shares(rows) for rows in sets], scores)
    return mix, lambda rows: shares(rows) @ model.coef_


RIVALS = {
    each.__name__: each for each in (scenes_alone, class_balance, probe_loss, csod, regression)
}
