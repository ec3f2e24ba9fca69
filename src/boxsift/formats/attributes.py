"""Attributes that the user adds: from a spreadsheet, and a choice of groups."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.cells import (
    as_angles,
    as_numbers,
    as_splits,
    as_times,
    one_spelling,
    stray_word,
)
from boxsift.formats.columns import attribute_name
from boxsift.formats.locating import Locator, clean_path
from boxsift.formats.source import folder_of, stem_of
from boxsift.formats.splits import split_of
from boxsift.formats.spreadsheet import LINE, column_key, find_column, read_table
from boxsift.wording import counted

IMAGE_KEYS = (
    *("image", "file_name", "image_name", "image_path", "image_file", "image_filename"),
    *("file_path", "file", "path", "img", "img_name", "img_path", "photo", "image_id", "name"),
)
SPLIT_KEYS = ("split", "subset", "set")
_PLAIN_MEANING = {
    "group": ("group",),
    "split": SPLIT_KEYS,
    "sequence": ("sequence",),
    "frame": ("frame",),
    "time": ("time", "timestamp", "datetime"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
}


def add_attributes(dataset: Dataset, path: Path) -> Dataset:
    """Each further column of the table becomes an attribute, or fills the column of its name."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BoxsiftError(f"{path} is a workbook. Save its sheet as CSV (UTF-8).")
    table = read_table(path, is_header=lambda c: bool(find_column(c, *IMAGE_KEYS)), lines=True)
    if table.width < 3 or table.is_empty():
        raise BoxsiftError(f"{path} needs a header, an image column, another column, and rows.")
    key = find_column(table.columns, *IMAGE_KEYS) or table.columns[1]
    rows = match_images(dataset, table, key, path)
    if not rows.count():
        raise BoxsiftError(
            f"{path}: no value in its column {key!r} names an image. The first is "
            f"{table[0, key]!r}, and the images are like {dataset.images['image'].first()!r}."
        )
    problems = []
    if (unknown := table.filter(rows.is_null())).height:
        first = f"first: {unknown[0, key]}, line {unknown[0, LINE]}"
        message = f"{counted(unknown.height, 'row')} of no image in the dataset: left out ({first})"
        problems.append(Problem(str(path), message))
    table, rows = table.filter(rows.is_not_null()), rows.drop_nulls()
    typed, attributes, notes = typed_columns(table.drop(key, LINE), path, table[LINE])
    _refuse_conflicts(typed, rows, table[LINE], path)
    if missing := len(dataset) - rows.n_unique():
        problems.append(Problem(str(path), f"{counted(missing, 'image')} without a row here"))
    every = pl.select(pl.int_range(len(dataset), dtype=pl.UInt32).alias(LINE))
    merged = typed.group_by(rows.alias(LINE)).agg(pl.all().drop_nulls().first())
    columns = every.join(merged, on=LINE, how="left", maintain_order="left").drop(LINE)
    return with_columns(dataset, columns, attributes, [*problems, *notes])


def typed_columns(
    texts: pl.DataFrame, origin: Path | str, lines: pl.Series | None = None
) -> tuple[pl.DataFrame, list[str], list[Problem]]:
    """Text columns in their true types, which of them are conditions, and what was changed."""
    meanings = {find_column(texts.columns, *keys): name for name, keys in _PLAIN_MEANING.items()}
    date = find_column(texts.columns, "date")
    columns, attributes, problems = [], [], []
    for text in texts:
        meaning = meanings.get(text.name)
        if meaning == "time" and date:
            is_clock = text.str.contains(r"^\d{1,2}:\d\d")
            text = (texts[date] + " " + text).zip_with(is_clock, text).alias(text.name)
        try:
            column = _with_meaning(text, meaning)
            if column is None:
                column = as_numbers(text)
                if column is None:
                    column, note = one_spelling(text)
                    problems += [Problem(str(origin), n) for n in (note, stray_word(text)) if n]
                column = column.alias(attribute_name(text.name))
                attributes += [column.name] if column.count() else []
        except ValueError as error:
            value, cause = error.args
            place = f", line {lines.filter(text == value)[0]}" if lines is not None else ""
            raise BoxsiftError(f"{origin}{place}: the {text.name} {value!r} {cause}.") from error
        columns.append(column)
    return pl.DataFrame({column.name: column for column in columns}), attributes, problems


