"""BDD100K's sensor files: the ride, and the time, place and acceleration at each frame."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import polars as pl

from boxsift.dataset.model import ROUTE, ROUTE_SECONDS
from boxsift.errors import BoxsiftError
from boxsift.formats.json_files import decode_json, to_table
from boxsift.formats.source import Source, stem_of
from boxsift.progress import progress

KEYFRAME_MS = 10_000
_TRACKING_FRAME_MS = 200  # The tracking labels take five frames a second.
_PLACE = ("latitude", "longitude", "speed", "course", "accuracy")
_COLUMNS = {
    "row": pl.UInt32,
    "ride": pl.String,
    "time": pl.Int64,
    **dict.fromkeys((*_PLACE, "acceleration_x", "acceleration_y", "acceleration_z"), pl.Float64),
    **dict.fromkeys(ROUTE, pl.List(pl.Float64)),
}


class _Sample(msgspec.Struct, gc=False):
    timestamp: float | None = None


class _Place(_Sample, gc=False):
    latitude: float | None = None
    longitude: float | None = None
    speed: float | None = None
    course: float | None = None
    accuracy: float | None = None


class _Acceleration(_Sample, gc=False):
    x: float | None = None
    y: float | None = None
    z: float | None = None


class _Info(msgspec.Struct):
    rideID: str | None = None
    startTime: float | None = None
    locations: list[_Place] | None = None
    gps: list[_Place] | None = None
    accelerometer: list[_Acceleration] | None = None


S = TypeVar("S", bound=_Sample)


def find_info_files(source: Source) -> list[str]:
    return source.find(("json",), r'"(rideID|startTime|accelerometer|gyro)"\s*:', anywhere=True)


def add_sensors(source: Source, images: pl.DataFrame) -> pl.DataFrame:
    """Adds columns from the file that is named after each image's video, where there is one."""
    files = {stem_of(file): file for file in find_info_files(source)}
    if not files:
        return images
    name = pl.col("image").str.replace(r"^.*[/\\]", "").str.replace(r"\.\w+$", "")
    offset = pl.coalesce("timestamp", pl.col("frame") * _TRACKING_FRAME_MS, KEYFRAME_MS)
    frames = images.select(video=pl.coalesce("sequence", name), offset=offset).with_row_index("row")
    videos = (
        frames.filter(pl.col("video").is_in(list(files)))
        .group_by("video", maintain_order=True)
        .all()
    )
    rows, broken = [], []
    with progress("Reading sensor files", videos.height) as advance:
        for video, image_rows, offsets in videos.iter_rows():
            try:
                info = decode_json("", next(source.read([files[video]])), _Info)
            except BoxsiftError as error:
                broken.append((files[video], str(error).lstrip(":, ")))
                continue
            rows += [(row, *_at(info, ms)) for row, ms in zip(image_rows, offsets, strict=True)]
            advance(1)
    faults = pl.DataFrame(broken, ["file", "place"], orient="row")
    source.report_rows(faults, "sensor file", "that cannot be read: left out")
    sensors = to_table(rows, _COLUMNS).with_columns(
        pl.col("time").cast(pl.Datetime("ms", "UTC")).dt.cast_time_unit("us"),
        *(pl.when(pl.col(name) >= 0).then(name) for name in ("speed", "course")),  # -1 is unknown
    )
    if not sensors.height:
        return images
    sensors = frames.select("row").join(sensors, on="row", how="left", maintain_order="left")
    # A name starts with its ride's first eight digits, which group the images without a file too.
    group = pl.col("ride").str.head(8).alias("group")
    return images.with_columns(sensors.drop("row").with_columns(group))


def _at(info: _Info, offset: float) -> tuple[Any, ...]:
    if info.startTime is None or not 0 < info.startTime + offset < 1e14:
        return (info.rideID, *[None] * (len(_COLUMNS) - 2))
    time = info.startTime + offset
    places = info.locations or info.gps or []
    place = _nearest(places, time) or _Place()
    route = [
        each
        for each in places
        if each.latitude and each.longitude
        if abs((each.timestamp or 0) - time) <= 1000 * ROUTE_SECONDS
    ]
    push = _nearest(info.accelerometer, time) or _Acceleration()
    return (
        info.rideID,
        round(time),
        *(getattr(place, key) for key in _PLACE),
        push.x,
        push.y,
        push.z,
        [each.latitude for each in route],
        [each.longitude for each in route],
    )


def _nearest(samples: Sequence[S] | None, time: float) -> S | None:
    timed = (sample for sample in samples or () if sample.timestamp is not None)
    return min(timed, key=lambda sample: abs((sample.timestamp or 0) - time), default=None)
