"""Writes COCO: `annotations/instances_SPLIT.json`, with file names relative to `images/SPLIT`."""

from dataclasses import replace
from typing import Any

import polars as pl

from boxsift.formats.writers.job import X1, X2, Y1, Y2, Job
from boxsift.formats.writers.text import (
    by_label,
    filled,
    json_text,
    json_values,
    more_keys,
    number,
    write_json,
    write_json_list,
)


def write(job: Job) -> None:
    """Ignore regions become crowds, which is how pycocotools and COCO trainers skip a place."""
    categories = _categories(job)
    images = job.images.with_columns(id=_image_ids(job))
    boxes = _with_stand_ins(job).with_row_index("id", offset=1)  # pycocotools cannot match id 0
    boxes = boxes.with_columns(
        image=pl.col("image_id").replace_strict(images["image_id"], images["id"])
    )
    # Some releases of pycocotools want `info` before they load results.
    head = {"info": {}, "licenses": [], **job.extra, "categories": categories}
    image_text = filled(
        '{"id":%,"file_name":%,"width":%,"height":%%}',
        "id",
        json_values(pl.col("name")),
        pl.col("width").fill_null(0),
        pl.col("height").fill_null(0),
        more_keys(pl.col("extra")),
    )
    # Rounded first, so that x + width gives the far edge back.
    x1, y1, x2, y2 = (edge.round(4) for edge in (X1, Y1, X2, Y2))
    box_text = filled(
        '{"id":%,"image_id":%,"category_id":%,"bbox":[%,%,%,%],"area":%,"iscrowd":%%}',
        "id",
        "image",
        by_label(str(category["id"]) for category in categories),
        *(number(value) for value in (x1, y1, x2 - x1, y2 - y1, pl.col("area"))),
        pl.col("ignore").cast(pl.UInt8),
        more_keys(pl.col("extra")),
    )
    for part in job.parts:
        with (job.folder("annotations") / f"instances_{part}.json").open("wb") as file:
            write_json(file, json_text(head).removesuffix("}") + ',\n"images":')
            write_json_list(file, [images.filter(part=part).select(image_text).to_series()])
            file.write(b',\n"annotations":')
            batches = job.batches(part, images, boxes)
            write_json_list(file, (batch.select(box_text).to_series() for _, batch in batches))
            file.write(b"}\n")


def _categories(job: Job) -> list[dict[str, Any]]:
    dataset = job.dataset
    known = {str(entry.get("id")): entry for entry in job.extra.get("categories", ())}
    ids = pl.Series([str(id_) for id_ in dataset.class_ids], dtype=pl.String)
    # Many trainers take class 0 for the background, so only a COCO source may keep that id.
    usable = _usable_ids(ids, lowest=0 if job.passes_through else 1)
    if usable is None and job.passes_through:
        job.notes.append("The category ids were not distinct whole numbers; they now count from 1.")
    new_ids = range(1, len(ids) + 1) if usable is None else usable
    return [
        {"supercategory": "", **known.get(old, {}), "id": new, "name": name}
        for name, old, new in zip(dataset.classes, ids, new_ids, strict=True)
    ]


def _image_ids(job: Job) -> pl.Series:
    """The source's own ids where pycocotools can use them, so that results still fit."""
    usable = _usable_ids(job.dataset.images["coco_id"], lowest=0, within=job.images["part"])
    if usable is None and job.passes_through:
        job.notes.append("The image ids were not distinct whole numbers; they now count from 1.")
    return pl.int_range(1, len(job.dataset) + 1, eager=True) if usable is None else usable


def _usable_ids(ids: pl.Series, lowest: int, within: pl.Series | None = None) -> pl.Series | None:
    numbers = ids.cast(pl.Int64, strict=False)
    keys = pl.DataFrame({"id": numbers, "within": within})
    whole = not numbers.has_nulls() and (numbers >= lowest).all()
    return numbers if whole and not keys.is_duplicated().any() else None


def _with_stand_ins(job: Job) -> pl.DataFrame:
    """Adds a crowd of each class for a region of every class, and for a class left unlabelled."""
    dataset = job.dataset
    boxes = job.boxes.select("image_id", "label", X1, Y1, X2, Y2, "ignore", "area", "extra")
    regions = replace(dataset, boxes=dataset.boxes.filter(pl.col("class").is_null()))
    stand_ins = regions.scoring_boxes().drop_nulls()
    if stand_ins.height:
        job.notes.append(
            "Ignore regions, and classes that are unlabelled in an image, are written as crowds "
            f"of each class that they cover ({stand_ins.height:,} in all)."
        )
        image_ids = dataset.images["image_id"].gather(stand_ins["row"])
        stand_ins = stand_ins.drop("row").with_columns(image_id=image_ids)
        boxes = pl.concat([boxes, stand_ins], how="diagonal").sort("image_id", maintain_order=True)
    return boxes.drop_nulls("label")
