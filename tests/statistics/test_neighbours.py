import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from boxsift.statistics.components import components, members, pairs_of_equals
from boxsift.statistics.nearest import nearest
from boxsift.statistics.neighbours import close_pairs


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@settings(max_examples=25)
@given(st.integers(2, 700), st.sampled_from([2, 7, 64]), st.floats(-1, 0.99), st.floats(0, 3))
def test_pairs_are_those_of_brute_force(count, length, threshold, offset):
    vectors = np.random.default_rng(count).normal(offset, 1, (count, length))
    true = np.zeros((count, count)) - 2
    true[np.triu_indices(count, 1)] = 1 - pdist(vectors, "cosine")
    pairs, cosines = close_pairs(vectors, threshold)
    assert len(np.unique(pairs[:, 0] * count + pairs[:, 1])) == len(pairs)
    assert np.allclose(cosines, true[*pairs.T], atol=1e-5) and (cosines > threshold - 1e-5).all()
    assert len(pairs) >= 0.999 * (true > threshold + 1e-5).sum()


@pytest.mark.parametrize("threshold", [0.8, 0.98])
def test_pairs_right_at_the_threshold_are_found(threshold):
    random, cosine = np.random.default_rng(0), threshold + 1e-4
    first, aside = unit(random.normal(1, 1, (4000, 128))), random.normal(size=(4000, 128))
    aside = unit(aside - first * (aside * first).sum(1, keepdims=True))
    second = cosine * first + np.sqrt(1 - cosine**2) * aside
    pairs, _ = close_pairs(np.r_[first, second], threshold)
    assert (np.diff(pairs) == 4000).sum() >= 3996


def test_many_equal_vectors():
    vectors = np.random.default_rng(0).normal(size=(2000, 32))
    vectors[500:1700] = vectors[500]
    assert len(close_pairs(vectors, 1.0)[0]) == 1200 * 1199 // 2
    few = close_pairs(vectors, 0.99, most=3)[0]
    assert len(few) <= 3 * 1200 and len(set(components(2000, few)[500:1700])) == 1


def test_vectors_without_a_direction_have_no_neighbours():
    vectors = np.array([[0, 0], [0, 0], [np.nan, 1], [1, 1], [2, 2]])
    assert close_pairs(vectors, 0.5)[0].tolist() == [[3, 4]]
    assert len(close_pairs(vectors[:0], 0.5)[0]) == len(close_pairs(vectors, 1.1)[0]) == 0


def test_the_nearest_of_a_few_are_exact():
    vectors = unit(np.random.default_rng(0).normal(size=(300, 16)))
    rows, _ = nearest(vectors[:50], vectors[50:], 3)
    assert (rows == np.argsort(-vectors[:50] @ vectors[50:].T)[:, :3]).all()
    assert nearest(vectors[:1], vectors[:1], 2)[0].tolist() == [[0, -1]]


def test_close_neighbours_are_found_among_many():
    random = np.random.default_rng(0)
    base = unit(random.normal(size=(20_000, 32)))
    rows, _ = nearest(unit(base[:1000] + random.normal(0, 0.07, (1000, 32))), base, 1)
    assert (rows[:, 0] == np.arange(1000)).mean() > 0.98


def test_components():
    labels = components(6, np.array([[4, 1]]), pairs_of_equals(np.array(list("abcadb"))))
    assert [rows.tolist() for rows in members(labels)] == [[0, 3], [1, 4, 5], [2]]
