from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from scipy.ndimage import uniform_filter1d

import boxsift
from boxsift.analyses.measured import kind_of, measure, worth_testing
from boxsift.analyses.measuring.scales import blur_of

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def dataset(shapes):
    return boxsift.load(shapes)


@pytest.fixture(scope="module")
def measured(dataset):
    return boxsift.with_measured(dataset)


def changed(dataset, **columns):
    return replace(dataset, images=dataset.images.with_columns(**columns))


def only(dataset, kind):
    return measure(dataset, [kind], backbone=None, device=None, seed=0)


def test_brightness_and_clusters_find_the_nights(measured):
    images = measured.images
    assert set(images.filter(brightness="darker")["condition"]) == {"night"}
    assert set(images.filter(brightness="brighter")["condition"]) == {"day"}
    assert images.select("cluster", "condition").n_unique() == images["cluster"].n_unique() > 1
    for name in measured.measured:
        assert images[name].value_counts()["count"].min() >= 40


def test_crowding_says_what_its_values_mean(measured):
    objects = measured.boxes.group_by("image_id").len().sort("image_id")["len"]
    meanings = measured.measured["crowding"]
    assert list(meanings) == ["sparser", "middle", "denser"]
    limit = objects.filter(measured.images["crowding"] == "sparser").max() + 1
    assert meanings["sparser"] == f"under {limit} objects"


def test_object_size_is_relative_to_the_image(dataset):
    wide = changed(dataset, width=pl.when(ROW < 100).then(1920).otherwise("width"))
    assert (only(wide, "object_size")[0].images["object_size"] == "smaller").arg_true().max() == 99


def test_blur_sees_motion_either_way_and_not_darkness():
    sharp = np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)
    sharp = np.dstack([sharp.repeat(8, 0).repeat(8, 1)] * 3)
    assert blur_of(sharp // 4) == pytest.approx(blur_of(sharp), abs=0.02)
    for axis in (0, 1):
        assert blur_of(uniform_filter1d(sharp, 9, axis)) > blur_of(sharp) + 0.3
    assert np.isnan(blur_of(sharp * 0)) and blur_of(sharp[:1]) < 1


def test_seasons_are_opposite_in_the_south_and_absent_in_the_tropics(dataset):
    months = [12, 1, 7, 4, 1, 1] * 50
    dated = changed(
        dataset,
        time=pl.Series([datetime(2020, month, 15, tzinfo=UTC) for month in months]),
        latitude=pl.Series([52.5, -33.9, -33.9, -33.9, 1.3, None] * 50),
    )
    seasons = only(dated, "season")[0].images["season"].to_list()
    assert seasons[:6] == ["winter", "summer", "winter", "autumn", None, None]


def test_places_span_the_date_line_and_ignore_a_stray_fix(dataset):
    latitude = [40.7] * 170 + [-16.8] * 129 + [-60.0]
    longitude = [-74.0] * 170 + [179.999, -179.999, 179.999] * 43 + [60.0]
    located = changed(dataset, latitude=pl.Series(latitude), longitude=pl.Series(longitude))
    places = only(located, "place")[0].images["place"].to_list()
    assert places[:-1] == ["40.70N 74.00W"] * 170 + ["16.80S 180.00E"] * 129
    one_street = changed(dataset, latitude=40 + ROW / 1e5, longitude=pl.lit(5.0))
    assert "two sets" in only(one_street, "place")[1]["place"]


def test_what_is_left_out_says_why(dataset):
    one_each = replace(dataset, boxes=dataset.boxes.unique("image_id", maintain_order=True))
    assert only(one_each, "crowding")[1] == {"crowding": "it hardly varies"}
    assert only(dataset, "season")[1] == {"season": "no image has a time"}
    assert "need 80 images, and there are 50" in only(dataset.filter(ROW < 50), "blur")[1]["blur"]
    assert "no boxes" in only(replace(dataset, boxes=dataset.boxes[:0]), "crowding")[1]["crowding"]


def test_the_users_names_are_kept_and_measuring_twice_changes_nothing(dataset, measured):
    own = replace(changed(dataset, Crowding=ROW), attributes=("Crowding",))
    twice = only(only(own, "crowding")[0], "crowding")[0]
    assert twice.attributes == ("Crowding", "measured_crowding")
    assert [kind_of(twice, name) for name in twice.attributes] == [None, "crowding"]
    assert boxsift.with_measured(measured).images.equals(measured.images)


def test_a_test_split_has_no_say_and_an_unreadable_image_no_value(dataset):
    split = pl.when(ROW < 70).then(pl.lit("test"))
    image = pl.when(ROW == 80).then(pl.lit("gone.jpg")).otherwise("image")
    whole = boxsift.with_measured(changed(dataset, split=split, image=image))
    rest = boxsift.with_measured(changed(dataset, image=image).filter(ROW >= 70))
    assert whole.images[70:].drop("split").equals(rest.images.drop("split"))
    assert whole.images["brightness"].is_null().arg_true().to_list() == [80]


def test_a_limited_test_takes_own_values_and_then_one_of_each_measure(measured):
    chosen = worth_testing(measured, 4 + len(measured.measured))
    assert {text.partition("=")[0] for text in chosen[:4]} == {"condition", "placebo"}
    assert [text.partition("=")[0] for text in chosen[4:]] == list(measured.measured)
    assert not any(text.endswith("middle") for text in worth_testing(measured, 99))
