"""Parses VOC files many times faster than an XML parser can, with the same result.

Once its file name and corners are cut out, nearly every header and object of a dataset is one of a
few texts. Polars does the cutting, and the XML parser reads each distinct text once. A file that
does not come apart cleanly is parsed whole.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from boxsift.dataset.building import CORNERS
from boxsift.formats.json_files import to_json, to_number, to_table
from boxsift.formats.shapes import around
from boxsift.formats.xml_files import Element, child, children, parse_xml, text_of

_TAGS = ("xmin", "ymin", "xmax", "ymax")
_HEAD = {"width": pl.Float64, "height": pl.Float64, "extra": pl.String}
_OBJECT = {"class": pl.String, "extra": pl.String}
_IMAGES = {"image_id": pl.UInt32, "other_name": pl.String, **_HEAD, "fault": pl.String}
_BOXES = {"image_id": pl.UInt32, **_OBJECT, **dict.fromkeys(CORNERS, pl.Float64)}
_HOLE = "<cut-out/>"
# Comments may hold objects, and only the parser knows encodings other than UTF-8.
_FOR_THE_PARSER = "<!|<objects|\ufffd|encoding=[\"'][^uU]"


def parse_files(contents: Sequence[bytes]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each file, with its `fault` if it is broken, and a row for each object."""
    images, boxes = _cut_up(contents)
    odd = sorted(set(range(len(contents))) - set(images["image_id"].to_list()))
    if odd:
        whole_images, whole_boxes = parse_whole(contents, odd)
        images = pl.concat([images, whole_images]).sort("image_id")
        boxes = pl.concat([boxes, whole_boxes]).sort("image_id", maintain_order=True)
    return images.drop("image_id"), boxes


