"""Makes a table of frames for the formats that label a whole video in one file."""

import re
from collections import Counter

import polars as pl

from boxsift.formats.source import Source, by_folder


def frames_of(
    source: Source, videos: pl.DataFrame, boxes: pl.DataFrame, name: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An image for each frame that has a row in `boxes` or a file, and the boxes with `image_id`.

    `videos` has `label_file`, `sequence` and any columns for its frames. Each box has `file`, a row
    of `videos`, and `frame`. `name` is a frame's path, such as `{sequence}/img{frame:06}.jpg`. A
    box without a frame is on every frame of its video.
    """
    sequences = videos["sequence"].to_list()
    uses = Counter(sequences)
    folders: dict[str, list[str]] = {}
    for folder, files in by_folder(source.images).items():
        folders.setdefault(folder.rpartition("/")[2], []).extend(files)
    numbered = re.compile(r"(\d{1,9})\.\w+$")
    on_disk = [
        (row, int(number[1]))
        for row, sequence in enumerate(sequences)
        for file in (folders.get(sequence, ()) if uses[sequence] == 1 else ())
        if (number := numbered.search(file))
    ]
    schema = {"file": pl.UInt32, "frame": pl.Int64}
    boxes = boxes.cast(pl.Schema(schema))
    present = pl.DataFrame(on_disk, schema, orient="row")
    frames = pl.concat([boxes.select(*schema).drop_nulls(), present]).unique().sort(*schema)
    names = [name.format(sequence=sequences[row], frame=frame) for row, frame in frames.iter_rows()]
    images = videos.select(pl.all().gather(frames["file"])).with_columns(
        frames["frame"], image=pl.Series(names, dtype=pl.String), in_named_folder=True
    )
    frames = frames.with_row_index("image_id")
    single = boxes.join(frames, on=list(schema), maintain_order="left")
    always = boxes.filter(pl.col("frame").is_null()).join(
        frames.drop("frame"), on="file", maintain_order="left_right"
    )
    return images, pl.concat([single, always]).drop(*schema)
