"""Finds the consecutive video in a dataset, and keeps a frame every so often."""

from dataclasses import replace

import numpy as np
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.naming import ROBOFLOW_ENDING
from boxsift.formats.shapes import best_overlaps
from boxsift.formats.writers.naming import stems

# These formats label video, so their frame numbers count its frames.
_VIDEO_FORMATS = ("uavdt", "detrac", "bdd", "cvat", "flir")
# Elsewhere the numbers come from file names and may count samples or unrelated photos. They are
# video if objects barely move from one number to the next: in most pairs of neighbours, most boxes
# overlap a box of the next image this much. But photos of parts in a jig, or of one centred thing,
# are all alike in that; so the same must not hold for images that are half a run apart.
_BARELY_MOVED_IOU, _MOST = 0.6, 0.8
_PAIRS_TESTED = 300
_SHORTEST_CLIP = 40  # images; a shorter run of like images is a burst, and is left whole
_LONGEST_GAP = 10  # numbers; after a longer one, the same name is another run
_NUMBERED = r"^(.*?)([0-9]{1,9})$"


def frames(dataset: Dataset) -> pl.DataFrame:
    """`image_id`, `clip` and `frame` of each image: from the labels, else from a numbered name."""
    images = dataset.images
    names = stems(images["image"]).str.replace(ROBOFLOW_ENDING, "")
    folder = images["image"].str.replace(r"[^/]*$", "")
    sequence = images.get_column("sequence", default=None)
    frame = images.get_column("frame", default=None)
    table = images.select(
        "image_id",
        clip=pl.coalesce(pl.lit(sequence), folder + names.str.extract(_NUMBERED, 1)),
        frame=pl.coalesce(pl.lit(frame), names.str.extract(_NUMBERED, 2).cast(pl.Int64)),
        stated=pl.lit(sequence).is_not_null() & pl.lit(frame).is_not_null(),
    )
    return table.drop_nulls()


def consecutive_frames(dataset: Dataset, *, assume: bool = False) -> pl.DataFrame:
    """The rows of `frames` that are consecutive video; all of them if that is to be assumed."""
    table = frames(dataset).sort("clip", "frame", "image_id")
    if assume:
        return table
    # Numbers that skip were sampled already.
    step = pl.col("frame").unique(maintain_order=True).diff().median().over("clip")
    table = table.filter(step == 1)
    tracked = "track" in dataset.boxes.columns  # as in VisDrone's and KITTI's video tasks
    is_video = dataset.format in _VIDEO_FORMATS or "videos" in dataset.extra or tracked
    if is_video and table["stated"].any():
        return table.filter("stated")
    run = (pl.col("frame").diff() > _LONGEST_GAP).fill_null(False).cum_sum().over("clip")
    table = table.with_columns(run=run)
    table = table.filter(pl.col("frame").n_unique().over("clip", "run") >= _SHORTEST_CLIP)
    return table if _objects_barely_move(dataset, table) else table.clear()


def grouped(dataset: Dataset, video: pl.DataFrame) -> Dataset:
    """Images without a group get their clip as one: their sequence, or their clip in `video`."""
    found = pl.col("image_id").replace_strict(video["image_id"], video["clip"], default=None)
    clip = pl.coalesce(pl.col("^sequence$"), found.cast(pl.String))
    group = pl.coalesce("group", pl.lit("clip/") + clip)
    return replace(dataset, images=dataset.images.with_columns(group))


def thin(dataset: Dataset, video: pl.DataFrame, every: int) -> Dataset:
    """Keeps one frame in each stretch of `every` frames of the clips in `video`, and all else."""
    stretch = (pl.col("frame") - pl.col("frame").min().over("clip")) // every
    rows = video.join(dataset.images.select("image_id", "split"), on="image_id")
    first = pl.col("frame").min().over("clip", "stretch", "split")
    dropped = rows.with_columns(stretch=stretch).filter(pl.col("frame") != first)["image_id"]
    return dataset.filter(~pl.col("image_id").is_in(dropped.implode()))


def _objects_barely_move(dataset: Dataset, table: pl.DataFrame) -> bool:
    boxes = dataset.boxes.filter(~pl.col("ignore"))
    table = table.filter(pl.col("image_id").is_in(boxes["image_id"].unique().implode()))
    table = table.unique(["clip", "frame"], keep="first", maintain_order=True)
    ids = boxes["image_id"].to_numpy()
    corners = boxes.select("x1", "y1", "x2", "y2").to_numpy()

    def boxes_of(image_id: int) -> np.ndarray:
        return corners[slice(*np.searchsorted(ids, np.array([image_id, image_id + 1], ids.dtype)))]

    def still_pairs(gap: pl.Expr) -> float:
        later = table.select("clip", frame=pl.col("frame") - gap, after="image_id")
        pairs = table.join(later, on=["clip", "frame"], maintain_order="left_right")
        tested = pairs.gather_every(pairs.height // _PAIRS_TESTED + 1).select("image_id", "after")
        still = [_still_share(boxes_of(a), boxes_of(b)) >= _MOST for a, b in tested.iter_rows()]
        return sum(still) / max(1, len(still))

    half_a_run = pl.len().over("clip", "run").cast(pl.Int64) // 2
    return still_pairs(pl.lit(1)) >= _MOST and still_pairs(half_a_run) < _MOST / 2


def _still_share(before: np.ndarray, after: np.ndarray) -> float:
    """The share of the boxes `before` that are still in place `after`."""
    return float((best_overlaps(before[:1000], after) >= _BARELY_MOVED_IOU).mean())
