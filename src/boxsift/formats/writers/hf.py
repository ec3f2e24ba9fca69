"""Writes a Hugging Face imagefolder: for each split, its images and their `metadata.jsonl`."""

import polars as pl

from boxsift.formats.writers.job import IMAGE_FOLDERS, X1, X2, Y1, Y2, Job


def write(job: Job) -> None:
    """`objects` has `bbox` as pixel x, y, width, height; `categories` from 0; and their `names`."""
    boxes = job.boxes.filter(~pl.col("ignore"))
    lists = {
        "bbox": pl.concat_list(value.round(4) for value in (X1, Y1, X2 - X1, Y2 - Y1)),
        "categories": pl.col("label").cast(pl.Int64),
        "names": pl.col("class"),
    }
    objects = boxes.select("image_id", **lists)
    if boxes["extra"].null_count() < boxes.height:
        more = boxes["extra"].fill_null("{}").str.json_decode(infer_schema_length=None)
        objects = objects.hstack(more.struct.unnest().drop(objects.columns, strict=False))
    objects = objects.group_by("image_id").all()
    fields = objects.columns[1:]
    rows = job.images.select("image_id").join(
        objects, on="image_id", how="left", maintain_order="left"
    )
    # `datasets` would take these columns for images; they stay in the side file.
    attributes = [
        name
        for name in job.dataset.attributes
        if name != "objects" and not name.endswith(("file_name", "file_names"))
    ]
    table = rows.select(
        file_name=job.images["name"], objects=pl.struct(pl.col(fields).fill_null([]))
    ).hstack(job.dataset.images.select(attributes).get_columns())
    tables = {part: table.filter(job.images["part"] == part) for part in job.parts}
    as_json = all(map(_types_are_evident, tables.values()))
    for part, table in tables.items():
        folder = job.folder(IMAGE_FOLDERS["hf"][part])
        if as_json:
            with (folder / "metadata.jsonl").open("wb") as file:
                table.write_ndjson(file)
        else:
            with (folder / "metadata.parquet").open("wb") as file:
                table.write_parquet(file)


def _types_are_evident(table: pl.DataFrame) -> bool:
    """Whether `datasets` will infer the true types from JSON.

    It looks only at the start of each split, fails if two splits disagree, and takes text that
    looks like a date for one. Where that could happen the metadata is written as Parquet.
    """
    start = table.head(1_000)
    objects = start["objects"].struct.unnest()
    columns = [*start.drop("objects"), *(column.explode() for column in objects)]
    return all(
        column.null_count() < len(column)
        and not column.dtype.is_temporal()
        and not (column.dtype == pl.String and column.str.contains(r"^\d{4}-\d\d-\d\d").any())
        for column in columns
    )
