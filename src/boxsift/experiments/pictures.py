"""An album's distinct pictures, and which of them show the same view."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.cores import in_chunks
from boxsift.experiments.answers import remembered
from boxsift.experiments.vectors import per_image
from boxsift.vision.copies import thumbnails
from boxsift.vision.copies.links import Links

if TYPE_CHECKING:
    from boxsift.vision.copies.views import Matcher

CODE = ("vision/copies/*.py", "statistics/nearest.py", "experiments/pictures.py")


class Pictures:
    """Identical files are one picture. Pictures are numbered by digest, so names play no part.

    `of_row` is the picture of each of the album's rows, and `rows` the first row of each picture.
    """

    def __init__(
        self,
        keys: Sequence[str],
        sizes_wh: NDArray[np.integer],
        read: Callable[[int, tuple[int, int]], NDArray[np.uint8]],
    ) -> None:
        distinct, self.rows, self.of_row = np.unique(keys, return_index=True, return_inverse=True)
        self._keys, self._sizes_wh, self._read = distinct.tolist(), sizes_wh[self.rows], read

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def key(self) -> str:
        return storage.digest(self._keys, self._sizes_wh, storage.code_digest(*CODE))

    @cached_property
    def links(self) -> Links:
        stored = remembered(
            storage.digest("links", self.key), bytes, lambda: save(vars(self.matcher.search()))
        )
        columns = load(stored)
        return Links(*(columns[name] for name in vars(Links.none())))

    @cached_property
    def matcher(self) -> "Matcher":
        from boxsift.vision.copies.views import Matcher

        return Matcher(self.thumbnails, self.sizes_wh[:, 0] / self.sizes_wh[:, 1])

    @property
    def thumbnails(self) -> NDArray[np.uint8]:
        return self._stored[:, 2:].reshape(len(self), thumbnails.SIDE, thumbnails.SIDE)

    @cached_property
    def shown(self) -> NDArray[np.float64]:
        """The share of each one's width and height that is not padding."""
        return thumbnails.shown(self._stored[:, :2])

    @cached_property
    def sizes_wh(self) -> NDArray[np.float64]:
        """Without any padding."""
        return self._sizes_wh.clip(1) * self.shown

    def square(self, picture: int, side: int) -> NDArray[np.uint8]:
        """A larger thumbnail, read from the file."""
        read = partial(self._read, self.rows[picture])
        return thumbnails.square(read, side, self._stored[picture, :2])

    @cached_property
    def _stored(self) -> NDArray[np.uint8]:
        def one(picture: int) -> NDArray[np.uint8]:
            pixels, bars = thumbnails.thumbnail(partial(self._read, self.rows[picture]))
            return np.concatenate([bars, pixels.ravel()])

        def compute(pictures: Sequence[int]) -> Iterator[NDArray[np.uint8]]:
            return map(np.stack, in_chunks(one, pictures))

        code = storage.code_digest("dataset/pixels.py", "vision/copies/thumbnails.py")
        return per_image("Thumbnails", storage.digest("thumbnails", code), self._keys, compute)
