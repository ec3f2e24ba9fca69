"""Images that the labels list more than once."""

import polars as pl

from boxsift.formats.source import Source
from boxsift.formats.split_lists import PRECEDENCE


def merge_repeats(
    source: Source, images: pl.DataFrame, boxes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Joins the entries for one image. Of files that label the same classes, only one counts."""
    if images["image"].n_unique() == images.height:
        return images, boxes
    rank = pl.col("split").replace_strict(PRECEDENCE, default=len(PRECEDENCE))
    ranked = images.with_row_index("row").sort(rank, maintain_order=True)
    kept = pl.col("row", "label_file", "split").first().over("image").name.prefix("kept_")
    ranked = ranked.with_columns(kept, file="label_file", place="image").sort("row")
    labelled = boxes.select("class", file=images["label_file"].gather(boxes["image_id"]))
    classes = labelled.drop_nulls().group_by("file").agg(pl.col("class").unique())
    of_file = {file: set(names) for file, names in classes.iter_rows()}
    joins = [
        file == other or of_file.get(file, set()).isdisjoint(of_file.get(other, ()))
        for file, other in ranked.select("file", "kept_label_file").iter_rows()
    ]
    ranked = ranked.with_columns(joins=pl.Series(joins))
    is_kept = pl.col("row") == pl.col("kept_row")
    for fault, outcome in (
        (pl.col("joins"), "listed twice: the entries are joined"),
        (~pl.col("joins"), "that another file labels too: only that file's boxes are kept"),
        (pl.col("split") != pl.col("kept_split"), "in two splits: kept in the held-out one"),
    ):
        source.report_rows(ranked.filter(~is_kept, fault), "image", outcome)
    new_row = (is_kept.cum_sum() - 1).gather("kept_row").cast(pl.UInt32)
    moves = ranked.select(pl.when("joins").then(new_row)).to_series()
    boxes = boxes.with_columns(image_id=moves.gather(boxes["image_id"])).drop_nulls("image_id")
    return images.filter(ranked.select(is_kept).to_series()), boxes
