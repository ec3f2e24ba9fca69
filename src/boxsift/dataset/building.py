"""Makes a valid `Dataset` from loose tables, and says what it had to change."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from boxsift import limits
from boxsift.dataset.model import BOX_SCHEMA, IMAGE_SCHEMA, Dataset, Problem
from boxsift.dataset.problems import summarise

CORNERS = ("x1", "y1", "x2", "y2")
# Rounding, and the formats' disagreement on whether an edge is inclusive, move a side this far.
EDGE_TOLERANCE = 1.0

Table = pl.DataFrame | Mapping[str, Sequence[Any]]


def build_dataset(
    root: Path,
    format: str,
    images: Table,
    boxes: Table | None = None,
    *,
    classes: Sequence[str] | None = None,
    class_ids: Sequence[int | str] | None = None,
    attributes: Sequence[str] = (),
    problems: Iterable[Problem] = (),
    extra: Mapping[str, Any] | None = None,
    label_map: Mapping[str, str | None] | None = None,
) -> Dataset:
    """A dataset of these images, in this order, numbered from 0.

    `images` needs only `image`, and `boxes` only `class`, the corners, and `image_id` or `image`.
    A box's `image_id` is a value of the images' unique `image_id` or, if they have none, a row
    number. Other columns of the schemas are filled in, and further columns are kept, except two
    that only serve to word problems: the images' `label_file` and the boxes' `line`.

    Inverted boxes are turned round and boxes that cross the image's edge are clipped. Those with
    no image, class, numbers or area are dropped. All of it is counted in `problems`. Classes that
    `classes` lacks are added in sorted order; `class_ids` and `coco_id` count from 1 by default.
    """
    images = pl.DataFrame(images, strict=False)
    boxes = pl.DataFrame(boxes, strict=False)
    found = list(problems)
    boxes = conform(_link(boxes, images), BOX_SCHEMA)
    images = conform(images.drop("image_id", strict=False).with_row_index("image_id"), IMAGE_SCHEMA)
    images = images.with_columns(
        pl.col("coco_id").fill_null((pl.col("image_id") + 1).cast(pl.String)),
        pl.col("unlabelled").fill_null([]),
        *(pl.when(pl.col(side) > 0).then(side).alias(side) for side in ("width", "height")),
    )
    _refuse_crowded(root, boxes, images)
    boxes, mended = _repair(boxes, images, found)
    if not boxes["image_id"].is_sorted():
        boxes = boxes.sort("image_id", maintain_order=True)
    names = list(classes or ())
    names += sorted(set(boxes["class"].drop_nulls().unique()) - set(names))
    limits.CLASSES.check(len(names), root)
    ids = list(class_ids or ())
    first_free = max((id_ for id_ in ids if isinstance(id_, int)), default=0) + 1
    ids += range(first_free, first_free + len(names) - len(ids))
    return Dataset(
        root=Path(root),
        format=format,
        images=images.drop("label_file", strict=False),
        boxes=boxes.drop("line", strict=False),
        classes=tuple(names),
        class_ids=tuple(ids),
        attributes=tuple(attributes),
        problems=tuple(found),
        extra=dict(extra or {}),
        label_map=label_map,
        mended=mended,
    )


def _link(boxes: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Sets each box's `image_id` to its image's row, or to null."""
    if boxes.is_empty():
        return boxes.drop("image", strict=False)
    key = "image_id" if "image_id" in boxes.columns else "image"
    if key not in images.columns:
        row = pl.col(key)
        return boxes.with_columns(pl.when(row.is_between(0, images.height - 1)).then(row))
    rows = images.select(pl.col(key).cast(boxes.schema[key])).with_row_index("row")
    linked = boxes.select(key).join(rows, on=key, how="left", maintain_order="left")
    return boxes.drop(key).with_columns(image_id=linked["row"])


def conform(table: pl.DataFrame, schema: Mapping[str, Any]) -> pl.DataFrame:
    """The schema's columns first, in their types, then the others."""
    columns = [
        table[name].cast(dtype, strict=False)
        if name in table.columns
        else pl.Series(name, dtype=dtype).extend_constant(None, table.height)
        for name, dtype in schema.items()
    ]
    return pl.DataFrame(columns + [column for column in table if column.name not in schema])


