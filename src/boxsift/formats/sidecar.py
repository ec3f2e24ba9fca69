"""The side file of an export: all that the export's own format cannot hold.

It has a row for each image. Images are found by file stem, which is unique in an export, so they
may be moved between splits, removed or added.
"""

from dataclasses import replace

import polars as pl

from boxsift.dataset.building import CORNERS
from boxsift.dataset.model import BOX_SCHEMA, Dataset
from boxsift.formats.sizes import scale_boxes
from boxsift.formats.stored import Header, read_stored, write_stored
from boxsift.formats.writers.naming import stems

SIDECAR = "boxsift.parquet"
REGIONS = "#regions"  # a list of each image's ignore regions that the format could not hold
_REGION = ("class", *CORNERS)
_LISTS_CLASSES = ("coco", "yolo")


def write_sidecar(dataset: Dataset, regions: pl.DataFrame) -> None:
    """Write the side file into the dataset's root. `regions` are rows of its boxes."""
    listed = regions.group_by("image_id").agg(pl.struct(_REGION).alias(REGIONS))
    table = dataset.images.join(listed, on="image_id", how="left", maintain_order="left")
    table = table.drop("image_id", "coco_id", "extra", strict=False)
    write_stored(dataset.root / SIDECAR, table, dataset, columns=table.columns)


def apply_sidecar(dataset: Dataset) -> Dataset:
    """The dataset with what its side file adds, if its root has one. Not for a subset."""
    path = dataset.root / SIDECAR
    if not path.is_file():
        return dataset
    table, header = read_stored(path, {"image", "width", "height", "split", "unlabelled", REGIONS})
    known = stems(table["image"]).to_frame("stem").with_row_index("row").unique("stem")
    found = stems(dataset.images["image"]).to_frame("stem")
    rows = found.join(known, on="stem", how="left", maintain_order="left")["row"]
    side = table.select(pl.all().gather(rows))
    for step in (_with_sizes, _with_columns, _with_classes, _with_regions):
        dataset = step(dataset, side, header)
    return replace(dataset, label_map=header.label_map)


def _with_sizes(dataset: Dataset, side: pl.DataFrame, _: Header) -> Dataset:
    """True names and sizes for labels that were exported without their images."""
    images, boxes = dataset.images, dataset.boxes
    guessed = images["width"].is_null()
    if "size_assumed" in images.columns:
        guessed |= images["size_assumed"].fill_null(False)
    better = guessed & side["width"].is_not_null()
    if not better.any():
        return dataset
    true = images.with_columns(
        side[name].zip_with(better, images[name]) for name in ("image", "width", "height")
    )
    if "size_assumed" in images.columns:
        flags = side.get_column("size_assumed", default=pl.repeat(False, len(side), eager=True))
        true = true.with_columns(size_assumed=flags.zip_with(better, images["size_assumed"]))
    across, down = ((true[side] / images[side]).fill_null(1) for side in ("width", "height"))
    problems = dataset.problems
    if better.equals(guessed):
        problems = tuple(each for each in problems if "of unknown size" not in each.message)
    return replace(dataset, images=true, boxes=scale_boxes(boxes, across, down), problems=problems)


def _with_columns(dataset: Dataset, side: pl.DataFrame, header: Header) -> Dataset:
    images, listed = dataset.images, side["image"].is_not_null()
    # Images without a split were filed under train.
    unsplit = listed & side["split"].is_null() & images["split"].eq_missing("train")
    columns = [images["split"].set(unsplit, None)]
    for column in side.drop(
        "image", "width", "height", "split", "size_assumed", REGIONS, strict=False
    ):
        own = images.get_column(column.name, default=None)
        if own is not None and own.dtype == column.dtype:
            # An attribute that the labels hold may have been corrected there since.
            stated = own.is_not_null() if column.name in dataset.attributes else ~listed
            column = own.zip_with(stated, column)
        columns.append(column)
    attributes = [name for name in header.attributes if name in side.columns]
    return replace(
        dataset,
        images=images.with_columns(columns),
        attributes=tuple(dict.fromkeys([*attributes, *dataset.attributes])),
    )


def _with_classes(dataset: Dataset, _: pl.DataFrame, header: Header) -> Dataset:
    """The order of the classes, and those without boxes, for formats that have no list of them."""
    if dataset.format in _LISTS_CLASSES:
        return dataset
    used = set(dataset.boxes["class"].unique())
    classes = tuple(dict.fromkeys([*header.classes, *(n for n in dataset.classes if n in used)]))
    unchanged = len(classes) == len(header.class_ids)
    ids = header.class_ids if unchanged else range(1, len(classes) + 1)
    return replace(dataset, classes=classes, class_ids=tuple(ids))


def _with_regions(dataset: Dataset, side: pl.DataFrame, _: Header) -> Dataset:
    """Puts the ignore regions back, in place of any crowds that were written to stand for them."""
    images = dataset.images
    regions = (
        side.select(REGIONS, image_id=images["image_id"])
        .drop_nulls()
        .explode(REGIONS)
        .unnest(REGIONS)
        .filter(pl.col("class").is_in(dataset.classes) | pl.col("class").is_null())
        .with_columns(
            ignore=True, area=(pl.col("x2") - pl.col("x1")) * (pl.col("y2") - pl.col("y1"))
        )
        .select(*BOX_SCHEMA)
    )
    boxes = dataset.boxes
    if dataset.format == "coco":
        stand_ins = replace(dataset, boxes=regions).scoring_boxes()
        if stand_ins.height:
            stand_ins = stand_ins.with_columns(
                images["image_id"].gather(stand_ins["row"]),
                pl.Series("class", dataset.classes).gather(stand_ins["label"]),
            )
            place = [pl.col(name) for name in ("image_id", "class", "ignore")]
            place += [pl.col(name).round(4) for name in CORNERS]
            boxes = boxes.join(stand_ins, on=place, how="anti", maintain_order="left")
    if regions.height:
        boxes = pl.concat([boxes, regions], how="diagonal").sort("image_id", maintain_order=True)
    return replace(dataset, boxes=boxes)
