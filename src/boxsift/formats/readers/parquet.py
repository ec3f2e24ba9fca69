"""Reads the label database: `images.parquet` and `boxes.parquet`."""

from collections.abc import Sequence

from boxsift.dataset.building import CORNERS, build_dataset
from boxsift.dataset.model import Dataset
from boxsift.formats.source import Source
from boxsift.formats.stored import read_stored

SUFFIXES = ("parquet",)
_IMAGES, _BOXES = "images.parquet", "boxes.parquet"


def recognise(source: Source) -> list[str]:
    files = source.in_scope(source.files(*SUFFIXES))
    return [file for file in files if file in (_IMAGES, _BOXES)]


def read(source: Source, files: Sequence[str]) -> Dataset:
    """Either table stands for both."""
    root = source.root
    images, header = read_stored(root / _IMAGES, {"image_id", "image"})
    boxes, _ = read_stored(root / _BOXES, {"image_id", "class", *CORNERS})
    return build_dataset(
        root,
        "parquet",
        images,
        boxes,
        classes=header.classes,
        class_ids=header.class_ids,
        attributes=header.attributes,
        extra={"format": header.origin, "extra": header.extra},
        label_map=header.label_map,
    )
