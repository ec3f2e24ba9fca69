"""A folder of images without labels, such as a target that nobody has labelled yet."""

from collections.abc import Sequence

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.source import Source

SUFFIXES = ()


def recognise(source: Source) -> list[str]:
    return source.in_scope(source.images)


def read(source: Source, files: Sequence[str]) -> Dataset:
    images = pl.DataFrame({"image": files, "label_file": files})
    return assemble(source, "images", images, pl.DataFrame())