def parse_whole(
    contents: Sequence[bytes], rows: Sequence[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    images, boxes = [], []
    for row in rows:
        try:
            root = parse_xml(contents[row].strip() or b"<annotation/>")
            head = _head(root)
            objects = [o for o in root.iterfind("object") if text_of(o, "deleted") != "1"]
            objects += root.findall("objects/object")
            boxes += [(row, *_object(element), *_corners(element)) for element in objects]
            images.append((row, text_of(root, "filename"), *head, None))
        except ValueError as error:
            images.append((row, None, None, None, None, str(error)))
    return to_table(images, _IMAGES), to_table(boxes, _BOXES)


def _head(root: Element) -> tuple[Any, ...]:
    if root.tag != "annotation":
        raise ValueError(f"its root is <{root.tag}>, not <annotation>")
    size = (to_number(root.findtext(f"size/{side}")) for side in ("width", "height"))
    modelled = ("folder", "filename", "path", "size", "object", "objects", "cut-out")
    return (*size, to_json(children(root, modelled)))


def _object(element: Element) -> tuple[Any, ...]:
    return text_of(element, "name"), to_json(children(element, ("name", "bndbox", "cut-out")))


def _corners(element: Element) -> Sequence[float | None]:
    if (box := child(element, "bndbox")) is not None:
        sides = {side.tag: side.text for side in reversed(box)}
        return [to_number(sides.get(tag)) for tag in _TAGS]
    # LabelMe's XML, as CVAT exports it, has polygons in edges that count from 0.
    points = [(pt.findtext("x"), pt.findtext("y")) for pt in element.iterfind("polygon/pt")]
    x1, y1, x2, y2 = around(points)
    return x1 + 1, y1 + 1, x2, y2


def _cut_up(contents: Sequence[bytes]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the files that come apart cleanly."""
    texts = pl.Series("text", [data.decode(errors="replace") for data in contents], pl.String)
    text = pl.col("text")
    files = texts.to_frame().with_row_index("image_id")
    files = files.filter(~text.str.contains(_FOR_THE_PARSER))
    files = files.with_columns(text.str.split("<object>"))
    objects = files.select("image_id", text.list.slice(1)).explode("text").drop_nulls()
    objects = _cut(objects, "text", "<bndbox>", "before", "rest")
    objects = _cut(objects, "rest", "</bndbox>", "corners", "rest")
    objects = _cut(objects, "rest", "</object>", "after", "between")
    kinds = objects.select(pl.concat_str("before", "after", separator=_HOLE)).to_series()
    boxes = pl.concat(
        [
            objects.select("image_id"),
            _look_up(kinds, _parse_object, _OBJECT),
            _cut_corners(objects["corners"]),
        ],
        how="horizontal",
    )
    unclear = boxes.filter(pl.any_horizontal(pl.col("class", *CORNERS).is_null()))["image_id"]

    between = objects.select("image_id", pl.col("between").str.strip_chars())
    rest = (
        between.filter(pl.col("between") != "")
        .group_by("image_id")
        .agg(pl.col("between").str.join())
    )
    heads = files.select("image_id", head=text.list.first(), has_objects=text.list.len() > 1)
    heads = heads.join(rest, on="image_id", how="left", maintain_order="left")
    hole = pl.when("has_objects").then(pl.lit(_HOLE))
    head = pl.concat_str("head", hole, "between", ignore_nulls=True)
    name = r"<filename>([^<&]*)</filename>"
    heads = heads.select(
        "image_id",
        other_name=head.str.extract(name).str.strip_chars().replace("", None),
        head=head.str.replace(name, "").str.replace(r"<path>[^<]*</path>", ""),
    )
    images = heads.hstack(_look_up(heads["head"], _parse_head, {**_HEAD, "clear": pl.Boolean}))
    images = images.filter("clear", ~pl.col("image_id").is_in(unclear.implode()))
    if images.height < len(contents):
        boxes = boxes.filter(pl.col("image_id").is_in(images["image_id"].implode()))
    return images.with_columns(fault=pl.lit(None, pl.String)).select(*_IMAGES), boxes


def _cut(table: pl.DataFrame, column: str, at: str, *names: str) -> pl.DataFrame:
    parts = table[column].str.splitn(at, 2).struct.rename_fields(list(names)).struct.unnest()
    return table.drop(column).hstack(parts)


def _cut_corners(boxes: pl.Series) -> pl.DataFrame:
    """The four numbers, in whichever order they stand, or nulls."""
    parts = boxes.str.splitn("<", 10).struct.unnest()
    opened = [pl.nth(index) for index in (1, 3, 5, 7)]
    table = parts.select(
        *(part.str.head(5).alias(f"tag{i}") for i, part in enumerate(opened)),
        *(
            part.str.slice(5).cast(pl.Float64, strict=False).alias(f"value{i}")
            for i, part in enumerate(opened)
        ),
        complete=pl.nth(8).is_not_null() & pl.nth(9).is_null(),
    )
    return table.select(
        pl.coalesce(
            pl.when("complete", pl.col(f"tag{i}") == f"{tag}>").then(f"value{i}") for i in range(4)
        ).alias(corner)
        for tag, corner in zip(_TAGS, CORNERS, strict=True)
    )


def _look_up(
    texts: pl.Series, parse: Callable[[str], tuple[Any, ...]], schema: Mapping[str, Any]
) -> pl.DataFrame:
    """A row for each text, of nulls where `parse` refuses it."""
    distinct = texts.drop_nulls().unique()
    rows = []
    for text in distinct:
        try:
            rows.append(parse(text))
        except ValueError:
            rows.append((None,) * len(schema))
    numbers = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    index = texts.replace_strict(distinct, numbers, default=None, return_dtype=pl.UInt32)
    return to_table(rows, schema).select(pl.all().gather(index))


@lru_cache(maxsize=4096)
def _parse_object(text: str) -> tuple[Any, ...]:
    element = parse_xml(f"<object>{text}</object>".encode())
    if child(element, "cut-out") is None or child(element, "deleted") is not None:
        raise ValueError("the box was a part's")
    return _object(element)


@lru_cache(maxsize=4096)
def _parse_head(text: str) -> tuple[Any, ...]:
    root = parse_xml(text.encode())
    if any(root.find(path) is not None for path in (".//object", "*//cut-out", "filename")):
        raise ValueError("not all was cut out where it should be")
    return (*_head(root), True)
