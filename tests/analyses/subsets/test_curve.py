import json
from dataclasses import replace

import polars as pl
import pytest

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses import curve as module
from boxsift.analyses.curve import Point
from boxsift.experiments.lab import Lab
from boxsift.statistics.effects import Effect


def watched(dataset, **options):
    trials, run = [], Lab.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lab, "run", lambda lab, some: trials.extend(some) or run(lab, some))
        return boxsift.curve(dataset, **options), trials


@pytest.fixture(scope="module")
def measured(whole):
    return watched(whole, most=32)


def test_folds_score_every_clip_on_detectors_that_never_saw_it(measured, whole):
    result, trials = measured
    groups = whole.group_codes()
    assert not any(set(groups[each.train]) & set(groups[each.validation]) for each in trials)
    assert (result.scored_on, result.scored_images, result.is_capped) == ("folds", 40, True)
    assert 30 <= result.points[-1].images <= 32
    printed = json.loads(json.dumps(result.to_dict()))
    assert printed["gain"] == pytest.approx(result.points[-1].ap50 - result.points[-2].ap50)
    assert result.points[-1].ap50 > result.points[0].ap50


def test_val_is_scored_and_test_is_left_alone(with_splits, monkeypatch):
    monkeypatch.setattr(module, "_FEWEST_TO_SCORE", 20)
    result, trials = watched(with_splits(20, 30, 250))
    assert [point.images for point in result.points] == [10, 20]
    assert {row for each in trials for row in each.train} == set(range(20))
    assert {row for each in trials for row in each.validation} == set(range(20, 50))


@pytest.mark.parametrize(
    ("low", "high", "ap50", "is_capped", "verdict"),
    [
        (0.01, 0.03, 0.3, False, "more data helps"),
        (0.01, 0.03, 0.3, True, "inconclusive"),
        (-0.004, 0.008, 0.3, True, "levelled off"),
        (-0.004, 0.02, 0.3, False, "inconclusive"),
        (-0.001, 0.001, 0.01, False, "inconclusive"),
    ],
)
def test_verdicts(measured, low, high, ap50, is_capped, verdict):
    gain = Effect((low + high) / 2, low, high, 0.5, ap50, ap50)
    points = [Point(50, ap50, None), Point(100, ap50, gain)]
    result = replace(measured[0], points=points, is_capped=is_capped)
    assert (result.verdict, len(result.advice())) == (verdict, verdict != "inconclusive")


@pytest.mark.parametrize("images", [1, 6, 17])
def test_too_little(whole, images):
    with pytest.raises(BoxsiftError, match="too little for a curve"):
        boxsift.curve(whole.filter(pl.col("image_id") < images))
