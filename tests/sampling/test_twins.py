import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from boxsift.sampling.folds import group_folds
from boxsift.sampling.twins import Population


def population(has_value, groups=None, seed=0):
    groups = np.arange(len(has_value)) if groups is None else groups
    strata = has_value * 2 + np.arange(len(has_value)) % 2
    fold = group_folds(groups, has_value, strata, 10, np.random.default_rng(seed))
    return Population(has_value, groups, strata, fold)


def test_folds_share_out_the_value_and_the_rest_evenly():
    found = population(np.arange(1000) < 100)
    assert np.bincount(found.fold[:100]).tolist() == [10] * 10
    assert np.bincount(found.fold).tolist() == [100] * 10


def test_the_sample_is_nine_tenths_of_what_was_asked():
    assert population(np.arange(4000) < 1500).training_size(1000, 0.29) == 900


def test_the_sample_shrinks_to_the_images_with_the_value():
    # Holding out a fold leaves 90 of the 100, which are 29% of 310.
    assert population(np.arange(4000) < 100).training_size(1000, 0.29) == 310


def test_the_sample_shrinks_to_what_the_twin_can_replace():
    # 360 others are left: 300 for the twin, and half as many as it replaces to spare.
    assert population(np.arange(4000) >= 400).training_size(1000, 0.4) == 300


def test_shortfall_counts_what_the_smallest_sample_lacks():
    assert population(np.arange(500) < 18).shortfall(0.29) == (0, 0)
    assert population(np.arange(500) < 10).shortfall(0.29) == (7, 0)
    assert population(np.arange(500) >= 50).shortfall(0.29) == (0, 9)


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(0.1, 0.8), st.integers(15, 900), st.booleans())
def test_twins_differ_only_in_the_value_and_never_leak(seed, commonness, group_count, by_group):
    random = np.random.default_rng(seed)
    groups = random.integers(group_count, size=900)
    has_value = (random.random(900) < commonness)[groups if by_group else slice(None)]
    assume(len(set(groups[has_value])) >= 10)
    found = population(has_value, groups, seed)
    assume(found.shortfall(0.29) == (0, 0))
    size, counts = found.training_size(225, 0.29), random.poisson(3, (900, 2))
    counts[has_value, 1] += 2
    for fold in range(10):
        twins = found.twins(fold, size, 0.29, counts, random)
        first, second = twins.with_value, twins.without_value
        assert len(set(first)) == len(set(second)) == size
        assert has_value[first].sum() == round(0.29 * size)
        assert not has_value[second].any()
        assert set(first[~has_value[first]]) <= set(second)
        assert has_value[twins.validation].any()
        assert not set(groups[twins.validation]) & set(groups[np.r_[first, second]])


def planned(group_size):
    groups = np.arange(1200) // group_size
    found, random = population(groups % 2 == 0, groups), np.random.default_rng(0)
    return found, [found.twins(fold, 200, 0.29, np.ones((1200, 1)), random) for fold in range(10)]


def test_with_large_groups_both_arms_see_equally_many():
    found, pairs = planned(group_size=50)
    for twins in pairs:
        first, second = set(found.groups[twins.with_value]), set(found.groups[twins.without_value])
        assert len(first - second) == len(second - first) == 3


def test_pairs_share_luck_only_where_groups_are_large():
    alone, together = (found.shared_luck(pairs) for found, pairs in map(planned, (1, 50)))
    assert alone == 0
    assert together == pytest.approx(3 / 12, abs=0.08)  # each pair trades 3 of 12 groups a side
