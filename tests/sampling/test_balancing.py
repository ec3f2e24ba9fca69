import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boxsift.sampling.balancing import balance, deviations

NONE = np.array([], int)


def test_deviation_is_the_missing_share():
    assert deviations(np.array([100, 50, 0]), np.array([80, 60, 0])).tolist() == [0.2, -0.2, 0]


def test_swaps_an_empty_image_for_one_with_the_missing_class():
    counts = np.array([[5, 0], [5, 0], [9, 0], [5, 4]])
    chosen = balance(counts, np.array([10, 4]), np.array([0]), np.array([1]), np.array([2, 3]))
    assert chosen.tolist() == [3]


def test_a_set_within_ten_percent_is_left_as_drawn():
    counts = np.array([[91], [100]])
    assert balance(counts, np.array([100]), NONE, np.array([0]), np.array([1])).tolist() == [0]


def test_a_class_that_cannot_be_balanced_does_not_spoil_the_others():
    counts = np.random.default_rng(0).poisson([8, 2, 0.1], (2000, 3))
    wanted = np.array([1000, 150, 2000])
    chosen = balance(counts, wanted, NONE, np.arange(100), np.arange(100, 2000))
    gaps = deviations(wanted, counts[chosen].sum(axis=0))
    assert np.abs(gaps[:2]).max() <= 0.1
    assert gaps[2] > 0.5


@given(st.integers(0, 999), st.floats(0.7, 1.4))
def test_reaches_any_reachable_counts_with_distinct_images(seed, factor):
    counts = np.random.default_rng(seed).poisson([10, 3, 1, 0.5], (900, 4))
    wanted = counts[:200].sum(axis=0) * [1, factor, 1 / factor, factor]
    chosen = balance(counts, wanted, np.arange(100), np.arange(100, 200), np.arange(200, 900))
    assert len(set(chosen)) == 100 and chosen.min() >= 100
    assert np.abs(deviations(wanted, counts[np.r_[:100, chosen]].sum(axis=0))).max() <= 0.1
