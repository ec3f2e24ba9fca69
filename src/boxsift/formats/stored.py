"""Parquet files that boxsift writes for itself: a table, and a versioned header in its metadata."""

from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError

VERSION = 1
_KEY = "boxsift"


class _Version(msgspec.Struct):
    version: int


class Header(_Version):
    """What a dataset has besides its tables."""

    classes: list[str]
    class_ids: list[int | str]
    attributes: list[str]
    label_map: dict[str, str | None] | None
    columns: list[str]  # those to read back; any others are derived from them
    origin: str = ""  # the format in whose terms `extra`, and the `extra` columns, are
    extra: dict[str, Any] = {}


def write_stored(path: Path, table: pl.DataFrame, dataset: Dataset, **more: Any) -> None:
    """Write the table with the dataset's header; `more` gives the header's other fields."""
    label_map = None if dataset.label_map is None else dict(dataset.label_map)
    lists = list(dataset.classes), list(dataset.class_ids), list(dataset.attributes)
    header = msgspec.json.encode(Header(VERSION, *lists, label_map, **more), enc_hook=str)
    with path.open("wb") as file:
        table.write_parquet(file, metadata={_KEY: header.decode()})


def read_stored(path: Path, needs: set[str]) -> tuple[pl.DataFrame, Header]:
    """The table, which has at least the columns `needs`, and its header."""
    try:
        with path.open("rb") as file:
            text = pl.read_parquet_metadata(file).get(_KEY)
            if text is None:
                raise BoxsiftError(
                    f"{path} has no boxsift header: another program wrote or saved it. "
                    "Export it again, and bring in your own columns with --attributes."
                )
            if (version := msgspec.json.decode(text, type=_Version).version) > VERSION:
                raise BoxsiftError(
                    f"{path} has format version {version}, and this boxsift reads up to {VERSION}. "
                    "Upgrade boxsift."
                )
            header = msgspec.json.decode(text, type=Header)
            file.seek(0)
            table = pl.read_parquet(file, columns=list(dict.fromkeys([*header.columns, *needs])))
    except (
        OSError,
        msgspec.DecodeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).split("\n")[0]
        raise BoxsiftError(f"{path} is missing or damaged ({cause}). Export it again.") from error
    return table, header
