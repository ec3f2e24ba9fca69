import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from boxsift.statistics.effects import ap_and_influence, holm, paired_effect


def weighted_ap(hits, unit, true_boxes, weights):
    w = weights[unit]
    precision = np.cumsum(w * hits) / np.cumsum(w)
    return sum(w[i] * precision[i:].max() for i in np.flatnonzero(hits)) / (weights @ true_boxes)


@given(st.integers(0, 999))
def test_influence_is_the_slope_of_weighted_ap(seed):
    random = np.random.default_rng(seed)
    hits, unit = random.random(40) < 0.4, random.integers(6, size=40)
    true_boxes = np.bincount(unit[hits], minlength=6) + random.integers(1, 3, 6)
    precision = (np.cumsum(hits) / np.arange(1, 41))[hits]
    peaks = [value for i, value in enumerate(precision) if 1 > value >= precision[i:].max()]
    assume(len(set(peaks)) == len(peaks))  # at a tie the curve has a corner, and no slope
    base = weighted_ap(hits, unit, true_boxes, np.ones(6))
    slopes = [(weighted_ap(hits, unit, true_boxes, 1 + 1e-7 * e) - base) / 1e-7 for e in np.eye(6)]
    ap, influence = ap_and_influence(hits, unit, true_boxes)
    assert ap == pytest.approx(base)
    assert influence == pytest.approx(slopes, abs=1e-6)


def test_ap_by_hand():
    hits = np.array([True, False, False, True, True])  # precisions 1, 2/4 and 3/5
    assert ap_and_influence(hits, np.zeros(5, int), np.array([4]))[0] == pytest.approx(2.2 / 4)
    assert ap_and_influence(hits[:0], np.zeros(0, int), np.array([4]))[0] == 0


def effect_of_mean(values, pair, group, shared=0):
    return paired_effect(
        values.mean(), 0, (values - values.mean()) / len(values), pair, group, 1e-9, shared
    )


def test_one_group_to_a_pair_is_the_t_test():
    values = np.random.default_rng(0).normal(0.01, 0.02, 10)
    found, wanted = (
        effect_of_mean(values, np.arange(10), np.arange(10)),
        stats.ttest_1samp(values, 0),
    )
    assert found.p == pytest.approx(wanted.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(wanted.confidence_interval()))


@pytest.mark.parametrize("of_pair, of_group", [(0, 0), (0.2, 0), (0, 1), (0.2, 1)])
def test_intervals_cover_whichever_noise_there_is(of_pair, of_group):
    random = np.random.default_rng(0)
    pair, group = np.repeat(np.arange(10), 120), np.tile(np.arange(120) // 2, 10)
    covered = 0
    for _ in range(400):
        noise = of_pair * random.normal(size=10)[pair] + of_group * random.normal(size=60)[group]
        found = effect_of_mean((noise + random.normal(size=1200)) / 100, pair, group)
        covered += found.low <= 0 <= found.high
    assert 0.92 <= covered / 400 <= 0.995


def test_intervals_cover_luck_that_all_pairs_share():
    random = np.random.default_rng(0)
    pair, group, covered = np.repeat(np.arange(10), 50), np.arange(500), {0: 0, 0.4: 0}
    for _ in range(300):
        luck = 0.4**0.5 * random.normal() + 0.6**0.5 * random.normal(size=10)
        values = (luck[pair] + random.normal(size=500)) / 100
        for shared in covered:
            found = effect_of_mean(values, pair, group, shared)
            covered[shared] += (found.low <= 0 <= found.high) / 300
    assert covered[0] < 0.7 and 0.92 <= covered[0.4] <= 0.98


def test_a_difference_of_less_than_a_box_is_never_significant():
    found = paired_effect(1, 0.9995, np.zeros(10), np.arange(10), np.arange(10), 0.001, 0)
    assert found.p > 0.5 and found.low < -0.001


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.9, 0.8]) == [1, 1]
    assert holm([]) == []
