from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from boxsift.analyses.auditing.lightness import cut_offs, mean_lightness
from boxsift.analyses.auditing.time_of_day import check_time_of_day

IS_DAY = np.arange(80) % 2 == 0
GREYS = np.where(IS_DAY, 150, 30) + np.arange(80) % 7 * 4
NOON, MIDNIGHT = datetime(2021, 3, 20, 12, tzinfo=UTC), datetime(2021, 3, 20, 23, 50, tzinfo=UTC)
LONDON = {"latitude": [51.5] * 80, "longitude": [-0.1] * 80}
TIMES = [NOON if is_day else MIDNIGHT for is_day in IS_DAY]


def labels(day="day", night="night", swapped=(0, 1)):
    return [day if is_day != (row in swapped) else night for row, is_day in enumerate(IS_DAY)]


@pytest.mark.parametrize(
    ("colour", "expected"),
    [
        ((0, 0, 0), 0),
        ((255,) * 3, 100),
        ((255, 0, 0), 53.24),
        ((119,) * 3, 50.03),
        ((9,) * 3, 2.47),
    ],
)
def test_lightness_of_known_colours(colour, expected):
    assert mean_lightness(np.full((2, 2, 3), colour, np.uint8)) == pytest.approx(expected, abs=0.02)


def test_cut_offs_share_a_gap_and_keep_an_overlap():
    assert cut_offs(np.full(9, 50), np.full(9, 10)) == (30, 30)
    assert cut_offs(np.linspace(20, 60), np.linspace(0, 30)) == pytest.approx((30, 20), abs=0.1)


@pytest.mark.parametrize(
    ("name", "day", "night"),
    [
        ("timeofday", "daytime", "night"),
        ("Time of Day", "Day", "Night"),
        ("lighting", "DAY_TIME", "night-time"),
        ("is_night", "0", "1"),
        ("daytime", True, False),
    ],
)
def test_swaps_are_found_in_any_spelling(make_album, relabels, name, day, night):
    checked = check_time_of_day(make_album(GREYS, IS_DAY, **{name: labels(day, night)}))
    day, night = (str(each).lower() if each in (True, False) else each for each in (day, night))
    assert relabels(checked) == {0: (night, day), 1: (day, night)}
    assert set(checked.skipped) == {"time of day: sun"}


def test_undefined_twilight_and_tunnels_are_left_alone(make_album, relabels):
    said = labels(swapped=(0, 1, 3))
    said[10:16] = ["undefined", "dawn/dusk", None] * 2
    scene = ["tunnel" if row == 3 else "highway" for row in range(80)]
    assert set(relabels(check_time_of_day(make_album(GREYS, IS_DAY, t=said, scene=scene)))) == {
        0,
        1,
    }


def test_lightness_vetoes_the_look(make_album, relabels):
    greys = np.where(np.arange(80) == 1, 150, GREYS)
    assert set(relabels(check_time_of_day(make_album(greys, IS_DAY, t=labels())))) == {0}


def test_thermal_images_give_no_findings(make_album):
    checked = check_time_of_day(make_album(np.arange(80) * 37 % 200, t=labels()))
    assert not checked.findings
    assert "thermal" in checked.skipped["time of day: lightness"]


def test_two_clips_are_judged_by_lightness(make_album, relabels):
    checked = check_time_of_day(make_album(GREYS, t=labels(), group=IS_DAY.astype(str)))
    assert set(relabels(checked)) == {0, 1}
    assert "lightness alone" in checked.ran["time of day: look"]


def test_the_sun_must_object_too(make_album, relabels):
    times = list(TIMES)
    times[1] = NOON  # a dark image that was taken by day, as its label says
    times[2] = MIDNIGHT  # a wrong clock
    times[3] = NOON + timedelta(hours=6.5)  # dusk
    times[5] = None
    album = make_album(GREYS, IS_DAY, t=labels(swapped=(0, 1, 3, 5)), time=times, **LONDON)
    checked = check_time_of_day(album)
    assert relabels(checked) == {0: ("night", "day"), 5: ("day", "night")}
    assert "the sun was 39° above the horizon" in checked.findings[0].reason


def test_twilight_is_checked_far_from_the_horizon(make_album, relabels):
    said, times = ["Dusk"] * 3 + labels("Day", "Night", ())[3:], list(TIMES)
    times[2] = NOON + timedelta(hours=5.5)
    checked = check_time_of_day(make_album(GREYS, IS_DAY, t=said, time=times, **LONDON))
    assert relabels(checked) == {0: ("Dusk", "Day"), 1: ("Dusk", "Night")}


def test_local_times_are_not_trusted(make_album, relabels):
    east = LONDON | {"longitude": [170.0] * 80}
    checked = check_time_of_day(make_album(GREYS, IS_DAY, t=labels(), time=TIMES, **east))
    assert "UTC" in checked.skipped["time of day: sun"]
    assert set(relabels(checked)) == {0, 1}


def test_many_wrong_labels_do_not_discredit_the_sun(make_album, relabels):
    said = labels(swapped=range(30))
    checked = check_time_of_day(make_album(GREYS, IS_DAY, t=said, time=TIMES, **LONDON))
    assert set(relabels(checked)) == set(range(30))


def test_the_sun_alone_serves_a_few_images_in_polar_night(make_album, relabels):
    times = [datetime(2020, month, 21, 11, tzinfo=UTC) for month in (12, 6)]
    album = make_album(
        [90, 90], t=["Day"] * 2, time=times, latitude=[78.2] * 2, longitude=[15.6] * 2
    )
    assert relabels(check_time_of_day(album)) == {0: ("Day", "Night")}


def test_what_is_lacking_is_said(make_album):
    assert "day and night" in check_time_of_day(make_album([9], t=["rain"])).skipped["time of day"]
    checked = check_time_of_day(make_album([9], t=["night"]))
    assert (checked.findings, checked.ran, len(checked.skipped)) == ([], {}, 3)
