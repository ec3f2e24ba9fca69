import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boxsift.sampling.strata import powerset, stratified_order


def test_each_combination_is_a_stratum():
    strata, used = powerset([np.array([0, 0, 1, 1, 0]), np.array([5, -1, 5, 5, 5])], most=10)
    assert used == [0, 1]
    assert strata.tolist() == [1, 0, 2, 2, 1]


def test_an_attribute_that_would_shatter_the_strata_is_left_out():
    rows = np.arange(60)
    strata, used = powerset([rows % 2, rows, rows % 3], most=12)
    assert used == [0, 2]
    assert len(set(strata)) == 6


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.integers(0, 99), st.data())
def test_every_beginning_is_in_proportion(sizes, seed, data):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    order = stratified_order(np.arange(len(strata)), strata, np.random.default_rng(seed))
    assert sorted(order) == list(range(len(strata)))
    count = data.draw(st.integers(0, len(strata)))
    drawn = np.bincount(strata[order[:count]], minlength=len(sizes))
    assert np.abs(drawn - count * np.array(sizes) / len(strata)).max() < len(sizes)


def test_images_of_tiny_strata_are_drawn_as_often_as_others():
    strata = np.r_[np.zeros(80, int), np.arange(1, 21)]
    orders = [
        stratified_order(np.arange(100), strata, np.random.default_rng(s)) for s in range(200)
    ]
    assert abs(np.mean([(order[:25] >= 80).sum() for order in orders]) - 5) < 0.5
