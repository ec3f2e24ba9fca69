"""Reads a table as spreadsheets and people save it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from boxsift import limits
from boxsift.errors import BoxsiftError
from boxsift.formats.cells import as_numbers
from boxsift.formats.texts import read_text

LINE = "#line"  # the column that holds each row's line number
_MOST_TITLE_ROWS = 50
_NOTHING = ["", "```", "```csv"]  # a table that was pasted from a chat has a fence
_SEPARATORS = ",;\t|"


def column_key(name: str) -> str:
    """What is left of a header when case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", name.casefold())


def column_name(name: str) -> str:
    """A name that Polars does not take for a pattern."""
    return "_" + name if name in ("", "*") or name.startswith("^") else name


def find_column(columns: Collection[str], *keys: str) -> str | None:
    """The header that matches the earliest of `keys`."""
    by_key = {column_key(name): name for name in reversed(list(columns)) if name != LINE}
    return next((by_key[key] for key in map(column_key, keys) if key in by_key), None)


def read_table(
    path: Path,
    *,
    header: bool = True,
    is_header: Callable[[list[str]], bool] | None = None,
    lines: bool = False,
) -> pl.DataFrame:
    """Every cell as trimmed text, or null where it is empty.

    The separator is a comma, semicolon, tab or bar. Titles above the table, empty rows, repeated
    headers and empty unnamed columns are left out. `is_header` picks the header among the first
    rows; without it, or if it picks none, the header is the first row as wide as the table.
    Columns without a header are `column_1`, `column_2`... `lines` adds the column `LINE`.
    """
    text = read_text(Path(path))
    separator, first_line = find_start(text, is_header)
    rows = _parse(path, text, separator, first_line)
    cells = pl.exclude(LINE)
    rows = rows.with_columns(cells.str.strip_chars().replace(_NOTHING, None))
    rows = rows.filter(pl.any_horizontal(cells.is_not_null()))
    if rows.is_empty():
        raise BoxsiftError(f"{path} is empty.")
    if header:
        rows = _name_columns(path, rows)
    unused = [c.name for c in rows if c.name.startswith("column_") and c.null_count() == len(c)]
    return rows.drop(unused if lines else [*unused, LINE])


def find_start(text: str, is_header: Callable[[list[str]], bool] | None = None) -> tuple[str, int]:
    """The separator of a table, and the number of lines above its first row."""
    head = text[:200_000]
    best = (0, ",", 0)
    for separator in _SEPARATORS:
        try:
            rows = list(islice(_records(head, separator), 2 * _MOST_TITLE_ROWS))
        except csv.Error:
            continue
        rows = [(at, cells) for at, cells in rows if any(cells) and not _is_hint(cells, separator)]
        for at, cells in rows:
            if is_header and len(cells) > 1 and is_header(cells):
                return separator, at
        widths = [len(cells) for _, cells in rows if len(cells) > 1]
        if not widths:
            continue
        width = max(set(widths), key=lambda w: (widths.count(w), w))
        wide = [(at, sum(map(bool, cells))) for at, cells in rows if len(cells) >= width]
        start = next((at for at, filled in wide if filled > 1), wide[0][0])
        # Decimal commas split rows too, but not the header, so the count of rows decides.
        best = max(best, (widths.count(width), separator, start), key=lambda choice: choice[0])
    return best[1:]


def numbers(column: pl.Series, path: Path) -> pl.Series:
    """Cells as floats, null where they are not numbers."""
    plain = column.cast(pl.Float64, strict=False)
    if plain.null_count() == column.null_count():
        return plain
    text = column.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    loose = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if text.str.contains(r"^\d{3}[.,]\d{3}$").any():  # no image is 100,000 pixels wide
        return loose
    try:
        grouped = as_numbers(text.str.extract(r"^([-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)$"))
    except ValueError as error:
        value, cause = error.args
        raise BoxsiftError(f"{path}: the {column.name} {value!r} {cause}.") from error
    # Where the column has no one way of writing them, a comma can only be a decimal comma.
    return loose if grouped is None else grouped.cast(pl.Float64).fill_null(loose)


def _is_hint(cells: list[str], separator: str) -> bool:
    return separator.join(cells).lower().startswith("sep=")  # Excel's note of the separator


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of lines above it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE.most))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    above = 0
    for cells in reader:
        yield above, [cell.strip() for cell in cells]
        above = reader.line_num


def _parse(path: Path, text: str, separator: str, first_line: int) -> pl.DataFrame:
    body = text.split("\n", first_line)[-1]

    def check_size(width: int, height: int) -> None:
        limits.COLUMNS.check(width, path)
        # A cell that is there takes at least a character, and one that is not takes memory too.
        limits.MISSING_CELLS.check(width * height - len(body), path)

    if '"' not in body:
        check_size(body.partition("\n")[0].count(separator) + 1, body.count("\n"))
        try:
            table = pl.read_csv(
                body.encode(), separator=separator, has_header=False, infer_schema=False
            )
            table.columns = [f"column_{index + 1}" for index in range(table.width)]
            return table.with_row_index(LINE, first_line + 1)
        except pl.exceptions.PolarsError:
            pass  # Rows of unequal length, which the csv module takes.
    try:
        records = list(_records(body, separator))
    except csv.Error as error:
        raise BoxsiftError(f"{path}: not a valid table: {error}. Check its quotes.") from error
    if records and body.count('"') % 2 and any("\n" in cell for cell in records[-1][1]):
        line = first_line + records[-1][0] + 1
        raise BoxsiftError(f"{path}, line {line}: a quote is opened and never closed.")
    width = max((len(cells) for _, cells in records), default=1)
    check_size(width, len(records))
    columns = {
        f"column_{index + 1}": [row[index] if index < len(row) else None for _, row in records]
        for index in range(max(width, 1))
    }
    line_numbers = pl.Series(LINE, [first_line + at + 1 for at, _ in records], pl.UInt32)
    table = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return table.insert_column(0, line_numbers)


def _name_columns(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    titles = rows.drop(LINE).row(0, named=True)
    names = {old: column_name(" ".join(title.split())) for old, title in titles.items() if title}
    seen = {LINE, *(titles.keys() - names.keys())}
    for name in names.values():
        if name in seen:
            raise BoxsiftError(f"{path}, line {rows[0, LINE]}: two columns are named {name!r}.")
        seen.add(name)
    is_header = pl.all_horizontal(pl.col(old).eq_missing(titles[old]) for old in names)
    rows = rows.filter(~is_header)
    beyond = list(titles)[list(titles).index(list(names)[-1]) + 1 :]
    if beyond and (long := rows.filter(pl.any_horizontal(pl.col(beyond).is_not_null()))).height:
        raise BoxsiftError(
            f"{path}, line {long[0, LINE]}: more cells than the header has names. "
            "Name every column, and put quotes round values that hold the separator."
        )
    return pl.DataFrame([column.alias(names.get(column.name, column.name)) for column in rows])
