"""Rotation, time and place from an image's EXIF block."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_ORIENTATION, _DETAILS, _GPS, _TAKEN, _TAKEN_ZONE = 0x0112, 0x8769, 0x8825, 0x9003, 0x9011
_LATITUDE, _LONGITUDE, _GPS_TIME, _GPS_DATE = 2, 4, 7, 29
_UNREADABLE = (KeyError, TypeError, ValueError, ArithmeticError, AttributeError)

# Pillow warns of each damaged tag that it skips, which nobody can act on.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


class Exif(NamedTuple):
    orientation: int = 1
    time: datetime | None = None  # in UTC
    latitude: float | None = None
    longitude: float | None = None
    zone_estimated: bool = False

    @property
    def swaps_sides(self) -> bool:
        return self.orientation >= 5


def parse_exif(block: bytes) -> Exif:
    """Whatever can be read of it: a damaged block does not spoil its image."""
    from PIL import Image

    orientation: Any = 1
    details: Mapping[int, Any] = {}
    gps: Mapping[int, Any] = {}
    with suppress(Exception):  # Pillow raises many kinds for damaged tags.
        tags = Image.Exif()
        tags.load(block)
        orientation = tags.get(_ORIENTATION)
        details, gps = tags.get_ifd(_DETAILS), tags.get_ifd(_GPS)
    latitude, longitude = _degrees(gps, _LATITUDE, 90), _degrees(gps, _LONGITUDE, 180)
    if latitude is None or longitude is None or latitude == longitude == 0:  # no fix
        latitude = longitude = None
    time, estimated = _time(details, gps, longitude)
    turn = int(orientation) if orientation in range(1, 9) else 1
    return Exif(turn, time, latitude, longitude, estimated)


def _degrees(gps: Mapping[int, Any], tag: int, limit: int) -> float | None:
    with suppress(*_UNREADABLE):
        degrees, minutes, seconds = map(float, gps[tag])
        angle = degrees + minutes / 60 + seconds / 3600
        if math.isfinite(angle) and abs(angle) <= limit:
            return -angle if gps.get(tag - 1) in ("S", "W") else angle
    return None


def _time(
    details: Mapping[int, Any], gps: Mapping[int, Any], longitude: float | None
) -> tuple[datetime | None, bool]:
    """A camera's clock shows local time. Its zone is stated, or GPS gives it, or it is guessed."""
    clock = None
    with suppress(*_UNREADABLE):
        text = details[_TAKEN].strip("\0 ").replace(":", "-", 2)
        clock = datetime.fromisoformat(text).replace(tzinfo=UTC)
        stated = datetime.fromisoformat(text + details[_TAKEN_ZONE].strip("\0 "))
        if stated.tzinfo:
            return stated.astimezone(UTC), False
    with suppress(*_UNREADABLE):
        hours, minutes, seconds = map(float, gps[_GPS_TIME])
        day = datetime.fromisoformat(gps[_GPS_DATE].strip("\0 ").replace(":", "-"))
        since_midnight = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return day.replace(tzinfo=UTC) + since_midnight, False
    with suppress(*_UNREADABLE):
        if clock and longitude is not None:
            return clock - timedelta(hours=round(longitude / 15)), True
    return clock, False
