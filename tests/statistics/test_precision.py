import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxsift.boxes import Detections, Truth
from boxsift.statistics.matching import HIT, MISS, NOT_COUNTED, match
from boxsift.statistics.precision import FIGURES, best_first, coco_figures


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
    def boxes(places):
        zeros = np.zeros(len(places), np.int32)
        return zeros, zeros, np.reshape(places, (-1, 1)) * 20.0 + [0, 0, 10, 10]

    # A crowd at -1 absorbs a detection, and nothing is at -2.
    places = np.arange(-1, true_boxes)
    truth = Truth(*boxes(places), ignore=places < 0, area=np.full(len(places), 100.0))
    unfound = iter(range(true_boxes))
    aims = [next(unfound) if each == HIT else -2 if each == MISS else -1 for each in outcomes]
    found = Detections(*boxes(aims), score=-np.arange(len(aims), dtype=float))
    [figures] = coco_figures(truth, found, match(truth, found), 1, [np.zeros(1, int)])
    assert figures[0, 0, FIGURES.index("ap50")] == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.sampled_from([-1, -0.0, 0, 0.25, 0.5, 7]), max_size=300))
def test_best_first_is_a_stable_sort(scores):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])
    assert best_first(np.array(scores, float)).tolist() == expected
