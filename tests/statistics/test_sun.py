from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from astral import Observer, sun
from hypothesis import given
from hypothesis import strategies as st

from boxsift.statistics.sun import DAY, NIGHT, TWILIGHT, phase_of, sun_elevation


def elevations(times, latitude, longitude):
    times = np.array([time.replace(tzinfo=None) for time in times], "datetime64[us]")
    return sun_elevation(times, latitude, longitude)


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2050, 1, 1), timezones=st.just(UTC)),
    st.floats(-89, 89),
    st.floats(-180, 180),
)
def test_agrees_with_astral(time, latitude, longitude):
    expected = sun.elevation(Observer(latitude, longitude), time, with_refraction=False)
    assert elevations([time], latitude, longitude)[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("place", [(40.7, -74.0), (-33.9, 151.2), (60.2, 24.9)])
@pytest.mark.parametrize(
    ("event", "phases"),
    [
        (sun.dawn, [NIGHT, TWILIGHT]),
        (sun.sunrise, [TWILIGHT, DAY]),
        (sun.sunset, [DAY, TWILIGHT]),
        (sun.dusk, [TWILIGHT, NIGHT]),
    ],
)
def test_phases_change_at_the_times_of_equation_22(place, event, phases):
    time, step = event(Observer(*place), date(2017, 3, 18)), timedelta(minutes=2)
    assert phase_of(elevations([time - step, time + step], *place)).tolist() == phases


@pytest.mark.parametrize(
    ("latitude", "month", "phases"),
    [
        (78.2, 6, {DAY}),
        (78.2, 12, {NIGHT}),
        (69.6, 12, {NIGHT, TWILIGHT}),
        (63.4, 6, {DAY, TWILIGHT}),
        (-90, 12, {DAY}),
        (90, 12, {NIGHT}),
    ],
)
def test_polar_days_and_nights(latitude, month, phases):
    hours = [datetime(2020, month, 21, hour) for hour in range(24)]
    assert set(phase_of(elevations(hours, latitude, 15.6))) == phases
