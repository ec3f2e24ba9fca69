"""Open Images: a CSV of boxes in fractions of the image, and one that names the class codes."""

from collections.abc import Sequence

import polars as pl

from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import images_of_rows
from boxsift.formats.source import IMAGE_ENDING, Source, stem_of
from boxsift.formats.spreadsheet import LINE, find_column, numbers, read_table
from boxsift.wording import counted

SUFFIXES = ("csv", "tsv")

_HEADER = ("ImageID", "LabelName", "XMin", "YMin", "XMax", "YMax")
_CODE = r"^/[mg]/"


def recognise(source: Source) -> list[str]:
    keys = (r"(?i)\bImage[ _]?ID\b", r"(?i)\bLabel[ _]?Name\b", r"(?i)\bX[ _]?Min\b")
    files = source.find(SUFFIXES, *keys)
    return [file for file in files if "MaskPath" not in source.sample(file)]


def read(source: Source, files: Sequence[str]) -> Dataset:
    rows = pl.concat(_read_file(source, file) for file in files)
    # The labels of the whole set are one file, though most people download a few of its images.
    present = pl.col("image").is_in([stem_of(image) for image in source.images])
    have, listed = rows.select(
        pl.col("image").filter(present).n_unique(), all=pl.col("image").n_unique()
    ).row(0)
    if 0 < have < listed / 2:
        rows = rows.filter(present)
        source.report(files[0], f"{counted(listed - have, 'image')} not downloaded: left out")
    if rows["class"].str.contains(_CODE).any():
        rows = rows.with_columns(pl.col("class").replace(_class_names(source, files)))
    images, boxes = images_of_rows(source, rows)
    name = pl.col("image")
    images = images.with_columns(
        image=pl.when(name.str.contains(IMAGE_ENDING)).then(name).otherwise(name + ".jpg")
    )
    in_pixels = (boxes["x2"] > 2).sum() > boxes.height / 2
    return assemble(source, "open_images", images, boxes, fractions=not in_pixels)


def _read_file(source: Source, file: str) -> pl.DataFrame:
    path = source.root / file
    table = read_table(path, is_header=lambda cells: bool(find_column(cells, "XMin")), lines=True)
    columns = []
    for key in _HEADER:
        if not (name := find_column(table.columns, key)):
            raise BoxsiftError(f"{path} has no column {key}. It needs {', '.join(_HEADER)}.")
        columns.append(table[name])
    group = find_column(table.columns, "IsGroupOf")
    corners = dict(zip(CORNERS, (numbers(column, path) for column in columns[2:]), strict=True))
    return pl.DataFrame({"image": columns[0], "class": columns[1], **corners}).with_columns(
        ignore=numbers(table[group], path) == 1 if group else False,
        line=table[LINE],
        label_file=pl.lit(file),
    )


def _class_names(source: Source, files: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for file in source.find(SUFFIXES, r"(?i)/[mg]/\w", anywhere=True):
        if "imageid" not in source.sample(file).lower() and file not in files:
            table = read_table(source.root / file, header=False)
            columns = sorted(table, key=lambda column: -column.str.contains(_CODE).sum())
            names.update(
                pl.DataFrame(columns[:2]).drop_nulls().iter_rows() if table.width > 1 else ()
            )
    if not names:
        source.report(".", "no class-descriptions CSV names the classes: they keep their codes")
    return names
