"""One vector for each image: the backbone's last feature map, averaged (domain thesis, §3.1.2)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.experiments.album import Album
from boxsift.experiments.vectors import per_image
from boxsift.experiments.workers import Workplace
from boxsift.experiments.workers.originals import Originals
from boxsift.vision.extractor import Extractor, Inputs, extractor
from boxsift.vision.settings import DEFAULT_BACKBONE, weights_key

SIDE = 192  # every image is squeezed to a square of this many pixels
_FORMAT = 1  # raise it when the same pixels would give another vector
_IMAGES_PER_JOB = 32


def embeddings(
    album: Album, *, backbone: str | None = None, device: str | None = None, ray: str | None = None
) -> NDArray[np.float32]:
    """Images x channels, 512 for ResNet-18. PyTorch is loaded only if the cache lacks some."""
    name, workplace = backbone or DEFAULT_BACKBONE, Workplace(device, ray)

    def compute(rows: Sequence[int]) -> Iterator[NDArray[np.float16]]:
        images = Originals.of(album, np.full((len(album), 2), SIDE))
        kit = partial(extractor, name, device, Inputs(images.keys, images.sizes_wh, images.read))
        starts = range(0, len(rows), _IMAGES_PER_JOB)
        with workplace.crew(kit, images) as crew:
            yield from crew.map(Extractor.embed, (rows[at : at + _IMAGES_PER_JOB] for at in starts))

    store = storage.digest("embeddings", _FORMAT, SIDE, weights_key(name))
    return per_image("Embeddings", store, album.keys, compute).astype(np.float32)
