from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from boxsift.statistics.hotelling import hotelling, knee, large_sample


def run(first, second, blocks=None, permutations=999):
    is_first = np.arange(len(first) + len(second)) < len(first)
    blocks = np.zeros(len(is_first), int) if blocks is None else blocks
    points, random = np.concatenate([first, second]), np.random.default_rng(0)
    return hotelling(points, is_first, blocks, permutations, random)


def by_the_book(first, second):
    n1, n2 = len(first), len(second)
    pooled = ((n1 - 1) * np.cov(first.T) + (n2 - 1) * np.cov(second.T)) / (n1 + n2 - 2)
    gap = first.mean(axis=0) - second.mean(axis=0)
    return gap @ np.linalg.solve((1 / n1 + 1 / n2) * pooled, gap)


def test_t2_is_that_of_the_definition_and_p_that_of_the_f_distribution():
    random = np.random.default_rng(1)
    mixing = random.normal(size=(4, 4))
    first, second = random.normal(0.15, 1, (70, 4)) @ mixing, random.normal(size=(90, 4)) @ mixing
    found = run(first, second, permutations=4999)
    assert found.t2 == pytest.approx(by_the_book(first, second), rel=1e-10)
    assert found.p == pytest.approx(stats.f.sf(found.t2 * 155 / (4 * 158), 4, 155), abs=0.02)
    assert run(first[:, :1], second[:, :1]).t2 == pytest.approx(
        stats.ttest_ind(first[:, 0], second[:, 0]).statistic ** 2
    )


def test_p_is_that_of_trying_every_permutation():
    points = np.random.default_rng(2).normal(size=(10, 2)) + np.repeat([[1], [0]], 5, axis=0)
    sides = (np.isin(range(10), rows) for rows in combinations(range(10), 5))
    null = np.array([by_the_book(points[side], points[~side]) for side in sides])
    exact = (null >= null[0] - 1e-9).mean()
    assert run(points[:5], points[5:], permutations=9999).p == pytest.approx(exact, abs=0.015)


def test_pairs_are_only_swapped():
    random = np.random.default_rng(3)
    scenes = random.normal(0, 10, (12, 2))
    first, second = scenes + random.normal(1, 0.1, (12, 2)), scenes
    assert run(first, second).p > 0.5
    assert run(first, second, np.tile(np.arange(12), 2)).p < 0.01


@pytest.mark.parametrize("true", [0, 0.5, 3])
def test_the_interval_covers_the_true_distance(true):
    random = np.random.default_rng(4)
    found = [
        run(random.normal(true / 2, 1, (90, 4)), random.normal(size=(90, 4)), permutations=19)
        for _ in range(200)
    ]
    assert 0.92 <= np.mean([each.low <= true <= each.high for each in found]) < 1
    assert np.mean([each.distance**2 for each in found]) == pytest.approx(true**2, 0.05, 0.04)


def test_points_that_do_not_vary_or_do_not_overlap_give_numbers():
    assert run(np.full((6, 3), 0.1), np.full((6, 3), 0.1)).p == 1
    apart = run(np.zeros((20, 3)), np.ones((20, 3)))
    assert apart.p == 0.001 and np.isfinite(list(vars(apart).values())).all()


def test_sample_sizes_fall_between_the_rows_of_the_table_that_the_thesis_reads():
    assert large_sample(1) == 30
    assert 80 < large_sample(4) <= 90 and 150 < large_sample(10) <= 200


def test_the_knee_is_where_the_curve_flattens():
    assert knee(np.array([0.4, 0.25, 0.12, 0.02, *np.linspace(0.019, 0.01, 26)])) == 4
