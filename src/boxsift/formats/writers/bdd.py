"""Writes BDD100K's 2020 layout: `labels/det_20/det_SPLIT.json` and `images/100k/SPLIT`."""

from collections.abc import Iterator

import msgspec
import polars as pl

from boxsift.formats.writers.job import X1, X2, Y1, Y2, Job
from boxsift.formats.writers.text import (
    by_label,
    filled,
    json_text,
    json_values,
    more_keys,
    number,
    per_image,
    write_json,
    write_json_list,
)

EXTRA = pl.col("extra")
# Without a list of classes, readers take these for BDD100K's old or ignored names.
_MAPPED_BY_READERS = {"person", "bike", "motor", "other person", "other vehicle", "trailer"}


def write(job: Job) -> None:
    """A Scalabel frame list for each split. Its far edges are inclusive."""
    boxes = job.whole_pixel_boxes(job.boxes.drop_nulls("label")).with_row_index("number")
    boxes = boxes.with_columns(extra=_marked_crowds(boxes))
    images = job.images.with_columns(known=_frame_keys(job), **_split_extra(job.images["extra"]))
    identity = pl.coalesce(pl.col("^track$"), pl.col("number").cast(pl.String))
    has_id = EXTRA.str.contains(r'[{,]\s*"id"\s*:').fill_null(False)
    label = filled(
        '{%"category":%,"box2d":{"x1":%,"y1":%,"x2":%,"y2":%}%}',
        pl.when(has_id).then(pl.lit("")).otherwise(filled('"id":%,', json_values(identity))),
        by_label(map(json_text, job.dataset.classes)),
        *(number(edge) for edge in (X1, Y1, X2 - 1, Y2 - 1)),
        more_keys(EXTRA),
    )

    def frames(part: str) -> Iterator[pl.Series]:
        labels = pl.concat_str(
            pl.col("labels").replace("", None), "boxless", separator=",", ignore_nulls=True
        )
        name = json_values(pl.col("name"))
        frame = filled('{"name":%,%%,"labels":[%]}', name, "known", more_keys(EXTRA), labels)
        for batch, its_boxes in job.batches(part, images, boxes):
            batch = batch.with_columns(labels=per_image(batch, its_boxes, label, ","))
            yield batch.select(frame).to_series()

    config = _config(job)
    for part in job.parts:
        with (job.folder("labels/det_20") / f"det_{part}.json").open("wb") as file:
            write_json(file, f'{{"config":{json_text(config)},"frames":' if config else "")
            write_json_list(file, frames(part))
            write_json(file, "}\n" if config else "\n")


def _config(job: Job) -> object:
    """Most readers want a bare list, so there is a `config` only where it matters."""
    if _MAPPED_BY_READERS.isdisjoint(job.dataset.classes):
        return job.extra.get("config")
    return job.extra.get("config") or {"categories": [{"name": n} for n in job.dataset.classes]}


def _frame_keys(job: Job) -> pl.Series:
    """Each frame's attributes and size. Scalabel allows no null in them."""
    images = job.dataset.images

    members = [
        pl.when(pl.col(name).is_not_null()).then(
            pl.lit(json_text(name) + ":") + json_values(pl.col(name))
        )
        for name in job.dataset.attributes
    ]
    attributes = pl.concat_str(members or [pl.lit("")], separator=",", ignore_nulls=True)
    size = filled(',"size":{"width":%,"height":%}', "width", "height").fill_null("")
    return images.select(filled('"attributes":{%}%', attributes, size)).to_series()


def _split_extra(extra: pl.Series) -> dict[str, pl.Expr]:
    """Parts each frame's `extra` into its labels that have no box, and its other keys."""
    others, boxless = {}, {}
    for text in extra.drop_nulls().unique():
        keys = msgspec.json.decode(text)
        boxless[text] = json_text(keys.get("labels") or [])[1:-1] or None
        written = ("name", "attributes", "size", "labels")
        others[text] = json_text({key: keys[key] for key in keys if key not in written})
    return {
        name: EXTRA.replace_strict(texts, default=None, return_dtype=pl.String)
        for name, texts in (("extra", others), ("boxless", boxless))
    }


def _marked_crowds(boxes: pl.DataFrame) -> pl.Expr:
    """`extra`, with the attribute `crowd` set on each ignored box that is not yet flagged."""
    marked = {}
    for text in boxes.filter("ignore")["extra"].fill_null("{}").unique():
        keys = msgspec.json.decode(text)
        flags = keys.get("attributes") or {}
        flagged = flags.get("crowd") or flags.get("ignored")
        marked[text] = (
            text if flagged else json_text(keys | {"attributes": flags | {"crowd": True}})
        )
    crowd = EXTRA.fill_null("{}").replace_strict(marked, default=None, return_dtype=pl.String)
    return pl.when("ignore").then(crowd).otherwise(EXTRA)
