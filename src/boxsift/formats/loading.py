"""Opens a dataset of any format."""

import gc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from boxsift import limits
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.attributes import add_attributes, group_by
from boxsift.formats.name_patterns import add_name_attributes
from boxsift.formats.recognition import read_as, read_recognised
from boxsift.formats.sidecar import apply_sidecar
from boxsift.formats.source import Source, folder_of
from boxsift.formats.splits import SPLITS, split_of


class ReadOptions(TypedDict, total=False):
    """How to read a dataset. None means not given."""

    format: str | None  # by default it is recognised
    split: str | None  # keep only `train`, `val` or `test`, or several with commas between
    where: str | None  # keep only the images that meet this SQL condition
    attributes: str | PathLike[str] | None  # a CSV with an image column, then any others
    name_pattern: str | None  # attributes from file names, as in `{night}_{altitude}_*`
    group: str | None  # the attribute whose images must stay together


def reading_and_rest(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A function's keywords: those of `load`, which are None where not given, and the others."""
    rest = dict(options)
    return {name: rest.pop(name, None) for name in ReadOptions.__annotations__}, rest


def load(data: Dataset | str | PathLike[str], **options: Unpack[ReadOptions]) -> Dataset:
    """Reads a dataset folder or annotation file, or applies the options to a `Dataset`.

    Nothing in the dataset is run or changed. What had to be mended or left out is in the result's
    `problems`; what cannot be read rightly raises `BoxsiftError`.

    >>> nights = load("bdd100k", split="train", where="timeofday = 'night'")  # doctest: +SKIP
    """
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"load() got an unexpected keyword argument {min(unknown)!r}")
    dataset = data if isinstance(data, Dataset) else _read(data, options.get("format"))
    if (pattern := options.get("name_pattern")) is not None:
        dataset = add_name_attributes(dataset, pattern)
    if (table := options.get("attributes")) is not None:
        dataset = add_attributes(dataset, Path(os.path.expanduser(table)))  # noqa: PTH111
    if (attribute := options.get("group")) is not None:
        dataset = group_by(dataset, attribute)
    if (split := options.get("split")) is not None:
        dataset = _keep_splits(dataset, split)
    if (condition := options.get("where")) is not None:
        from boxsift.dataset.database import where

        dataset = where(dataset, condition)
    return dataset


def _read(data: str | PathLike[str], format: str | None) -> Dataset:
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (which never raises)
    if not os.fspath(data) or not (os.path.isdir(path) or os.path.isfile(path)):  # noqa: PTH112, PTH113
        raise BoxsiftError(f"There is no file or folder {os.fspath(data)!r}.")
    source = _unwrapped(Source(path))
    try:
        with _no_garbage_collection():
            dataset = read_recognised(source) if format is None else read_as(source, format)
    except RecursionError as error:  # JSON that the parser could only just follow
        raise limits.NESTING.error(source.path) from error
    return apply_sidecar(dataset)


def _unwrapped(source: Source) -> Source:
    """An export of boxsift's is read from its own root, though unzipping put a folder round it."""
    stored = source.named(r"(boxsift|images)\.parquet", "parquet")
    folder = folder_of(stored[0]) if stored and not source.scope else ""
    return Source(source.root / folder) if folder and source.lies_in(folder) else source


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Parsing makes millions of objects without cycles, which the collector would keep visiting."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _keep_splits(dataset: Dataset, names: str) -> Dataset:
    present = [split for split in SPLITS if split in dataset.images["split"]]
    wanted = [split_of(name.lower()) for name in re.split(r"[,+]", names)]
    if not set(wanted) <= set(present):
        has = f"Its splits are {', '.join(present)}." if present else "It has no splits."
        raise BoxsiftError(f"{dataset.root} has no split {names!r}. {has}")
    return dataset.filter(pl.col("split").is_in(wanted))
