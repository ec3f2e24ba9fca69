"""The steps that every reader ends with: from labels as written to images as they are."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

from boxsift.dataset.building import build_dataset, conform
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.claims import locate
from boxsift.formats.columns import BOX_COLUMNS, tidy
from boxsift.formats.naming import add_named_groups
from boxsift.formats.repeats import merge_repeats
from boxsift.formats.sizes import measure
from boxsift.formats.source import Source, by_folder, folder_of
from boxsift.formats.split_lists import listed_splits
from boxsift.wording import counted

_IMAGE_COLUMNS = {
    **dict.fromkeys(("image", "label_file", "split"), pl.String),
    **dict.fromkeys(("width", "height"), pl.Int32),
}
_OPTIONAL = ("sequence", "frame", "track", "extra")
_REGION_NAME = r"(?i)^(don'?t[ _-]?care|ignored?[ _-]?regions?|__ignore__)$"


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
    images, boxes = conform(images, _IMAGE_COLUMNS), conform(boxes, BOX_COLUMNS)
    if "found" not in images.columns:
        images = add_splits(
            source, add_unlisted_images(source, locate(source, images), add_unlisted)
        )
    images, boxes = merge_repeats(source, images, boxes)
    absent = images.filter(~pl.col("found"))
    if absent.height:
        count, first = counted(absent.height, "image"), absent[0, "image"]
        source.report(".", f"{count} not found: only the labels are kept (first: {first})")
    images, boxes = measure(source, images, boxes, fractions)

    if not fractions:
        _refuse_fractions(source, images, boxes)

    boxes, ids = _settle_classes(source, boxes, classes, class_ids)
    images, boxes = (
        table.drop(n for n in _OPTIONAL if n in table.columns and not table[n].count())
        for table in (images, boxes)
    )
    return build_dataset(
        source.root,
        format,
        add_named_groups(images.drop("found")),
        boxes,
        classes=list(ids),
        class_ids=list(ids.values()),
        attributes=attributes,
        problems=source.problems,
        extra=extra,
    )


def leave_out_broken(
    source: Source, images: pl.DataFrame, boxes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Drops each image whose label file has a `fault`, as its objects are unknown, not absent."""
    faults = images.select(file="label_file", place="fault").drop_nulls()
    if faults.height == images.height:
        raise BoxsiftError(f"{source.root / faults[0, 'file']} is broken: {faults[0, 'place']}")
    source.report_rows(faults, "label file", "that is broken: its image is left out")
    if faults.height:
        broken = locate(source, images.drop_nulls("fault"))["image"].to_list()
        source.images = sorted(set(source.images) - set(broken))
    return keep_images(images.drop("fault"), boxes, images["fault"].is_null())


def keep_images(
    images: pl.DataFrame, boxes: pl.DataFrame, wanted: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    if wanted.all():
        return images, boxes
    rows = (wanted.cum_sum().cast(pl.Int64) - 1).set(~wanted, None)
    boxes = boxes.with_columns(image_id=rows.gather(boxes["image_id"])).drop_nulls("image_id")
    return images.filter(wanted), boxes


def _refuse_fractions(source: Source, images: pl.DataFrame, boxes: pl.DataFrame) -> None:
    is_tiny = pl.all_horizontal(pl.col("x2", "y2") <= 2).all(ignore_nulls=False)
    if boxes.height >= 10 and boxes.select(is_tiny).item():
        raise BoxsiftError(
            f"{source.root / images[0, 'label_file']}: no box reaches past the second pixel, so "
            "they look like fractions of the image. This format needs pixels."
        )


def _settle_classes(
    source: Source, boxes: pl.DataFrame, classes: Sequence[str], class_ids: Sequence[int | str]
) -> tuple[pl.DataFrame, dict[str, int | str]]:
    """Tidies the names, turns `DontCare` into ignore regions, and gives the listed classes' ids."""
    used = boxes["class"].drop_nulls().unique()
    if not tidy(used).equals(used):
        boxes = boxes.with_columns(pl.col("class").replace(used, tidy(used)))
    listed = tidy(pl.Series(classes, dtype=pl.String))
    names = pl.concat([listed, tidy(used)]).drop_nulls().unique().sort()
    if regions := names.filter(names.str.contains(_REGION_NAME)).to_list():
        is_region = pl.col("class").is_in(regions).fill_null(False)
        boxes = boxes.with_columns(
            pl.when(~is_region).then("class"), pl.col("ignore").fill_null(False) | is_region
        )
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name:
            source.report(
                ".", f"the classes {other!r} and {name!r} differ only in case: kept apart"
            )
    ids: dict[str, int | str] = {}
    for name, id_ in zip(listed, class_ids or range(1, len(listed) + 1), strict=True):
        if name is not None and name not in regions:
            ids.setdefault(name, id_)
    return boxes, ids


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
    others = [image for image in source.images if image not in labelled]
    if add and others:
        # `a.png` beside a labelled `a.jpg` is its mask or its copy, and so not empty.
        stems = {image.rpartition(".")[0] for image in labelled}
        twins = [image for image in others if image.rpartition(".")[0] in stems]
        outcome = "named like a labelled one but for the suffix: left out"
        source.report_rows(pl.DataFrame({"file": twins}), "image", outcome)
        others = sorted(set(others) - set(twins))
    for folder, files in by_folder(others).items():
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
    splits = [listed.get(name) for name in names]
    if None in splits:
        # The name of a file that labels one image, such as `train_0012.xml`, is not a split's.
        stem = pl.col("image", "label_file").str.extract(r"([^/]*?)(\.[^./]*)*$")
        stems = images.select(stem)
        origin = pl.col("label_file")
        places = images.select(
            pl.when(stems["image"] == stems["label_file"])
            .then(origin.str.extract("(.*)/"))
            .otherwise(origin)
            .alias("labels"),
            pl.col("image").str.extract("(.*)/"),
        ).fill_null("")
        named = cache(source.split_of)
        splits = [
            split or named(labels) or named(folder)
            for split, (labels, folder) in zip(splits, places.iter_rows(), strict=True)
        ]
    return images.with_columns(pl.col("split").fill_null(pl.Series(splits, dtype=pl.String)))
