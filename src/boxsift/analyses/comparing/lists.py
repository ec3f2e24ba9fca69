"""A user's own list of images: a text file, a table, what `pick --json` printed, or names."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import msgspec
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.attributes import IMAGE_KEYS, match_images
from boxsift.formats.spreadsheet import LINE, find_column, read_table
from boxsift.formats.texts import read_text
from boxsift.wording import counted

File = str | PathLike[str]
Lists = File | Sequence[File] | Mapping[str, File | Sequence[str]]
_IMAGE_FILE = re.compile(r"(?i)\.(jpe?g|png|bmp|webp|tiff?)\b")
_FILLER = " \t,;|"  # what a spreadsheet leaves round a single column


class _Printed(msgspec.Struct):
    images: list[str]


def read_lists(dataset: Dataset, lists: Lists, taken: Sequence[str]) -> dict[str, pl.Series]:
    """Each list's `image_id`s in its own order, without repeats. A file is named by its stem."""
    if isinstance(lists, Mapping):
        named = list(lists.items())
    else:
        files = [lists] if isinstance(lists, str | PathLike) else lists
        named = [(Path(file).stem, file) for file in files]
    found: dict[str, pl.Series] = {}
    for name, given in named:
        while name in found or name in taken:
            name += " (list)"
        if isinstance(given, str | PathLike):
            source = Path(given).expanduser()
            table = _read(source)
        else:
            source, table = Path(f"The list {name!r}"), _numbered([str(each) for each in given])
        found[name] = _ids(dataset, table, source)
    return found


def _read(path: Path) -> pl.DataFrame:
    """The columns `image` and `LINE`."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BoxsiftError(f"{path} is a workbook. Save its sheet as CSV (UTF-8).")
    text = read_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith(("{", '["', "[\n")):
        try:
            found = msgspec.json.decode(text, type=list[str] | _Printed)
        except msgspec.DecodeError as error:
            raise BoxsiftError(
                f"{path}: not a JSON list of names, or an object with one as `images`: {error}."
            ) from error
        return _numbered(found if isinstance(found, list) else found.images)
    lines = [line.strip(_FILLER) for line in text.split("\n")]
    if sum(bool(re.search(r"[,;|\t]", line)) for line in lines) * 2 > sum(map(bool, lines)):
        table = read_table(path, is_header=lambda c: bool(find_column(c, *IMAGE_KEYS)), lines=True)
        if not (key := find_column(table.columns, *IMAGE_KEYS)):
            table = read_table(path, header=False, lines=True)
            cells = table.drop(LINE)
            key = max(cells, key=lambda c: c.str.contains(_IMAGE_FILE.pattern).sum()).name
        return table.select(LINE, image=key)
    return _numbered([re.sub(r"""^(["'])(.*)\1$""", r"\2", line) for line in lines])


def _numbered(names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({"image": names}, {"image": pl.String}).with_row_index(LINE, 1)


def _ids(dataset: Dataset, table: pl.DataFrame, source: Path) -> pl.Series:
    table = table.filter(pl.col("image") != "")
    table = table.with_columns(row=match_images(dataset, table, "image", source))
    if not table["row"].count():
        raise BoxsiftError(
            f"{source}: nothing in it names an image of the dataset. Those are like "
            f"{dataset.images['image'].first()!r}."
        )
    image, is_known = pl.col("image"), pl.col("row").is_not_null()
    is_title = (is_known.cum_sum() == 0) & ~image.str.contains(_IMAGE_FILE.pattern)
    is_remark = image.str.starts_with("#") | image.is_in(image.filter(is_title).implode())
    if (unknown := table.filter(~is_known & ~is_remark)).height:
        raise BoxsiftError(
            f"{source}, line {unknown[0, LINE]}: {unknown[0, 'image']!r} is not in the dataset "
            f"({counted(unknown.height, 'such name')} in all)."
        )
    return dataset.images["image_id"].gather(table["row"].drop_nulls().unique(maintain_order=True))
