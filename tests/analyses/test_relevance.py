import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import wilcoxon

import boxsift
from boxsift.analyses.domains.questions import Question
from boxsift.analyses.domains.results import Measurement
from boxsift.analyses.domains.verdicts import judge
from boxsift.errors import BoxsiftError
from boxsift.experiments.lab import Lab
from boxsift.statistics.effects import Effect
from boxsift.wording import interval

NIGHT = {"by": "condition=night", "pairs": 5}
ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def dataset(shapes):
    return boxsift.load(shapes)


@pytest.fixture(scope="module")
def night(dataset):
    return boxsift.relevance(dataset, **NIGHT)


def changed(dataset, **columns):
    return replace(dataset, images=dataset.images.with_columns(**columns))


class PlannedError(Exception):
    pass


@pytest.fixture
def plan(monkeypatch):
    """The lab and the trials that `relevance` would run."""

    def stop(lab, trials):
        raise PlannedError(lab, trials)

    def planned(dataset, **options):
        with pytest.raises(PlannedError) as caught:
            boxsift.relevance(dataset, **options)
        return caught.value.args

    monkeypatch.setattr(Lab, "run", stop)
    monkeypatch.setattr("boxsift.analyses.relevance.recall", lambda *_: None)
    return planned


def test_a_condition_that_changes_the_objects_helps(night):
    (found,) = night.results
    measured = found.measurement
    assert (found.verdict, measured.pairs, measured.training_images) == ("helps", 5, 96)
    assert 0.05 < found.own.low < found.own.effect < found.own.high
    assert abs(measured.rest.effect) < 0.05
    assert measured.on_values == {"day": measured.rest, "night": found.own}
    assert np.mean([e.effect for e in measured.classes.values()]) == pytest.approx(found.own.effect)
    assert measured.thesis.p == wilcoxon(measured.thesis.differences).pvalue
    assert measured.thesis.median == pytest.approx(found.own.effect, abs=0.1)


def test_asking_again_trains_nothing_and_saves_the_same(dataset, night, tmp_path):
    again = boxsift.relevance(dataset, by=[" Condition = NIGHT "], pairs=5, out=tmp_path)
    assert (again.trials_run, again.trials_reused) == (0, 10)
    assert again.results == night.results
    saved = json.loads((tmp_path / "results.json").read_text())
    assert saved["format_version"] == 1
    keys = {"attribute", "value", "effect", "low", "high", "p", "verdict", "pairs"}
    assert saved["results"][0].keys() >= keys


def test_the_same_seed_gives_the_same_answer_from_an_empty_cache(dataset, night, empty_cache):
    again = boxsift.relevance(dataset, **NIGHT)
    assert (again.trials_run, again.results) == (10, night.results)


def test_labels_that_fit_nothing_are_inconclusive(dataset):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, [[180], [116]], (2, dataset.boxes.height))
    boxes = dataset.boxes.with_columns(x1=x, y1=y, x2=x + 12, y2=y + 12)
    (found,) = boxsift.relevance(replace(dataset, boxes=boxes), **NIGHT).results
    assert found.verdict == "inconclusive"
    assert "learned next to nothing" in found.note and "--size" in found.note


def test_one_class_is_enough_and_one_that_cannot_be_balanced_is_set_apart(dataset):
    nights = dataset.images.filter(condition="night")["image_id"].implode()
    is_bat = pl.col("image_id").is_in(nights) & (pl.col("class") == "disc")
    names = pl.when(is_bat).then(pl.lit("bat")).otherwise(pl.lit("shape"))
    boxes = dataset.boxes.with_columns(names.alias("class"))
    renamed = replace(dataset, boxes=boxes, classes=("shape", "bat"), class_ids=(1, 2))
    (found,) = boxsift.relevance(renamed, share=0.4, **NIGHT).results
    assert found.measurement.unbalanced == {"bat": 1}
    assert found.measurement.balanced_only == found.measurement.classes["shape"]
    assert "could not be given equally many boxes (bat" in found.note


def test_trials_keep_groups_apart_and_boxes_balanced(dataset, plan):
    lab, trials = plan(dataset, by="condition=night")
    assert len(trials) == 20
    groups, truth = dataset.images["group"].to_numpy(), lab.truth
    kinds = (truth.label, (truth.area >= 32**2).astype(int))
    for first, second in zip(trials[::2], trials[1::2], strict=True):
        assert not set(groups[first.validation]) & set(groups[np.r_[first.train, second.train]])
        for kind in kinds:
            a, b = (np.bincount(kind[np.isin(truth.image, t.train)]) for t in (first, second))
            assert np.abs(b / a - 1).max() <= 0.1


def test_one_sample_is_shared_by_the_folds(dataset, plan):
    def images_trained_on(redraw):
        trials = plan(dataset, by="condition=night", redraw=redraw)[1]
        return len(np.unique(np.concatenate([trial.train for trial in trials[::2]])))

    assert images_trained_on(False) < 140 and images_trained_on(True) > 270


def test_a_test_split_is_left_alone_unless_named(dataset, plan):
    split = changed(dataset, split=pl.when(ROW < 20).then(pl.lit("test")).otherwise(pl.lit("val")))
    assert "test" not in plan(split, **NIGHT)[0].dataset.images["split"]
    assert "test" in plan(split, split="val,test", **NIGHT)[0].dataset.images["split"]
    with pytest.raises(BoxsiftError, match="--split test"):
        boxsift.relevance(changed(dataset, split=pl.lit("test")))


