"""A plain table with a row for each box. Its header says what the columns are."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.assembling import assemble
from boxsift.formats.attributes import IMAGE_KEYS, SPLIT_KEYS, typed_columns
from boxsift.formats.cells import one_spelling_of_words
from boxsift.formats.columns import images_of_rows
from boxsift.formats.locating import Locator
from boxsift.formats.source import IMAGE_ENDING, IMAGE_SUFFIXES, Source, by_folder
from boxsift.formats.split_lists import PRECEDENCE
from boxsift.formats.splits import split_of
from boxsift.formats.spreadsheet import (
    LINE,
    column_key,
    find_column,
    find_start,
    numbers,
    read_table,
)

SUFFIXES = ("csv", "tsv")

_CLASS_KEYS = (
    "class_name category_name label_name class label category name type class_id category_id"
)
_LEFT = "xmin x1 left xtl x0 minx bbox_left bbox_x box_x bbox_x1 upper_left_corner_x x"
_TOP = "ymin y1 top ytl y0 miny bbox_top bbox_y box_y bbox_y1 upper_left_corner_y y"
_RIGHT = "xmax x2 right xbr maxx bbox_x2 lower_right_corner_x"
_BOTTOM = "ymax y2 bottom ybr maxy bbox_y2 lower_right_corner_y"
_WIDTH = "bbox_width box_width bbox_w box_w w width"
_HEIGHT = "bbox_height box_height bbox_h box_h h height"
_LAYOUTS = (
    ("corners", ("x0", "y0", "x1", "y1")),
    ("corners", (_LEFT, _TOP, _RIGHT, _BOTTOM)),
    (
        "centre",
        (
            "cx x_center center_x x_centre centre_x xc",
            "cy y_center center_y y_centre centre_y yc",
            _WIDTH,
            _HEIGHT,
        ),
    ),
    ("size", (_LEFT, _TOP, _WIDTH, _HEIGHT)),
    ("size", ("bbox box",)),
)
_IMAGE_SIZE = {
    "width": "image_width img_width img_w width",
    "height": "image_height img_height img_h height",
}
_CROWD = "iscrowd crowd ignore"
_OF_A_BOX = re.compile(
    r"|id|index|unnamed0|column\d+|.*(class|category|label|box|annotation|track).*"
    r"|area|score|conf(idence)?|(is)?(occluded|truncated|difficult)|pose|depth"
)
# Keras RetinaNet's, Roboflow's and SKU-110K's rows, which have no header.
_BARE_ROW = (
    r"(?im)^[^,;\n]+\.(jpe?g|png|bmp|tiff?|webp)\"?([,;] ?-?[\d.]+){4}[,;][^,;\n]+([,;]\d+)*$"
)
_FILE_CELL = re.compile(rf"(?im)\.({'|'.join(IMAGE_SUFFIXES)})\"? *([,;\t]|$)")
_BARE_NAMES = ("image", "xmin", "ymin", "xmax", "ymax", "class")


def recognise(source: Source) -> list[str]:
    files = source.find(SUFFIXES)
    files = [
        file
        for file in files
        if _has_header(source, file) or re.search(_BARE_ROW, source.sample(file))
    ]
    scored = re.compile(r"(?i)\A[^\n]*\b(score|conf|confidence)\b")  # a detector's output
    return [file for file in files if not scored.search(source.sample(file))] or files


def read(source: Source, files: Sequence[str]) -> Dataset:
    rows = pl.concat((_read_file(source, file) for file in files), how="diagonal")
    others = [name for name in rows.columns if name.startswith("+")]
    if split := find_column(others, *SPLIT_KEYS):
        rows = _apart_by_split(source, rows, split)
    # A column describes images if it never varies within one.
    varies = rows.group_by("label_file", "image").agg(pl.col(others).drop_nulls().n_unique() > 1)
    of_images = [name for name in others if not varies[name].any()]
    rows = rows.drop(set(others) - set(of_images))
    images, boxes = images_of_rows(source, rows, ["width", "height", *of_images])
    texts = images.select(of_images).rename(lambda name: name[1:])
    typed, attributes, problems = typed_columns(texts, source.root / files[0])
    source.problems += [replace(problem, file=files[0]) for problem in problems]
    images = images.drop(of_images).with_columns(typed.get_columns())
    # A row with only a name lists an image without objects.
    boxes = boxes.filter("has_box").drop("has_box")
    classes, note = one_spelling_of_words(boxes["class"])  # People type these.
    boxes = boxes.with_columns(classes)
    if note:
        source.report(files[0], note)
    largest = boxes.select(pl.max_horizontal(CORNERS)).to_series()
    fractions = (largest <= 1.01).sum() > 0.9 * boxes.height
    # Few tables list their empty images. In a split's own folder the others can be nothing else.
    by_split = all(map(source.split_of, by_folder(source.images)))
    return assemble(
        source,
        "csv",
        images,
        boxes,
        fractions=fractions,
        add_unlisted=by_split,
        attributes=attributes,
    )


def _apart_by_split(source: Source, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A name in two splits means two images, unless only one file has it."""
    word, key = pl.col(column), ("label_file", "image")
    ranks = {
        each: PRECEDENCE[split_of(each.lower())] for each in rows[column].drop_nulls().unique()
    }
    rank = word.replace_strict(ranks, default=None, return_dtype=pl.Int64)
    names = rows.filter(rank.drop_nulls().n_unique().over(key) > 1)["image"].drop_nulls().unique()
    if names.is_empty():
        return rows
    locator = Locator(source.images)
    single = sorted(name for name in names if len(locator.namesakes(name)) == 1)
    faults = pl.DataFrame({"file": single}, {"file": pl.String})
    source.report_rows(faults, "image", "in two splits: kept in the held-out one")
    image = pl.col("image")
    apart = image.is_in(sorted(set(names) - set(single))) & word.is_not_null()
    return rows.with_columns(
        pl.when(image.is_in(single)).then(word.get(rank.arg_min()).over(key)).otherwise(word),
        image=pl.when(apart).then(word + "/" + image).otherwise(image),
    )


