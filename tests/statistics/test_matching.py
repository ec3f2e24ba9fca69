import numpy as np
import pytest

from boxsift.boxes import Detections, Truth
from boxsift.statistics import matching
from boxsift.statistics.matching import HIT, MISS, NOT_COUNTED, match, outcomes


def truth(*rows):
    """Rows of image, label, x1, y1, x2, y2, crowd."""
    table = np.array(rows, float).reshape(-1, 7)
    image, label = table[:, :2].astype(np.int32).T
    area = (table[:, 4] - table[:, 2]) * (table[:, 5] - table[:, 3])
    return Truth(image, label, table[:, 2:6], table[:, 6] == 1, area)


def found(*rows):
    """Rows of image, label, x1, y1, x2, y2, score."""
    table = np.array(rows, float).reshape(-1, 7)
    return Detections(*table[:, :2].astype(np.int32).T, table[:, 2:6], table[:, 6])


def test_the_higher_score_takes_the_box_and_outcomes_keep_their_order():
    detections = found((0, 0, 0, 0, 10, 10, 0.5), (0, 0, 0, 0, 10, 6, 0.9))
    boxes = truth((0, 0, 0, 0, 10, 10, 0))
    assert outcomes(boxes, detections).tolist() == [MISS, HIT]
    assert outcomes(boxes, detections, iou=0.75).tolist() == [HIT, MISS]


def test_another_class_or_image_does_not_match():
    detections = found(*[(i, c, 0, 0, 10, 10, 1) for i, c in [(0, 0), (1, 1), (1, 0), (2, 0)]])
    assert outcomes(truth((1, 0, 0, 0, 10, 10, 0)), detections).tolist() == [MISS, MISS, HIT, MISS]


def test_a_crowd_absorbs_any_number_but_a_real_box_comes_first():
    boxes = truth((0, 0, 0, 0, 100, 100, 1), (0, 0, 0, 0, 10, 15, 0))
    detections = found(*[(0, 0, 0, 0, 10, 10, 0.5)] * 3)
    assert outcomes(boxes, detections).tolist() == [HIT, NOT_COUNTED, NOT_COUNTED]


def test_coco_counts_the_best_hundred_of_an_image_and_class_and_trials_count_all():
    rows = [(0, 0, 0, 0, 10, 10, 0.1), *[(0, 0, 50, 50, 60, 60, 0.5)] * 100, (0, 1, 0, 0, 9, 9, 0)]
    boxes, detections = truth((0, 0, 0, 0, 10, 10, 0)), found(*rows)
    as_coco = match(boxes, detections)
    assert ((as_coco.hit | as_coco.miss) > 0).tolist() == [False] + [True] * 101
    assert outcomes(boxes, detections).tolist() == [HIT] + [MISS] * 101


def test_nothing_to_match():
    assert outcomes(truth(), found((0, 0, 0, 0, 1, 1, 1))).tolist() == [MISS]
    assert outcomes(truth((0, 0, 0, 0, 1, 1, 0)), found()).tolist() == []


def test_threads_never_share_an_image(monkeypatch):
    monkeypatch.setattr(matching, "PART_DETECTIONS", 2)
    boxes = truth(*[(image, 0, 0, 0, 10, 10, 0) for image in range(4)])
    detections = found(*[(image, 0, 0, 0, 10, 10, 1) for image in range(4) for _ in range(5)])
    assert outcomes(boxes, detections).tolist() == ([HIT] + [MISS] * 4) * 4


def test_arrays_that_the_kernel_cannot_trust_are_refused():
    with pytest.raises(ValueError, match="sorted by image"):
        found((1, 0, 0, 0, 1, 1, 1), (0, 0, 0, 0, 1, 1, 1))
    with pytest.raises(ValueError, match="one entry per box"):
        Detections(np.zeros(2, np.int32), np.zeros(1, np.int32), np.zeros((2, 4)), np.zeros(2))
    with pytest.raises(ValueError, match="negative"):
        match(truth(), found((0, -1, 0, 0, 1, 1, 1)))
    with pytest.raises(ValueError, match="NaN"):
        match(truth(), found((0, 0, 0, 0, 1, 1, np.nan)))
    with pytest.raises(ValueError, match="63"):
        match(truth(), found(), thresholds=np.linspace(0.1, 0.9, 16))
