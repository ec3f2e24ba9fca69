"""Numbers, angles, times and categories from columns of text, as people type them.

A value that could mean two things raises `ValueError(value, cause)`.
"""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from boxsift.formats.splits import is_split_name, split_of

_MISSING = r"(?i)^(n/?a|nan|null|none|[-–—?]|-?inf(inity)?|#n/a|#[a-z/0]+[!?])$"
_POINT = r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?([eE][-+]?\d+)?$"
_COMMA = r"^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d+)?([eE][-+]?\d+)?$"
_DEGREES = re.compile(
    r"([NSEW+-]?)\s*([\d.]+)[°\s]*(?:([\d.]+)['′]\s*)?(?:([\d.]+)(?:\"|′′|'')\s*)?([NSEW]?)"
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")


def as_numbers(text: pl.Series) -> pl.Series | None:
    """Integers or floats, or None if some value is no number. `007` is a name."""
    cells = _without_missing(text).str.replace("−", "-", literal=True)
    cells = cells.str.replace_all(r"(\d)[ '\u00a0\u202f](\d{3})", "${1}${2}")
    if not cells.count() or cells.str.contains(r"^0\d|^\d{19}").any():
        return None
    with_point, with_comma = (cells.str.contains(form).all() for form in (_POINT, _COMMA))
    if with_point and with_comma and (unclear := text.filter(text.str.contains(","))).len():
        raise ValueError(unclear[0], "may have a decimal or a thousands comma. Write it without")
    if with_point:
        cells = cells.str.replace_all(",", "", literal=True)
    elif with_comma:
        cells = cells.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    for dtype in (pl.Int64, pl.Float64) if with_point or with_comma else ():
        if (values := cells.cast(dtype, strict=False)).count() == cells.count():
            return values
    return None


def stray_word(text: pl.Series) -> str | None:
    """A note on the first value that keeps a column of mostly numbers from being numeric."""
    cells = _without_missing(text).drop_nulls()
    words = cells.filter(~cells.str.contains(r"^[-+]?[\d.,]+$"))
    if not 0 < len(words) < len(cells) / 2:
        return None
    return f"{text.name}: {words[0]!r} is not a number, so all its values are taken as text"


def as_angles(text: pl.Series, limit: int) -> pl.Series:
    """Degrees, also as `40.7 N` or `40°42'46"N`."""
    cells = _without_missing(text).str.replace_many({",": ".", "−": "-"})
    angles = cells.cast(pl.Float64, strict=False)
    if angles.count() < cells.count():
        spelt = pl.Series([_degrees(cell) if cell else None for cell in cells], dtype=pl.Float64)
        angles = angles.fill_null(spelt)
    wrong = cells.is_not_null() & ~(angles.abs() <= limit).fill_null(False)
    if wrong.any():
        raise ValueError(text.filter(wrong)[0], f"is not in degrees from -{limit} to {limit}")
    return angles


def as_times(text: pl.Series) -> pl.Series | None:
    """Times in UTC, which a time without a zone is taken to be. None if no value has a date."""
    cells = _without_missing(text)
    values = cells.drop_nulls().unique(maintain_order=True).to_list()
    if not any(re.search(r"\d{4}|\d+[./-]\w+[./-]\d+", value) for value in values):
        return None
    day_first = _is_day_first(values)
    times = pl.Series([_time(value, day_first) for value in values], dtype=pl.Datetime("us", "UTC"))
    return cells.replace_strict(pl.Series(values), times, default=None)


def as_splits(text: pl.Series) -> pl.Series | None:
    """None if the column only has the name. Among splits, another word may mean held-out images."""
    values = _without_missing(text).drop_nulls().unique(maintain_order=True)
    splits = {value: split_of(value.lower()) for value in values if value.lower() != "unassigned"}
    strange = [value for value, split in splits.items() if split is None]
    if strange and not any(map(is_split_name, splits)):
        return None
    cells = _without_missing(text)
    if strange:
        value = text.filter(cells == strange[0])[0]
        raise ValueError(value, "is not train, val or test. Write one of these, or nothing")
    return cells.replace_strict(splits, default=None, return_dtype=pl.String)


def one_spelling(text: pl.Series) -> tuple[pl.Series, str | None]:
    """Values that differ only in case, spacing or a full stop take their commonest spelling.

    The note says so, if any does.
    """
    text = text.str.normalize("NFC").str.replace_all(r"\s+", " ")
    counts = (
        text.drop_nulls().alias("value").to_frame().group_by("value", maintain_order=True).len()
    )
    plain = pl.col("value").str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    votes = 2 * pl.col("len") + (pl.col("value") == plain)  # a tie goes to the plainest
    usual = pl.col("value").get(votes.arg_max()).over(plain)
    changes = counts.with_columns(usual=usual).filter(pl.col("value") != pl.col("usual"))
    if changes.is_empty():
        return text, None
    note = f"{text.name}: {changes[0, 'value']!r} is taken as {changes[0, 'usual']!r}"
    more = f", and {changes.height - 1} more spellings likewise" if changes.height > 1 else ""
    return text.replace(changes["value"], changes["usual"]), note + more


def one_spelling_of_words(text: pl.Series) -> tuple[pl.Series, str | None]:
    """`one_spelling`, except for signs and codes: `A` and `a`, or `2` and `²`, are two values."""
    is_sign = ~text.str.contains(r"\p{L}{2}").fill_null(True)
    merged, note = one_spelling(text.set(is_sign, None))
    return merged.fill_null(text), note


def _without_missing(text: pl.Series) -> pl.Series:
    return text.set(text.str.contains(_MISSING).fill_null(False), None).str.normalize("NFKC")


def _degrees(cell: str) -> float | None:
    if not (match := _DEGREES.fullmatch(cell.upper())):
        return None
    try:
        angle = sum(float(part or 0) / 60**i for i, part in enumerate(match.groups()[1:4]))
    except ValueError:
        return None
    return -angle if {match[1], match[5]} & {"S", "W", "-"} else angle


def _is_day_first(values: list[str]) -> bool:
    dates = [(value, match) for value in values if (match := _DAY_AND_MONTH.match(value))]
    day_first = [value for value, match in dates if int(match[1]) > 12 or match[2] == "."]
    month_first = [value for value, match in dates if int(match[3]) > 12]
    cure = "Write dates as 2024-01-31"
    if day_first and month_first:
        raise ValueError(month_first[0], f"has the month first, but {day_first[0]} the day. {cure}")
    unclear = [value for value, match in dates if int(match[1]) != int(match[3])]
    if unclear and not day_first and not month_first:
        raise ValueError(unclear[0], f"may have the day or the month first. {cure}")
    return bool(day_first)


def _time(value: str, day_first: bool) -> datetime:
    try:
        time = _parse_time(value, day_first)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError, OSError) as error:
        raise ValueError(
            value, "is not a date and time such as 2024-01-31T18:30:00+01:00"
        ) from error


def _parse_time(value: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", value):  # a spreadsheet's count of days
        seconds = round(float(value.replace(",", ".")) * 86_400)
        return datetime(1899, 12, 30) + timedelta(seconds=seconds)
    if re.fullmatch(r"\d{9,10}([.,]\d+)?|1\d{12}(\.0)?", value):  # Unix seconds or milliseconds
        number = float(value.replace(",", "."))
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    value = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", value)  # as EXIF spells it
    value = re.sub(r"^(\d{8})[_-]?(\d{6})$", r"\1T\2", value)  # as cameras name files
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError(f"{name} names several zones")
        return offset

    # dateutil follows POSIX, in which `UTC+2` is west of Greenwich.
    value = re.sub(r"(UTC|GMT)(?=[-+])", "", value)
    day_first = day_first and bool(_DAY_AND_MONTH.match(value))
    first, second = (
        parser.parse(value, default=datetime(year, month, month), dayfirst=day_first, tzinfos=zone)
        for year, month in ((2000, 1), (2004, 3))
    )
    if first != second:
        raise ValueError("the date is incomplete")
    return first