def _find(columns: Collection[str], keys: str) -> str | None:
    return find_column(columns, *keys.split())


def _layout(columns: Collection[str]) -> tuple[str, list[str]] | None:
    for kind, keys in _LAYOUTS:
        names = [name for some in keys if (name := _find(columns, some))]
        if len(names) == len(keys):
            return kind, names
    return None


def _is_header(cells: Collection[str]) -> bool:
    """An image column of an unusual name is known by its cells, but only beside a box's columns."""
    return bool(_layout(cells)) and (len(cells) > 4 or bool(find_column(cells, *IMAGE_KEYS)))


def _has_header(source: Source, file: str) -> bool:
    text = source.sample(file)
    separator, line = find_start(text, _is_header)
    cells = text.split("\n")[line].split(separator)
    return _is_header(cells) and bool(find_column(cells, *IMAGE_KEYS) or _FILE_CELL.search(text))


def _image_column(table: pl.DataFrame) -> str | None:
    """The first column of file names, unless one that is headed as the image's holds them too."""
    named = find_column(table.columns, *IMAGE_KEYS)
    head = table.drop(LINE).head(100)
    files = [c.name for c in head if c.str.contains(IMAGE_ENDING).sum() > c.count() / 2]
    return files[0] if files and named not in files else named


def _read_table(source: Source, file: str) -> pl.DataFrame:
    path = source.root / file
    if _has_header(source, file) or not re.search(_BARE_ROW, source.sample(file)):
        return read_table(path, is_header=_is_header, lines=True)
    table = read_table(path, header=False, lines=True)
    return table.rename(dict(zip(table.columns[1:], _BARE_NAMES, strict=False)))


def _read_file(source: Source, file: str) -> pl.DataFrame:
    """The modelled columns, then the others with `+` before their names."""
    path, table = source.root / file, _read_table(source, file)
    image, layout = _image_column(table), _layout(table.columns)
    if not image or not layout:
        raise _unknown_columns(path, table.drop(LINE).columns)
    kind, names = layout
    table, cells = _listed_boxes(table, names[0]) if len(names) == 1 else (table, table[names])
    a, b, c, d = (numbers(column, path) for column in cells)
    corners = {
        "corners": (a, b, c, d),
        "size": (a, b, a + c, b + d),
        "centre": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
    }[kind]
    rest = table.drop(LINE, image, *names)
    columns = {
        "image": table[image],
        "line": table[LINE],
        **dict(zip(CORNERS, corners, strict=True)),
    }
    label, crowd = _find(rest.columns, _CLASS_KEYS), _find(rest.columns, _CROWD)
    for side, keys in _IMAGE_SIZE.items():
        name = _find(rest.columns, keys)
        columns[side] = numbers(rest.drop_in_place(name), path) if name else a.clear(len(a))
    others = [
        n
        for n in rest.columns
        if n not in (label, crowd) and not _OF_A_BOX.fullmatch(column_key(n))
    ]
    return pl.DataFrame(columns | {f"+{name}": rest[name] for name in others}).with_columns(
        (rest[label] if label else pl.lit("object")).alias("class"),
        ignore=rest[crowd].str.to_lowercase().is_in(["1", "true", "yes"]) if crowd else False,
        has_box=cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series(),
        label_file=pl.lit(file),
    )


def _listed_boxes(table: pl.DataFrame, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each box of cells such as `[1, 2, 3, 4]` or lists of them, and its four numbers."""
    cell = pl.col(name)
    table = table.with_columns(cell.fill_null("").str.replace_all(r"[\])]\s*[,;]?\s*[\[(]", "|"))
    table = table.with_columns(cell.str.split("|")).explode(name)
    text = pl.when(cell.str.contains(";")).then(cell.str.replace_all(",", ".")).otherwise(cell)
    parts = text.str.extract_all(r"-?[\d.]+(?:[eE][-+]?\d+)?").list
    # A fifth number is a score. With more, the last side stays empty, so that the row is reported.
    sides = [parts.get(i, null_on_oob=True).alias(str(i)) for i in range(4)]
    return table, table.select(*sides[:3], pl.when(parts.len() <= 5).then(sides[3]))


def _unknown_columns(path: Path, columns: list[str]) -> BoxsiftError:
    return BoxsiftError(
        f"{path}: cannot tell the image and the box among the columns {', '.join(columns[:20])}. "
        "Name them image, class, xmin, ymin, xmax and ymax."
    )
