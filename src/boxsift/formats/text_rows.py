"""Reads many small text files as one table of lines."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import polars as pl

from boxsift import limits
from boxsift.errors import BoxsiftError
from boxsift.formats.source import Source, by_folder, stem_of
from boxsift.formats.split_lists import LIST_NAME, labels_an_image
from boxsift.formats.texts import not_text
from boxsift.progress import progress
from boxsift.wording import counted

_NOTES = r"(readme|licen[cs]e|requirements|notes?)(\.[^/]*)?\.txt"
_LABEL_FOLDER = re.compile(r"(?i)label|annot|train|val|test")
_MOST_EMPTY_FILES = 2000  # looked at in a folder, in search of one with rows
_BATCH = 10_000  # files parsed at once, which bounds the memory for their text


def find_label_texts(source: Source, row: str, not_labels: str = "") -> list[str]:
    """The text files of each folder in which some have a line that matches `row`.

    Empty files, which say that an image has no objects, match nothing and must be taken too.
    """
    others = set(source.named("|".join(filter(None, (_NOTES, LIST_NAME, not_labels))), "txt"))
    search = re.compile(row).search
    others = {file for file in others if not labels_an_image(source, file)}
    folders = by_folder(f for f in source.in_scope(source.files("txt")) if f not in others)
    verdicts = {}
    for folder, files in folders.items():
        spread = dict.fromkeys([*files[:: len(files) // 16 + 1], *files[:_MOST_EMPTY_FILES]])
        filled = islice(filter(None, (source.sample(file).strip() for file in spread)), 16)
        verdicts[folder] = [bool(search(sample)) for sample in filled]
    if not any(map(any, verdicts.values())):
        return []
    return [
        file
        for folder, seen in verdicts.items()
        if any(seen) or (not seen and _LABEL_FOLDER.search(folder))
        for file in folders[folder]
    ]


def parse_lines(
    source: Source,
    files: Sequence[str],
    parse: Callable[[pl.DataFrame], pl.DataFrame],
    expected: str,
) -> pl.DataFrame:
    """The rows that `parse` makes of the lines that are not empty.

    `parse` gets `file` (an index into `files`), `line` and trimmed `text`, and adds `valid`. Rows
    that are not valid are reported as not being `expected`; if no row is, that is an error.
    """
    parts = []
    with progress("Reading labels", len(files)) as advance:
        for start in range(0, max(len(files), 1), _BATCH):
            batch = files[start : start + _BATCH]
            lines = _lines([data.decode(errors="replace") for data in source.read(batch)], start)
            _refuse_unreadable(source, files, lines)
            parts.append(parse(lines).drop("text", strict=False))
            advance(len(batch))
    rows = pl.concat(parts).with_columns(pl.col("valid").fill_null(False))
    if rows["valid"].all():
        return rows.drop("valid")
    faults = rows.filter(~pl.col("valid")).select(
        file=pl.lit(pl.Series(files)).gather("file"), place=pl.format("line {}", "line")
    )
    if faults.height == rows.height:
        file, place = faults.row(0)
        raise BoxsiftError(
            f"{source.root / file}, {place}: expected {expected}, "
            f"but none of the {counted(rows.height, 'row')} of labels is that."
        )
    source.report_rows(faults, "row", f"not of the form {expected}: dropped")
    return rows.filter("valid").drop("valid")


def split_fields(text: pl.Series, separator: str, names: Sequence[str]) -> pl.DataFrame:
    """Columns of the first fields. The last name takes the rest of the line."""
    if separator != " ":
        text = text.str.replace_all(r"\s*;\s*|\s*,\s+|\s+,?", separator)
        text = text.str.replace_all('"', "", literal=True)
    elif text.str.contains(r"[\t,;\xa0]|  ").any():
        # A comma is a decimal comma, unless a space follows it or the row has no spaces.
        text = text.str.replace_all(r";\s*|,?\s+", " ")
        spaced = text.str.contains(" ", literal=True)
        text = text.str.replace_all(",", ".").zip_with(spaced, text.str.replace_all(",", " "))
    return text.str.splitn(separator, len(names)).struct.rename_fields(list(names)).struct.unnest()


def parse_listed_boxes(lines: pl.DataFrame, fields: Sequence[str], needed: str) -> pl.DataFrame:
    """Rows of numbers with commas between, among them `left`, `top`, `width` and `height`.

    The others are integers. A row is valid if it has all fields up to the one that is `needed`.
    """
    sides = ("left", "top", "width", "height")
    rows = split_fields(lines["text"], ",", (*fields, "rest")).drop("rest")
    rows = rows.cast(pl.Float64, strict=False).with_columns(
        pl.exclude(sides).cast(pl.Int64, strict=False)
    )
    left, top, width, height = map(pl.col, sides)
    valid = pl.all_horizontal(pl.col(fields[: fields.index(needed) + 1]).is_not_null())
    rows = rows.with_columns(
        pl.col("^track$").cast(pl.String),
        x1=left,
        y1=top,
        x2=left + width,
        y2=top + height,
        valid=valid,
    )
    return lines.hstack(rows.drop(sides))


def _refuse_unreadable(source: Source, files: Sequence[str], lines: pl.DataFrame) -> None:
    """Labels must be UTF-8. A comment need not be, nor a note that lies among images' labels."""
    text = pl.col("text")
    for file, line, _ in lines.filter(text.str.len_chars() > limits.LINE.most).iter_rows():
        raise limits.LINE.error(f"{source.root / files[file]}, line {line}")
    garbled = lines.filter(text.str.contains_any(["\ufffd", "\0"]))
    if garbled.is_empty():
        return
    labelling = set(map(stem_of, source.images)) & set(map(stem_of, files))
    for file, line, _ in garbled.iter_rows():
        if not labelling or stem_of(files[file]) in labelling:
            raise not_text(f"{source.root / files[file]}, line {line}")


def _lines(texts: list[str], first_file: int) -> pl.DataFrame:
    text = pl.col("text")
    table = pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("file", first_file)
    # Files that were joined have a byte order mark at each joint.
    plain = text.str.replace_many(["\r\n", "\r", "\ufeff"], ["\n", "\n", ""], leftmost=True)
    return (
        table.with_columns(plain.str.split("\n"))
        .with_columns(line=pl.int_ranges(1, text.list.len() + 1, dtype=pl.UInt32))
        .explode("text", "line")
        .with_columns(text.str.strip_chars())
        .filter(text != "", ~text.str.starts_with("#"))
        .select("file", "line", "text")
    )