def _refuse_crowded(root: Path, boxes: pl.DataFrame, images: pl.DataFrame) -> None:
    counts = np.bincount(boxes["image_id"].drop_nulls().to_numpy(), minlength=1)
    if counts.max() > limits.BOXES.most:
        image = images.row(int(counts.argmax()), named=True)
        file = Path(root) / (image.get("label_file") or "")
        raise limits.BOXES.error(f"{file}, {image['image']}")


def _repair(
    boxes: pl.DataFrame, images: pl.DataFrame, problems: list[Problem]
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The valid boxes, and `Dataset.mended`."""
    mended = []

    def report(fault: pl.Expr, outcome: str, kind: str | None = None) -> pl.Series:
        mask = boxes.select(fault.fill_null(False)).to_series()
        if mask.any():
            problems.extend(summarise(_places(boxes.filter(mask), images), "box", outcome))
            if kind:
                image = pl.lit(images["image"]).gather(pl.col("image_id"))
                objects = boxes.filter(mask, ~pl.col("ignore"))
                mended.append(objects.select(image, "class", *CORNERS, fault=pl.lit(kind)))
        return mask

    def drop(fault: pl.Expr, cause: str, kind: str | None = None) -> pl.DataFrame:
        mask = report(fault, f"{cause}: dropped", kind)
        return boxes.filter(~mask) if mask.any() else boxes

    x1, y1, x2, y2 = map(pl.col, CORNERS)
    boxes = boxes.with_columns(pl.col("ignore").fill_null(False))
    boxes = drop(pl.col("image_id").is_null(), "of an image that is not listed")
    boxes = drop(pl.col("class").is_null() & ~pl.col("ignore"), "without a class")
    boxes = drop(~(x1 + y1 + x2 + y2).is_finite().fill_null(False), "without four numbers")
    if report((x1 > x2) | (y1 > y2), "with inverted corners: turned round").any():
        boxes = boxes.with_columns(
            x1=pl.min_horizontal(x1, x2),
            y1=pl.min_horizontal(y1, y2),
            x2=pl.max_horizontal(x1, x2),
            y2=pl.max_horizontal(y1, y2),
            area=pl.when(x1 <= x2, y1 <= y2).then("area"),
        )
    boxes = drop((x1 == x2) | (y1 == y2), "without area", "empty")

    sides = images.select(pl.col("width", "height").cast(pl.Float64).fill_null(float("inf")))
    right, bottom = (pl.lit(side).gather(pl.col("image_id")) for side in sides)
    outside = (x2 <= 0) | (y2 <= 0) | (x1 >= right) | (y1 >= bottom)
    boxes = drop(outside, "outside the image", "outside")
    overshoot = pl.max_horizontal(-x1, -y1, x2 - right, y2 - bottom)
    report(overshoot > EDGE_TOLERANCE, "over the image's edge: clipped", "clipped")
    stated_area = pl.when(pl.col("area").is_finite(), pl.col("area") > 0).then("area")
    boxes = boxes.with_columns(
        x1.clip(0), y1.clip(0), x2.clip(upper_bound=right), y2.clip(upper_bound=bottom)
    ).with_columns(area=stated_area.fill_null((x2 - x1) * (y2 - y1)))

    # Scorers count both copies of a repeated box, so dropping one would change published scores.
    identity = pl.struct("image_id", "class", *CORNERS).hash()
    hashes = boxes.select(identity).to_series().to_numpy(writable=True)
    hashes.sort()
    if (repeats := hashes[1:][hashes[1:] == hashes[:-1]]).size:
        repeated = boxes.filter(identity.is_in(pl.Series(repeats).implode()))
        later = _places(repeated.filter(~identity.is_first_distinct()), images)
        problems.extend(summarise(later, "box", "repeating another exactly: kept"))
    return boxes, pl.concat(mended) if mended else None


def _places(boxes: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """The file that each box is from, and the line or the image that finds it there."""
    image = images["image"].gather(boxes["image_id"])
    if "label_file" not in images.columns:
        return pl.DataFrame({"file": image.fill_null(".")})
    file = images["label_file"].gather(boxes["image_id"]).fill_null(".")
    place = "line " + boxes["line"].cast(pl.String) if "line" in boxes.columns else image
    return pl.DataFrame({"file": file, "place": place})
