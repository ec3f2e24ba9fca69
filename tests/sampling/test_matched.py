import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxsift.sampling.matched import matched_samples
from boxsift.statistics.hotelling import hotelling


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 15), st.integers(0, 2)), max_size=60),
    st.integers(1, 20),
)
def test_sides_are_equal_in_each_stratum_and_repeat_no_group(images, most):
    has_value, groups, strata = np.array(images, int).reshape(-1, 3).T
    has_value = has_value.astype(bool)
    sample = matched_samples(
        np.arange(len(images)), has_value, groups, strata, most, np.random.default_rng(0)
    )
    own, others = (sample.rows[has_value[sample.rows] == side] for side in (True, False))
    assert len(set(groups[own])) == len(set(groups[others])) == sample.size <= most
    assert sorted(strata[own]) == sorted(strata[others])
    for block in set(sample.blocks):
        rows = sample.rows[sample.blocks == block]
        assert len(set(strata[rows])) == 1
        assert len(set(groups[rows])) == len(rows) or len(rows) == 2


def test_nothing_is_wasted():
    has_value, rows = np.arange(100) < 30, np.arange(100)
    assert (
        matched_samples(rows, has_value, rows, rows % 2, 500, np.random.default_rng(0)).size == 30
    )


@pytest.mark.parametrize("dealt_by", ["group", "image"])
def test_placebos_are_flagged_at_the_nominal_rate_though_frames_are_alike(dealt_by):
    random = np.random.default_rng(0)
    sizes = random.geometric(0.15, 60)
    groups = np.repeat(np.arange(60), sizes)
    # Long rides look different from short ones, too.
    looks = random.normal(np.log(sizes)[:, None] * 2, 1, (60, 3))
    points, p = random.normal(looks[groups], 0.1), []
    for _ in range(400):
        has_value = random.random(60)[groups] if dealt_by == "group" else random.random(len(groups))
        has_value = has_value < 0.25
        sample = matched_samples(np.arange(len(groups)), has_value, groups, 0 * groups, 99, random)
        p.append(
            hotelling(points[sample.rows], has_value[sample.rows], sample.blocks, 59, random).p
        )
    assert 0.02 <= np.mean(np.array(p) <= 0.05) <= 0.08
