"""Joins the aligned sources into one dataset, in which no two sources share a name or a group."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from boxsift.analyses.pooling.label_map import LabelMap
from boxsift.analyses.pooling.slicing import LEFT, TOP
from boxsift.dataset.model import Dataset, Problem
from boxsift.formats.writers.exporting import ORIGINAL
from boxsift.formats.writers.naming import file_stems, suffixes

SOURCE = "source"
_OWN_SOURCE = "original_source"  # for a source that has an attribute `source` of its own


def merge(sources: Mapping[str, Dataset], label_map: LabelMap) -> Dataset:
    """One dataset of all the images. They are named after their source, and not yet on disk."""
    images, boxes, attributes, problems, rows = [], [], [SOURCE], [], 0
    for name, dataset in sources.items():
        images.append(_images(name, dataset).with_columns(pl.col("image_id") + rows))
        boxes.append(dataset.boxes.with_columns(pl.col("image_id") + rows))
        rows += len(dataset)
        attributes += [_OWN_SOURCE if each == SOURCE else each for each in dataset.attributes]
        problems += [Problem(f"{name}: {each.file}", each.message) for each in dataset.problems]
    table = pl.concat(_of_one_type(images), how="diagonal_relaxed")
    if table["split"].count():  # A source without splits is training data like the rest.
        table = table.with_columns(pl.col("split").fill_null("train"))
    first = next(iter(sources.values()))
    return Dataset(
        root=Path(),
        format="pool",
        images=table.with_columns(coco_id=(pl.col("image_id") + 1).cast(pl.String)),
        boxes=pl.concat(_of_one_type(boxes), how="diagonal_relaxed"),
        classes=first.classes,
        class_ids=first.class_ids,
        attributes=tuple(dict.fromkeys(attributes)),
        problems=tuple(problems),
        label_map=label_map,
    )


def _images(name: str, dataset: Dataset) -> pl.DataFrame:
    images = dataset.images.drop("extra", strict=False)
    if SOURCE in images.columns:
        images = images.drop(_OWN_SOURCE, strict=False).rename({SOURCE: _OWN_SOURCE})
    originals = images["image"].unique(maintain_order=True)
    stem = pl.col("image").replace_strict(originals, file_stems(originals), return_dtype=pl.String)
    place = pl.format("_{}_{}", LEFT, TOP).fill_null("")
    prefix = pl.lit(f"{name}/")
    # The patches of an image that had no group form one.
    own_group = pl.when(pl.col(LEFT).is_not_null()).then(pl.lit("image/") + pl.col("image"))
    return images.with_columns(
        pl.col("image").alias(ORIGINAL),
        pl.lit(name).alias(SOURCE),
        *(
            [(prefix + pl.col("sequence")).alias("sequence")]
            if "sequence" in images.columns
            else []
        ),
        image=pl.lit(f"{name}_") + stem + place + suffixes(images["image"]),
        group=prefix + pl.coalesce("group", own_group),
    )


def _of_one_type(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A column that is a number in one source and something else in another becomes text."""
    kinds: dict[str, set[object]] = {}
    for table in tables:
        for name, dtype in table.schema.items():
            kinds.setdefault(name, set()).add("number" if dtype.is_numeric() else dtype)
    mixed = [name for name in kinds if len(kinds[name]) > 1]
    return [table.cast({n: pl.String for n in mixed if n in table.columns}) for table in tables]
