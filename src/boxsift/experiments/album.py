"""A dataset's readable images, known by their contents. It needs no boxes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.dataset.model import Dataset
from boxsift.dataset.pixels import read_pixels
from boxsift.experiments.groups import group_numbers
from boxsift.experiments.images import readable_images, stable_order
from boxsift.experiments.pictures import Pictures
from boxsift.files import refuse_inside


class Album:
    """Arrays here have one entry for each row of `dataset`, from which unreadable images are gone.

    `keys` are digests of the files, and `order` is a shuffle that survives changes to other images.
    """

    def __init__(self, dataset: Dataset) -> None:
        with storage.about_the_cache():
            refuse_inside(storage.cache_folder(), dataset.root)
        self.dataset, self.keys = readable_images(dataset)
        self.sizes_wh = self.dataset.images.select("width", "height").to_numpy()
        self.order = stable_order(self.dataset)
        self._paths = self.dataset.paths()

    def __len__(self) -> int:
        return len(self.keys)

    def read(self, row: int, size_wh: tuple[int, int] | None = None) -> NDArray[np.uint8]:
        return read_pixels(self._paths[row], size_wh)

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.keys, self.sizes_wh, self.read)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """A number for each image, equal for those that must stay on one side of any split.

        They are the dataset's own groups, joined where pixels, time or place tie them together.
        """
        return group_numbers(self.dataset, self.pictures)
