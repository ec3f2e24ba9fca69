import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxsift.statistics.matching import HIT, MISS, NOT_COUNTED
from boxsift.statistics.precision import average_precision, best_first


@pytest.mark.parametrize(
    ("outcomes", "true_boxes", "expected"),
    [
        ([HIT, HIT, MISS], 2, 1),
        ([MISS, HIT], 1, 1 / 2),
        ([NOT_COUNTED, HIT], 1, 1),
        ([HIT], 2, 51 / 101),
        ([HIT, MISS, HIT], 2, (51 + 50 * 2 / 3) / 101),
        ([MISS, HIT, HIT], 2, 2 / 3),  # a later, better precision lifts the earlier levels
        ([MISS], 1, 0),
        ([], 3, 0),
        ([MISS], 0, np.nan),
    ],
)
def test_average_precision(outcomes, true_boxes, expected):
    result = average_precision(np.array(outcomes, np.int8), true_boxes)
    assert result == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.sampled_from([-1, -0.0, 0, 0.25, 0.5, 7]), max_size=300))
def test_best_first_is_a_stable_sort(scores):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])
    assert best_first(np.array(scores, float)).tolist() == expected
