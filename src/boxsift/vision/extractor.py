"""What a worker does towards feature maps. It loads PyTorch only there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from boxsift import storage
from boxsift.vision.settings import STRIDES
from boxsift.vision.threads import stop_if_asked

if TYPE_CHECKING:
    from boxsift.vision.backbone import Basis, Cells


@dataclass(frozen=True)
class Inputs:
    """Images by row."""

    keys: Sequence[str]  # a digest of each file's contents
    sizes_wh: NDArray[np.int64]  # as the backbone is to see them
    read: Callable[[int], NDArray[np.uint8]]  # pixels of that size


@contextmanager
def extractor(backbone: str, device: str | None, inputs: Inputs) -> Iterator["Extractor"]:
    yield Extractor(backbone, device, inputs)


class Extractor:
    def __init__(self, backbone: str, device: str | None, inputs: Inputs) -> None:
        from boxsift.vision.backbone import Backbone
        from boxsift.vision.device import Device

        self._backbone, self._inputs = Backbone(backbone, Device.choose(device)), inputs

    def embed(self, rows: Sequence[int]) -> NDArray[np.float16]:
        return self._backbone.embed(self._read(rows))

    def sample_cells(self, row: int) -> "Cells":
        return self._backbone.sample_cells(*self._read([row]))

    def fit_basis(self, samples: Sequence["Cells"]) -> "Basis":
        from boxsift.vision.backbone import fit_basis

        return fit_basis(samples)

    def write_shard(self, job: tuple[Path, list[int], "Basis"]) -> None:
        """From decoding to the file, so that no worker ever waits for another."""
        path, rows, basis = job
        backbone, keys = self._backbone, self._inputs.keys
        maps: dict[str, NDArray[np.int8]] = {}
        placed = backbone.placed(basis)
        for batch in backbone.device.batches(rows, self._inputs.sizes_wh):
            images = backbone.features(self._read(batch), placed)
            for row, levels in zip(batch, images, strict=True):
                maps |= {f"{keys[row]}.{s}": each for s, each in zip(STRIDES, levels, strict=True)}
        storage.write(path, save(maps), has_room=True)

    def _read(self, rows: Sequence[int]) -> list[NDArray[np.uint8]]:
        stop_if_asked()
        return [self._inputs.read(row) for row in rows]
