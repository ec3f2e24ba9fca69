import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from boxsift.analyses.sources.shares import proportion


def test_independent_objects_give_wilsons_interval():
    found = proportion((np.arange(2000) < 500)[None].astype(int), np.ones((1, 2000), int))
    expected = binomtest(500, 2000).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_the_interval_covers_the_truth_though_groups_differ():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        whole = np.tile(random.integers(5, 60, 15), (3, 1))
        found = proportion(random.binomial(whole, random.beta(1.5, 3.5, 15)), whole)
        covered.append(found.low <= 0.3 <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.99


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=9))
def test_an_interval_holds_its_share_and_is_never_a_point(groups):
    part, others = np.array(groups).T[:, None]
    found = proportion(part, part + others)
    if np.count_nonzero(part + others) < 2:
        assert found.low is None
    else:
        assert 0 <= found.low <= found.value <= found.high <= 1
        assert found.low < found.high
