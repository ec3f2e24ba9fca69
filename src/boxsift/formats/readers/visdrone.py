"""VisDrone: rows of `left,top,width,height,score,category,truncation,occlusion`.

The video tasks have a file for each sequence, whose rows start with a frame and a track.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import images_named_like
from boxsift.formats.copies import without_copies
from boxsift.formats.source import Source, stem_of
from boxsift.formats.text_rows import find_label_texts, parse_lines, parse_listed_boxes
from boxsift.formats.videos import frames_of

SUFFIXES = ("txt",)

CLASSES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
_REGIONS = (0, 11)  # "ignored region", and "others", which the benchmark does not score
_FIELDS = ("left", "top", "width", "height", "score", "category", "truncation", "occlusion")
_NUMBER = r'"?-?\d[\d.eE+]*"?[,;\t] ?'
_FLAGS = r'"?[01](\.0*)?"?([,;\t] ?"?-?\d\d?(\.0*)?"?){3}[,; \t]*$'
_IMAGE_ROW = f"(?m)^({_NUMBER}){{4}}{_FLAGS}"
_VIDEO_ROW = f"(?m)^({_NUMBER}){{6}}{_FLAGS}"


def recognise(source: Source) -> list[str]:
    return find_label_texts(source, _IMAGE_ROW) or find_label_texts(source, _VIDEO_ROW)


def read(source: Source, files: Sequence[str]) -> Dataset:
    files = without_copies(source, files, "annotations")
    is_video = not find_label_texts(source, _IMAGE_ROW) and find_label_texts(source, _VIDEO_ROW)
    fields = ("frame", "track", *_FIELDS) if is_video else _FIELDS
    parse = partial(parse_listed_boxes, fields=fields, needed="category")
    boxes = parse_lines(source, files, parse, f"`{','.join(fields)}`")
    category = pl.col("category")
    is_region = category.is_in(_REGIONS)
    names = category.replace_strict(dict(enumerate(CLASSES, 1)), default=category.cast(pl.String))
    boxes = boxes.with_columns(
        pl.when(~is_region).then(names).alias("class"),
        ignore=is_region | (pl.col("score") == 0),
        extra=pl.struct("truncation", "occlusion").struct.json_encode(),
    ).drop(_FIELDS[4:])
    if is_video:
        videos = pl.DataFrame({"label_file": files, "sequence": list(map(stem_of, files))})
        images, boxes = frames_of(source, videos, boxes, "sequences/{sequence}/{frame:07}.jpg")
    else:
        images = images_named_like(files, "annotations", "images")
        boxes = boxes.rename({"file": "image_id"})
    return assemble(source, "visdrone", images, boxes, add_unlisted=not is_video, classes=CLASSES)