def with_columns(
    dataset: Dataset, columns: pl.DataFrame, attributes: Sequence[str], problems: Sequence[Problem]
) -> Dataset:
    """Where the images already have a column, it keeps its values in the cells that are empty."""
    images, names = dataset.images, list(dataset.attributes)
    known = {column_key(name): name for name in dataset.attributes}
    for column in columns:
        name = known.get(column_key(column.name), column.name)
        if name in images.columns:
            pair = [images[name].to_frame(), column.to_frame(name)]
            both = pl.concat(pair, how="vertical_relaxed").to_series()
            images = images.with_columns(both.tail(len(images)).fill_null(both.head(len(images))))
        else:
            images = images.with_columns(column)
        if column.name in attributes and name not in names:
            names.append(name)
    found = tuple(dict.fromkeys([*dataset.problems, *problems]))
    return replace(dataset, images=images, attributes=tuple(names), problems=found)


def group_by(dataset: Dataset, attribute: str) -> Dataset:
    """Images with one value of the attribute form a group. Those without one keep their own."""
    images = dataset.images
    name = attribute if attribute in images.columns else find_column(images.columns, attribute)
    if name is None or images.schema[name].is_nested():
        choices = [*dataset.attributes, *({"sequence"} & set(images.columns))]
        hint = f"It has {', '.join(choices)}." if choices else "Add one with --attributes."
        raise BoxsiftError(f"The dataset has no attribute {attribute!r} to group by. {hint}")
    group = pl.col(name).cast(pl.String).fill_null(pl.col("group"))
    return replace(dataset, images=images.with_columns(group=group))


def _with_meaning(text: pl.Series, meaning: str | None) -> pl.Series | None:
    """None where the column only has the name, as a `time` of `day` and `night` does."""
    column: pl.Series | None = None
    if meaning in ("group", "sequence"):
        column = one_spelling(text)[0]
    elif meaning == "split":
        column = as_splits(text)
    elif meaning == "frame":
        frames = text.cast(pl.Int64, strict=False)
        column = frames if frames.count() == text.count() else None
    elif meaning == "time":
        column = as_times(text)
    elif meaning is not None:
        column = as_angles(text, 90 if meaning == "latitude" else 180)
    return None if column is None or meaning is None else column.alias(meaning)


def match_images(dataset: Dataset, table: pl.DataFrame, key: str, path: Path) -> pl.Series:
    """The image that each row of the table is about."""
    images = dataset.images["image"].to_list()
    locator, row_of = Locator(images), {image: row for row, image in enumerate(images)}
    by_number: dict[str, list[str]] = {}
    if table[key].str.contains(r"^\d+(\.0)?$").any():  # Spreadsheets drop a number's leading zeros.
        for image in images:
            by_number.setdefault(stem_of(image).lstrip("0"), []).append(image)
    split = find_column(table.columns, *_PLAIN_MEANING["split"])
    hints = table[split].fill_null("") if split else [""] * table.height
    rows = []
    for value, hint, line in zip(table[key].fill_null(""), hints, table[LINE], strict=True):
        name = clean_path(value)
        found = locator.candidates(name) if name else []
        if not found and re.fullmatch(r"\d+(\.0)?", name):
            found = by_number.get(name.removesuffix(".0").lstrip("0"), [])
        elif found and found[0] != name and not folder_of(name):
            found = locator.namesakes(name)
        if len(found) > 1 and (wanted := split_of(hint.lower())):
            found = [f for f in found if dataset.images[row_of[f], "split"] == wanted] or found
        if len(found) > 1:
            raise BoxsiftError(
                f"{path}, line {line}: {value} could be {found[0]} or {found[1]}. "
                "Give the folder too."
            )
        rows.append(row_of[found[0]] if found else None)
    return pl.Series(rows, dtype=pl.UInt32)


def _refuse_conflicts(typed: pl.DataFrame, rows: pl.Series, lines: pl.Series, path: Path) -> None:
    if rows.n_unique() == len(rows):
        return
    for column in typed:
        cells = pl.DataFrame({"row": rows, "line": lines, "value": column}).drop_nulls()
        differing = cells.filter(pl.col("value").n_unique().over("row") > 1)
        if differing.height:
            pair = differing.filter(row=differing[0, "row"]).unique(
                "value", keep="first", maintain_order=True
            )
            raise BoxsiftError(
                f"{path}, lines {pair[0, 'line']} and {pair[1, 'line']}: one image has the "
                f"{column.name} {pair[0, 'value']} and {pair[1, 'value']}. Keep one row."
            )
