import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from boxsift.sampling.coverage import Coverage
from boxsift.sampling.samplers import SAMPLERS, sampler_named
from boxsift.sampling.samplers.iterative import stratify
from boxsift.sampling.stock import Stock, by_quota


def stock(rows, seed=0):
    random = np.random.default_rng(seed)
    codes = [random.choice(3, rows, p=[0.7, 0.25, 0.05]), random.integers(4, size=rows)]
    boxes = random.poisson(3 + 5 * codes[0])
    supply, apart = csr_array(boxes[:, None].astype(float)), np.arange(rows)
    return Stock(codes, boxes, lambda: Coverage(supply, np.ones(1), apart // 3, apart // 2, apart))


def draw(name, stock, candidates, size, seed=0):
    return sampler_named(name).sample(stock, candidates, size, np.random.default_rng(seed))


@pytest.mark.parametrize("name", SAMPLERS)
@settings(max_examples=30)
@given(st.integers(1, 80), st.data())
def test_exactly_the_size_asked_for(name, rows, data):
    candidates = np.arange(0, 2 * rows, 2)
    size, seed = data.draw(st.integers(1, rows)), data.draw(st.integers(0, 99))
    drawn = draw(name, stock(2 * rows, seed), candidates, size, seed)
    assert len(set(drawn)) == len(drawn) == size
    assert set(drawn) <= set(candidates)
    assert np.array_equal(drawn, draw(name, stock(2 * rows, seed), candidates, size, seed))


@pytest.mark.parametrize("name", ["powerset", "most_instances", "iterative"])
def test_values_keep_their_shares(name):
    known = stock(4000)
    drawn = draw(name, known, np.arange(4000), 1000)
    for codes in known.codes:
        assert np.abs(np.bincount(codes[drawn]) - np.bincount(codes) / 4).max() <= 3


def test_most_instances_takes_the_fullest_of_each_stratum():
    known = stock(600)
    taken = np.isin(np.arange(600), draw("most_instances", known, np.arange(600), 200))
    for stratum in np.unique(known.strata):
        own = known.strata == stratum
        assert known.boxes[own & taken].min() >= known.boxes[own & ~taken].max()


def test_a_stratum_that_runs_short_is_made_up_from_the_others():
    strata = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    assert sorted(by_quota(np.arange(5), strata, np.array([0, 5, 6, 7]))) == [0, 1, 2, 4]


def test_iterative_stratification_spreads_rare_labels_over_many_parts():
    random = np.random.default_rng(0)
    labels = random.random((3000, 8)) < np.geomspace(0.004, 0.4, 8)
    part = stratify(labels, [1500, 900, 600], random)
    assert np.bincount(part).tolist() == [1500, 900, 600]
    for number, share in enumerate([0.5, 0.3, 0.2]):
        assert np.abs(labels[part == number].sum(axis=0) - share * labels.sum(axis=0)).max() <= 2
