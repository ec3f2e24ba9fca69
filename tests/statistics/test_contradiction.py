import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from boxsift.statistics.contradiction import chance_of_other, separation

scores = st.lists(st.integers(-5, 5), min_size=1, max_size=20).map(np.array)


@given(scores, scores)
def test_separation_is_the_area_under_the_roc_curve(lower, higher):
    expected = roc_auc_score([0] * len(lower) + [1] * len(higher), [*lower, *higher])
    assert separation(lower, higher) == pytest.approx(expected)


@given(scores, scores)
def test_chances_are_chances(own, other):
    chance = chance_of_other(own, other)
    assert ((chance >= 0) & (chance <= 1)).all()


def test_strays_are_found_however_far_they_lie():
    random = np.random.default_rng(0)
    own = np.append(random.normal(0, 1, 1000), [7, 8, 9, 1000])
    chance = chance_of_other(own, random.normal(8, 1, 50))
    assert np.flatnonzero(chance > 0.5).tolist() == [1000, 1001, 1002, 1003]
