"""`stats`: count a dataset, query it, and draw it."""

from os import PathLike
from typing import Unpack

from boxsift.analyses.stats import Stats, count
from boxsift.dataset.model import Dataset
from boxsift.formats.loading import ReadOptions, load


def stats(data: Dataset | str | PathLike[str], **reading: Unpack[ReadOptions]) -> Stats:
    """Count the images, boxes, classes and attributes of a dataset."""
    return count(load(data, **reading))
