"""One vector for each image: the backbone's last feature map, averaged (domain thesis, §3.1.2)."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.experiments.album import Album
from boxsift.experiments.vectors import per_image
from boxsift.vision.settings import DEFAULT_BACKBONE, weights_key

if TYPE_CHECKING:
    from boxsift.vision.backbone import Backbone

SIDE = 192  # every image is squeezed to a square of this many pixels
_FORMAT = 1  # raise it when the same pixels would give another vector
_CPU_BATCH, _GPU_BATCH = 8, 64


def embeddings(
    album: Album, *, backbone: str | None = None, device: str | None = None
) -> NDArray[np.float32]:
    """Images x channels, 512 for ResNet-18. PyTorch is loaded only if the cache lacks some."""
    name = backbone or DEFAULT_BACKBONE

    @cache
    def network() -> "Backbone":
        from boxsift.vision.backbone import Backbone
        from boxsift.vision.device import Device

        return Backbone(name, Device.choose(device))

    def compute(rows: Sequence[int]) -> Iterator[NDArray[np.float16]]:
        model = network()
        step = _CPU_BATCH if model.device.place.type == "cpu" else _GPU_BATCH
        with model.device.workers() as spread:
            yield from spread(
                lambda batch: model.embed([album.read(row, (SIDE, SIDE)) for row in batch]),
                [rows[start : start + step] for start in range(0, len(rows), step)],
            )

    store = storage.digest("embeddings", _FORMAT, SIDE, weights_key(name))
    return per_image("Embeddings", store, album.keys, compute).astype(np.float32)
