"""YOLO's kinds of row: boxes, boxes with a score or keypoints, and polygons."""

from collections.abc import Sequence

import polars as pl

from boxsift.formats.text_rows import split_fields

EXPECTED = "`class cx cy w h` or `class x y x y x y...`"
_NUMBERS = ("index", "cx", "cy", "w", "h")


def parse_rows(lines: pl.DataFrame, keypoints: Sequence[int] | None) -> pl.DataFrame:
    """Corners as fractions, and the class's `index`. `keypoints` is the YAML's `kpt_shape`."""
    fields = split_fields(lines["text"], " ", (*_NUMBERS, "rest"))
    index, cx, cy, w, h = (pl.col(name).cast(pl.Float64, strict=False) for name in _NUMBERS)
    rows = fields.select(
        index=pl.when(index == index.floor(), index.is_between(0, 2**31)).then(
            index.cast(pl.Int64, strict=False)
        ),
        x1=cx - w / 2,
        y1=cy - h / 2,
        x2=cx + w / 2,
        y2=cy + h / 2,
        extra=pl.lit(None, pl.String),
    )
    if fields["rest"].count():
        rows = _with_long_rows(rows, fields, keypoints)
    valid = pl.sum_horizontal(pl.exclude("extra"), ignore_nulls=False).is_finite()
    return lines.hstack(rows.with_columns(valid=valid))


def _with_long_rows(
    rows: pl.DataFrame, fields: pl.DataFrame, keypoints: Sequence[int] | None
) -> pl.DataFrame:
    rest = pl.col("rest").str.replace(r"\s*#.*", "")
    text = pl.when(rest != "").then(pl.concat_str(*_NUMBERS[1:], rest, separator=" "))
    long = fields.select(text=text).with_columns(
        values=pl.col("text").str.split(" ").cast(pl.List(pl.Float64), strict=False)
    )
    values = pl.col("values").list
    count = values.len()
    if keypoints:
        is_pose = count == 4 + keypoints[0] * keypoints[1]
    else:  # Every third number of a pose is a visibility of 0, 1 or 2; no polygon reaches 2.
        flags = values.gather_every(3, 6).list
        is_pose = (
            (count % 3 == 1)
            & flags.eval(pl.element().is_in([0.0, 1.0, 2.0])).list.all()
            & flags.contains(2.0)
        )
    is_polygon = (count >= 6) & (count % 2 == 0) & ~is_pose
    # An odd count is a box with a score or with keypoints; anything else is a polygon cut short.
    readable = (values.drop_nulls().list.len() == count) & (
        is_polygon | is_pose | (count == 5) | (count % 3 == 1)
    )
    xs, ys = values.gather_every(2).list, values.gather_every(2, 1).list
    bounds = {"x1": xs.min(), "y1": ys.min(), "x2": xs.max(), "y2": ys.max()}
    corners = (
        pl.when(~readable).then(None).when(is_polygon).then(bound).otherwise(name).alias(name)
        for name, bound in bounds.items()
    )
    extra = pl.lit('{"fields":"') + pl.col("text") + pl.lit('"}')
    return rows.hstack(long).with_columns(*corners, extra=extra).drop("text", "values")
