"""The steps that every reader ends with: from labels as written to images as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from boxsift.dataset.building import CORNERS, build_dataset
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.formats.claims import locate
from boxsift.formats.naming import add_named_groups
from boxsift.formats.sizes import measure
from boxsift.formats.source import Source, by_folder, folder_of
from boxsift.formats.split_lists import PRECEDENCE, listed_splits
from boxsift.formats.splits import split_of

BOX_COLUMNS: dict[str, Any] = {
    "image_id": pl.UInt32,
    "class": pl.String,
    **dict.fromkeys(CORNERS, pl.Float64),
    "ignore": pl.Boolean,
}
_IMAGE_COLUMNS = {
    **dict.fromkeys(("image", "label_file", "split"), pl.String),
    **dict.fromkeys(("width", "height"), pl.Int32),
}
_REGION_NAME = r"(?i)^(don'?t[ _-]?care|ignored?[ _-]?regions?)$"


def assemble(
    source: Source,
    format: str,
    images: pl.DataFrame,
    boxes: pl.DataFrame,
    *,
    fractions: bool = False,
    add_unlisted: bool = False,
    classes: Sequence[str] = (),
    class_ids: Sequence[int | str] = (),
    attributes: Sequence[str] = (),
    extra: Mapping[str, Any] | None = None,
) -> Dataset:
    """Finds and measures the images, and gives them splits and groups.

    `images` has `image`, as the labels spell it, and `label_file`. Each box's `image_id` is a row
    of `images`. With `fractions`, corners run from 0 to 1. With `add_unlisted`, an image without
    labels has no objects if it lies among labelled ones; otherwise it is left out. A reader that
    has called `locate` itself passes the table that it got.
    """
    images, boxes = _with_columns(images, _IMAGE_COLUMNS), _with_columns(boxes, BOX_COLUMNS)
    if "found" not in images.columns:
        images = add_splits(
            source, add_unlisted_images(source, locate(source, images), add_unlisted)
        )
    images, boxes = _merge_repeats(source, images, boxes)
    absent = images.filter(~pl.col("found"))
    if absent.height:
        count, first = counted(absent.height, "image"), absent[0, "image"]
        source.report(".", f"{count} not found: only the labels are kept (first: {first})")
    images, boxes = measure(source, images, boxes, fractions)

    names = pl.concat([pl.Series(classes, dtype=pl.String), boxes["class"].unique()])
    regions = set(names.filter(names.str.contains(_REGION_NAME)))
    if regions:
        is_region = pl.col("class").is_in(regions)
        boxes = boxes.with_columns(
            pl.when(~is_region).then("class"),
            pl.col("ignore").fill_null(False) | is_region.fill_null(False),
        )
    ids = dict(
        zip(reversed(classes), reversed(class_ids or range(1, len(classes) + 1)), strict=True)
    )
    kept = [name for name in dict.fromkeys(classes) if name not in regions]
    return build_dataset(
        source.root,
        format,
        add_named_groups(images.drop("found")),
        boxes,
        classes=kept,
        class_ids=[ids[name] for name in kept],
        attributes=attributes,
        problems=source.problems,
        extra=extra,
    )


def _with_columns(table: pl.DataFrame, schema: Mapping[str, Any]) -> pl.DataFrame:
    columns = {column.name: column for column in table}
    for name, dtype in schema.items():
        empty = pl.Series(name, dtype=dtype).extend_constant(None, table.height)
        columns[name] = columns.get(name, empty).cast(dtype, strict=False)
    return pl.DataFrame(columns)


def add_unlisted_images(
    source: Source, images: pl.DataFrame, add: bool, declared: Sequence[str] = ()
) -> pl.DataFrame:
    """Reports images without labels. `add` takes those among labelled ones or in `declared`."""
    if source.is_file:
        return images  # The other images belong to other label files.
    labelled = set(images.filter("found")["image"].to_list())
    in_use = {folder_of(image) for image in labelled}
    prefixes = tuple(f"{folder}/".lstrip("/") for folder in declared)
    added = []
    for folder, files in by_folder(i for i in source.images if i not in labelled).items():
        count = counted(len(files), "image")
        if add and (folder in in_use or f"{folder}/".startswith(prefixes)):
            added += files
            source.report(folder, f"{count} without labels: taken as empty (first: {files[0]})")
        elif not source.scope:
            source.report(folder, f"{count} without labels: left out (first: {files[0]})")
    more = pl.DataFrame(
        {"image": added, "label_file": added}, {"image": pl.String, "label_file": pl.String}
    )
    return pl.concat([images, more.with_columns(found=True)], how="diagonal")


def add_splits(source: Source, images: pl.DataFrame, use_lists: bool = True) -> pl.DataFrame:
    """The labels' own word counts first, then lists, the label file's path and the image's."""
    names = images["image"].to_list()
    listed = listed_splits(source, names) if use_lists and images["split"].has_nulls() else {}
    # The name of a file that labels one image, such as `train_0012.xml`, is not a split's.
    of_many = images["label_file"].is_duplicated() | (images.height == 1 or source.is_file)
    splits = [
        listed.get(name)
        or split_of(origin if many else folder_of(origin))
        or split_of(folder_of(name))
        for name, origin, many in zip(names, images["label_file"].to_list(), of_many, strict=True)
    ]
    return images.with_columns(pl.col("split").fill_null(pl.Series(splits, dtype=pl.String)))


def _merge_repeats(
    source: Source, images: pl.DataFrame, boxes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One file's entries for an image are joined. Of several files, one counts."""
    if images["image"].n_unique() == images.height:
        return images, boxes
    rank = pl.col("split").replace_strict(PRECEDENCE, default=len(PRECEDENCE))
    ranked = images.with_row_index("row").sort(rank, maintain_order=True)
    first = {name: pl.col(name).first().over("image") for name in ("row", "label_file", "split")}
    ranked = ranked.with_columns(
        kept_row=first["row"],
        same_file=pl.col("label_file") == first["label_file"],
        same_split=pl.col("split").eq_missing(first["split"]),
        file="label_file",
        place="image",
    ).sort("row")
    is_kept = pl.col("row") == pl.col("kept_row")
    for fault, outcome in (
        (pl.col("same_file"), "listed twice: the entries are joined"),
        (~pl.col("same_file"), "that another file labels too: only that file's boxes are kept"),
        (~pl.col("same_split"), "in two splits: kept in the held-out one"),
    ):
        source.report_rows(ranked.filter(~is_kept, fault), "image", outcome)
    new_row = (is_kept.cum_sum() - 1).gather("kept_row").cast(pl.UInt32)
    moves = ranked.select(pl.when("same_file").then(new_row)).to_series()
    boxes = boxes.with_columns(image_id=moves.gather(boxes["image_id"])).drop_nulls("image_id")
    return images.filter(ranked.select(is_kept).to_series()), boxes
