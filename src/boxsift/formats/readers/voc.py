"""Pascal VOC: an XML file for each image. Pixels count from 1, and a box includes its last one."""

from collections.abc import Sequence

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble, leave_out_broken
from boxsift.formats.columns import from_inclusive, images_named_like
from boxsift.formats.copies import without_copies
from boxsift.formats.readers.voc_parsing import parse_files
from boxsift.formats.source import Source, folder_of
from boxsift.progress import progress

SUFFIXES = ("xml",)

_BATCH = 2000


def recognise(source: Source) -> list[str]:
    files = source.find(SUFFIXES, r"<(\w+:)?annotation[\s>/]")
    files = [f for f in files if len(files) > 100 or "<annotations" not in source.sample(f)]
    # Empty and damaged files beside the good ones belong to the dataset too.
    folders = {folder_of(file) for file in files}
    return [f for f in source.in_scope(source.files(*SUFFIXES)) if folder_of(f) in folders]


def read(source: Source, files: Sequence[str]) -> Dataset:
    files = without_copies(source, files, "Annotations")
    heads, objects = [], []
    with progress("Reading labels", len(files)) as advance:
        for start in range(0, len(files), _BATCH):
            head, found = parse_files(list(source.read(files[start : start + _BATCH])))
            heads.append(head)
            objects.append(found.with_columns(pl.col("image_id") + start))
            advance(head.height)
    table = pl.concat(heads)
    # Renaming files leaves `filename` behind, so the XML file's own name counts first.
    images = images_named_like(files, "annotations", "JPEGImages", table["other_name"])
    boxes = from_inclusive(pl.concat(objects), 1)
    images, boxes = leave_out_broken(source, images.hstack(table), boxes)
    return assemble(source, "voc", images, boxes, add_unlisted=True)
