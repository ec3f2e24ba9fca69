"""Reads JSON quickly, and explains what is wrong with a file that is not JSON."""

import codecs
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl

from boxsift import limits
from boxsift.errors import BoxsiftError
from boxsift.formats.texts import not_text, read_bytes

T = TypeVar("T")


def read_json(path: Path, shape: type[T]) -> T:
    return decode_json(path, read_bytes(path), shape)


def decode_json(path: Path | str, data: bytes, shape: type[T]) -> T:
    """Also takes all that Python's slower `json` does. The `NaN` that it writes becomes null."""
    data = data.removeprefix(codecs.BOM_UTF8)  # which alone would force the slower way
    try:
        try:
            return msgspec.json.decode(data, type=shape, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            mended = msgspec.json.encode(json.loads(data))
            return msgspec.json.decode(mended, type=shape, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise BoxsiftError(
            f"{path}, {place}: broken JSON: {error.msg}. Export or download the file again."
        ) from error
    except UnicodeError as error:
        raise not_text(path) from error
    except RecursionError as error:
        raise limits.NESTING.error(path) from error
    except ValueError as error:
        raise BoxsiftError(f"{path}: not in the expected form: {error}.") from error


def to_json(fields: Mapping[str, Any]) -> str | None:
    """The text for an `extra` column."""
    return msgspec.json.encode(fields).decode() if fields else None


def to_number(value: Any) -> float | None:
    """A number, also one in quotes or with a decimal comma."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None


def to_text(value: Any) -> str | None:
    """A name or an id as text, so that `7`, `7.0` and `"7"` are one."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) else None


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def to_table(rows: Iterable[Sequence[Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    """Rows as a table, several times faster than Polars turns them itself."""
    rows = list(rows)
    return pl.DataFrame(
        pl.Series(name, [row[index] for row in rows], dtype, strict=False)
        for index, (name, dtype) in enumerate(schema.items())
    )
