import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from boxsift.statistics.grouping import cluster_centres, natural_cuts, principal_axes


def test_principal_axes_are_scikit_learns():
    vectors = np.random.default_rng(0).normal(5, np.arange(1, 9), (200, 8))
    axes, shares = principal_axes(vectors, 3)
    theirs = PCA(3).fit(vectors)
    assert shares == pytest.approx(theirs.explained_variance_ratio_)
    assert pytest.approx(theirs.components_) == axes.T
    assert principal_axes(np.full((9, 4), 0.1), 3)[0].shape == (4, 0)


def test_cuts_fall_in_the_gaps():
    values = np.repeat([1.0, 2, 10, 11, 30], [30, 30, 15, 15, 40])
    assert natural_cuts(values, 3, 20) == [10, 30]
    assert natural_cuts(values, 3, 56) == [10]
    assert natural_cuts(np.ones(100), 3, 10) == []


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.integers(1, 12))
def test_no_part_is_too_small(values, fewest):
    if cuts := natural_cuts(np.array(values, float), 3, fewest):
        assert np.bincount(np.searchsorted(cuts, values, side="right")).min() >= fewest


def test_the_tightest_clusters_come_first():
    random = np.random.default_rng(0)
    points = random.normal(np.repeat([0, 10, 30], 50), 0.5)[:, None]
    assert sorted(cluster_centres(points, 3, random)[0].ravel()) == pytest.approx(
        [0, 10, 30], abs=1
    )
    assert cluster_centres(np.ones((20, 2)), 2, random) == []