def test_images_of_unknown_condition_are_in_neither_arm(dataset, plan):
    trials = plan(changed(dataset, condition=pl.when(ROW >= 20).then("condition")), **NIGHT)[1]
    assert min(trial.train.min() for trial in trials) == 20


def test_numbers_are_tested_in_bins(dataset, plan):
    assert len(plan(changed(dataset, condition=ROW * 1.5), by="condition")[1]) == 4 * 20


@pytest.mark.parametrize(
    "columns, note, needed",
    [
        (
            {"condition": pl.when(ROW < 12).then(pl.lit("night")).otherwise(pl.lit("day"))},
            "35 images",
            35,
        ),
        ({"condition": pl.lit("night")}, "images with another value, and has 0", None),
        ({"group": (ROW // 100).cast(str)}, "5 groups, and has 3", None),
    ],
)
def test_too_little_data_says_what_it_would_take(dataset, columns, note, needed):
    result = boxsift.relevance(changed(dataset, **columns), **NIGHT)
    (found,) = result.to_dict()["results"]
    assert (found["verdict"], found["effect"], found["pairs"]) == ("too few images", None, 0)
    assert note in found["note"] and found["images_needed"] == needed
    assert [table.title for table in result.tables()] == ["Too few images"]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"by": "colour"}, "no attribute called 'colour'. There are: condition, placebo"),
        ({"by": "condition=dusk"}, "There are: day and night"),
        ({"sample": 25}, "such as 0.25 or 25%"),
        ({"share": 1}, "--share"),
        ({"pairs": 2}, "--pairs"),
    ],
)
def test_bad_options_say_what_is_allowed(dataset, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.relevance(dataset, **options)


def test_without_attributes_every_measured_value_is_tested(dataset, plan):
    bare = replace(dataset, attributes=())
    values = sum(map(len, boxsift.with_measured(bare).measured.values()))
    assert len(plan(bare, pairs=5)[1]) == 10 * values > 0


def test_measured_attributes_leave_the_trials_of_others_as_they_are(dataset, plan):
    alone, among = (plan(dataset, measured=measured, **NIGHT)[1] for measured in (False, True))
    assert len(among) > len(alone)
    assert [t.train.tolist() for t in among[:10]] == [t.train.tolist() for t in alone]


@pytest.mark.parametrize("value", ["sparser", "denser"])
def test_crowding_is_tested_at_equal_numbers_of_images_and_boxes(dataset, plan, value):
    extra = pl.col("image_id").is_in(dataset.boxes["image_id"].unique()[:70].implode())
    boxes = pl.concat([dataset.boxes, dataset.boxes.filter(extra)]).sort("image_id")
    dataset = boxsift.with_measured(replace(dataset, boxes=boxes))
    lab, trials = plan(dataset, by=f"crowding={value}", pairs=5)
    has_value, groups = (dataset.images["crowding"] == value).to_numpy(), lab.album.groups
    for first, second in zip(trials[::2], trials[1::2], strict=True):
        a, b = (np.isin(lab.truth.image, t.train).sum() for t in (first, second))
        assert len(first.train) == len(second.train) and abs(b / a - 1) <= 0.1
        assert (has_value[first.train].sum(), has_value[second.train].sum()) == (28, 0)
        assert not set(groups[first.validation]) & set(groups[np.r_[first.train, second.train]])


def test_the_advice_is_the_largest_effects_with_their_intervals(night):
    assert night.settings.trainer == "probe"
    (found,) = night.results
    assert night.advice() == [
        "Keep the images with condition = night in any subset: training on them changes AP50 by "
        f"{100 * found.own.effect:+.1f} points on such images ({interval(found.own)})."
    ]
    assert replace(night, images=5000).advice()[0].startswith("Collect more images with")
    verdicts = ("inconclusive", "no effect", "harms")
    others = replace(night, results=[replace(found, verdict=each) for each in verdicts])
    assert [line.split()[0] for line in others.advice()] == ["Check", "Do"]


def test_an_open_answer_from_few_groups_says_so(night):
    own = Effect(0.02, -0.05, 0.09, 0.5, 0.32, 0.3)
    for groups, is_few in ((8, True), (80, False)):
        measurement = replace(night.results[0].measurement, own=own, groups=groups)
        result = replace(night, results=judge({Question("a", "b", 90): measurement}, 0.01))
        assert ("only 8 groups" in result.results[0].note) == is_few
        assert ["more than 8 groups" in line for line in result.advice()] == [True] * is_few


def test_nothing_to_measure_or_no_boxes_say_so(dataset):
    with pytest.raises(BoxsiftError, match=r"--attributes FILE\.csv.*need 80 images"):
        boxsift.relevance(replace(dataset.filter(ROW < 50), attributes=()))
    with pytest.raises(BoxsiftError, match="has no boxes"):
        boxsift.relevance(replace(dataset, boxes=dataset.boxes.clear()))


def verdicts(*effects):
    def measured(effect, reach, p):
        own = Effect(effect, effect - reach, effect + reach, p, 0.3 + effect, 0.3)
        return Measurement(own, None, {}, {}, {}, None, None, None, 10, 100, 50, [])

    asked = {Question("a", str(n), 50): measured(*each) for n, each in enumerate(effects)}
    return [finding.verdict for finding in judge(asked, margin=0.01)]


def test_verdicts_follow_the_corrected_p_and_the_margin():
    borderline = (0.02, 0.018, 0.03)
    assert verdicts(borderline) == ["helps"]
    assert verdicts(borderline, (-0.05, 0.01, 1e-4), (0.002, 0.005, 0.4), (0, 0.03, 1)) == [
        "inconclusive", "harms", "no effect", "inconclusive",
    ]  # fmt: skip
