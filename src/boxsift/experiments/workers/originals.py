"""An album's files, as much of them as a worker needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album


@dataclass(frozen=True, eq=False)
class Originals:
    root: Path
    names: list[str]
    keys: list[str]
    sizes_wh: NDArray[np.int64]  # to read them at

    @classmethod
    def of(cls, album: Album, sizes_wh: NDArray[np.int64]) -> Self:
        dataset = album.dataset
        return cls(dataset.root.absolute(), dataset.images["image"].to_list(), album.keys, sizes_wh)

    def read(self, row: int) -> NDArray[np.uint8]:
        """Checked, or what comes of other pixels would be cached under this image's name."""
        pixels = read_pixels(self.root / self.names[row], tuple(self.sizes_wh[row].tolist()))
        require_unchanged(self.root / self.names[row], self.keys[row])
        return pixels

    def some(self, count: int = 8) -> dict[Path, str]:
        """The digests of a few, from all over the album."""
        rows = np.linspace(0, len(self.keys) - 1, count).astype(int)
        return {self.root / self.names[row]: self.keys[row] for row in rows}


def require_unchanged(path: Path, key: str) -> None:
    if storage.file_digest(path) != key:
        raise BoxsiftError(
            f"{path} is not the file that it was when this run began. Run the same command again."
        )
