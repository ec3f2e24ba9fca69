import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from boxsift.sampling.coverage import Coverage


def coverage(supply, demand=None, **ties):
    supply = np.array(supply, float)
    apart = dict.fromkeys(["groups", "files", "pictures"], np.arange(len(supply)))
    demand = np.ones(supply.shape[1]) if demand is None else np.array(demand, float)
    return Coverage(csr_array(supply), demand, **apart | {k: np.array(v) for k, v in ties.items()})


def test_a_first_bus_is_worth_more_than_further_cars():
    # log 10 first; then log 2 for the bus, against log 1.8 for eight more cars.
    assert coverage([[8, 0], [9, 0], [0, 1]]).choose(np.arange(3), 3).tolist() == [1, 2, 0]


def test_what_is_owned_counts_as_taken():
    found = coverage([[8, 0], [9, 0], [0, 1]]).choose(np.array([0, 2]), 1, owned=np.array([1]))
    assert found.tolist() == [2]


def test_another_group_is_preferred():
    found = coverage([[5], [4], [3]], groups=[0, 0, 1]).choose(np.arange(3), 2)
    assert found.tolist() == [0, 2]


def test_copies_come_last_and_identical_files_after_those():
    ties = {"files": [0, 0, 1, 2], "pictures": [0, 0, 0, 1]}
    assert coverage([[9], [9], [8], [0]], **ties).choose(np.arange(4), 4).tolist() == [0, 3, 2, 1]


@given(st.integers(0, 999), st.integers(1, 60))
def test_it_agrees_with_plain_greedy_choice_under_costs(seed, budget):
    random = np.random.default_rng(seed)
    supply = random.random((15, 6)) * (random.random((15, 6)) < 0.5) + 1e-3 * random.random((15, 6))
    demand, costs = random.random(6), random.integers(0, 8, 15)
    expected, left = [], budget
    while fitting := [r for r in range(15) if 0 < costs[r] <= left and r not in expected]:
        held = 1 + supply[expected].sum(axis=0)
        best = max(fitting, key=lambda r: demand @ np.log((held + supply[r]) / held) / costs[r])
        expected.append(best)
        left -= costs[best]
    assert coverage(supply, demand).choose(np.arange(15), budget, costs).tolist() == expected
