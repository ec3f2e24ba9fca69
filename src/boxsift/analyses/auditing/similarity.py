"""Embeddings as unit vectors, and what the thesis's cosines come to with another backbone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boxsift.experiments.album import Album
from boxsift.experiments.embeddings import embeddings
from boxsift.vision.settings import DEFAULT_BACKBONE

# One minus the median cosine of two unrelated BDD100K images, with ResNet-18.
_USUAL_DISTANCE = 0.28


@dataclass(frozen=True, eq=False)
class Similarity:
    vectors: NDArray[np.float32]
    spread: float  # how much further apart this backbone puts images than ResNet-18 does

    @classmethod
    def of(
        cls, album: Album, backbone: str | None, device: str | None, ray: str | None = None
    ) -> Self:
        vectors = embeddings(album, backbone=backbone, device=device, ray=ray)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        if (backbone or DEFAULT_BACKBONE).endswith(DEFAULT_BACKBONE) or len(vectors) < 2:
            return cls(vectors, 1.0)
        some = vectors[album.order[:1000]]
        cosines = (some @ some.T)[np.triu_indices(len(some), 1)]
        return cls(vectors, max(1e-3, float(1 - np.median(cosines)) / _USUAL_DISTANCE))

    def threshold(self, cosine: float) -> float:
        """The cosine that is as small a share of the usual distance between two images."""
        return 1 - (1 - cosine) * self.spread - 2e-6 if cosine <= 1 else np.inf
