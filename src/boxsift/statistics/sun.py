"""How high the sun stands, by the Astronomical Almanac's short formulas for 1950 to 2050."""

import numpy as np
from numpy.typing import NDArray

Degrees = NDArray[np.float64] | float

NIGHT, TWILIGHT, DAY = 0, 1, 2
SUNRISE = -0.833  # degrees: the upper edge touches the horizon, after refraction
CIVIL_DAWN = -6.0
_EPOCH = np.datetime64("2000-01-01T12:00")


def sun_elevation(
    time: NDArray[np.datetime64], latitude: Degrees, longitude: Degrees
) -> NDArray[np.float64]:
    """Degrees of the sun's centre above the horizon, without refraction. Times are in UTC."""
    days = (time - _EPOCH) / np.timedelta64(1, "D")
    anomaly = np.radians(357.528 + 0.9856003 * days)
    along = 280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly)
    along, tilt = np.radians(along), np.radians(23.439 - 4e-7 * days)
    ascension = np.arctan2(np.cos(tilt) * np.sin(along), np.cos(along))
    declination = np.arcsin(np.sin(tilt) * np.sin(along))
    hour_angle = np.radians(280.46061837 + 360.98564736629 * days + longitude) - ascension
    north = np.radians(latitude)
    height = np.sin(north) * np.sin(declination)
    height += np.cos(north) * np.cos(declination) * np.cos(hour_angle)
    return np.degrees(np.arcsin(height.clip(-1, 1)))


def phase_of(elevation: NDArray[np.float64]) -> NDArray[np.int64]:
    """Equation 22 of the domain thesis, by elevation, so it holds in polar day and night."""
    return np.digitize(elevation, [CIVIL_DAWN, SUNRISE])
