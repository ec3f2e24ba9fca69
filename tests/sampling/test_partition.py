from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.model_selection import GroupKFold

from boxsift.sampling.partition import partition


def rng(seed=0):
    return np.random.default_rng(seed)


def largest_gap(counts, part, ratios):
    held = np.array([counts[part == each].sum(axis=0) for each in range(len(ratios))])
    return np.abs(held / counts.sum(axis=0) / np.array(ratios)[:, None] - 1).max()


@given(
    st.lists(st.integers(1, 30), min_size=4, max_size=25),
    st.lists(st.floats(0.01, 1), min_size=1, max_size=4),
    st.integers(0, 4),
)
def test_groups_stay_whole_and_no_part_is_empty(sizes, ratios, columns):
    groups = rng().permutation(np.repeat(np.arange(len(sizes)) * 7, sizes))
    part = partition(rng().poisson(0.3, (len(groups), columns)), ratios, groups, rng())
    assert set(part) == set(range(len(ratios)))
    assert len(set(zip(groups, part, strict=True))) == len(sizes)


@pytest.mark.parametrize("ratios", [[0.2] * 5, [0.7, 0.2, 0.1]])
def test_every_column_is_spread_far_better_than_by_group_k_fold(ratios):
    groups = rng().integers(900, size=2000)
    rates = rng(1).gamma(0.5, 2, (900, 12)) * np.geomspace(8, 0.1, 12)
    counts = rng(2).poisson(rates[groups])
    plain = np.zeros(2000, int)
    for fold, (_, rows) in enumerate(GroupKFold(5).split(counts, groups=groups)):
        plain[rows] = fold
    part = partition(csr_array(counts), ratios, groups, rng())
    assert largest_gap(counts, part, ratios) < min(0.03, largest_gap(counts, plain, [0.2] * 5) / 5)
    assert np.bincount(part) / 2000 == pytest.approx(ratios, abs=0.002)


def test_a_few_groups_get_the_best_sizes_there_are():
    sizes = np.array([61, 47, 33, 29, 23, 17, 13, 8, 5])
    part = partition(np.zeros((sizes.sum(), 0)), [0.7, 0.3], np.repeat(np.arange(9), sizes), rng())
    best = min(abs(sizes @ each - 0.3 * sizes.sum()) for each in product((0, 1), repeat=9))
    assert abs(part.sum() - 0.3 * sizes.sum()) == pytest.approx(best)


def test_rare_classes_go_to_the_largest_part_first_and_then_to_each():
    counts = np.zeros((500, 2))
    counts[0, 0] = counts[1:6, 1] = 1
    for seed in range(5):
        part = partition(counts, [0.8, 0.2], np.arange(500), rng(seed))
        assert (part[0], part[1:6].sum()) == (0, 1)


def test_the_seed_decides():
    counts = rng().poisson(1, (300, 3))
    first, again, other = (partition(counts, [1, 1], np.arange(300), rng(s)) for s in (0, 0, 1))
    assert (first == again).all() and 0.3 < (first == other).mean() < 0.7


def test_more_parts_than_groups_are_refused():
    with pytest.raises(ValueError, match="a group"):
        partition(np.ones((4, 1)), [1, 1, 1], np.array([0, 0, 1, 1]), rng())
