"""A group for every image of a dataset, whether or not its file can be read."""

import numpy as np
from numpy.typing import NDArray

from boxsift.dataset.model import Dataset, Problem
from boxsift.experiments.album import Album


def has_images(dataset: Dataset) -> bool:
    return any((dataset.root / image).is_file() for image in dataset.images["image"])


def seen_groups(dataset: Dataset) -> tuple[NDArray[np.int64], list[Problem]]:
    """The album's groups, and the images that cannot be read: they go with their named group."""
    album, named = Album(dataset), dataset.group_codes()
    is_read = dataset.images["image_id"].is_in(album.dataset.images["image_id"].implode())
    joined = np.arange(named.max() + 1) + album.groups.max() + 1
    joined[named[is_read.to_numpy()]] = album.groups
    unread = [
        Problem(each.file, each.message.replace("left out", "split by its named group alone", 1))
        for each in album.dataset.problems[len(dataset.problems) :]
    ]
    return joined[named], unread
