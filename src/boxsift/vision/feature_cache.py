"""Feature maps on disk, computed once for each image and mapped into memory when used.

A store holds the maps of one backbone, size and basis. It is a folder of shards, each written
whole, in which an image is known by its contents. So a killed run loses at most one shard, a
changed image is computed again, and runs that share the store take turns at what is missing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.files import require_writable
from boxsift.progress import progress
from boxsift.vision.device import Device
from boxsift.vision.maps import FeatureMaps
from boxsift.vision.settings import CHANNELS, STRIDES

if TYPE_CHECKING:
    from boxsift.vision.backbone import Backbone, Basis

_SHARD_PIXELS = 30_000_000  # 128 images of 640 x 360: a few seconds of work


@dataclass(frozen=True)
class Pictures:
    """Images by row."""

    keys: Sequence[str]  # a digest of each file's contents
    sizes_wh: NDArray[np.int64]  # as the backbone is to see them
    read: Callable[[int], NDArray[np.uint8]]  # pixels of that size
    basis_rows: Sequence[int]  # the images that the principal components come from


class FeatureCache:
    def __init__(self, store: str, backbone: str, pictures: Pictures, device: Device) -> None:
        self._store, self._name, self._pictures, self._device = store, backbone, pictures, device
        self._shards: dict[Path, dict[str, Tensor]] = {}
        self._found: dict[str, Path] = {}

    def files_of(self, rows: NDArray[np.integer]) -> set[Path]:
        """The files that hold what is known of these images."""
        keys = {self._pictures.keys[row] for row in rows} & self._found.keys()
        return {self._basis_file, *(self._found[key] for key in keys)}

    def maps(self, rows: NDArray[np.integer]) -> FeatureMaps:
        """The maps of these images, computed first where the store lacks them."""
        self._look_for_shards()
        if missing := self._missing(rows.tolist()):
            self._make_room(rows, missing)
            self._extract(missing)
        keys = self._pictures.keys
        for path in self.files_of(rows):
            storage.mark_used(path)
        levels = {
            row: [self._shards[self._found[keys[row]]][f"{keys[row]}.{s}"] for s in STRIDES]
            for row in rows.tolist()
        }
        return FeatureMaps(levels, self._pictures.sizes_wh)

    def _look_for_shards(self) -> None:
        for path in storage.entries("features", self._store, "maps"):
            if path not in self._shards and (tensors := _load(path)):
                self._shards[path] = tensors
                self._found |= {name.partition(".")[0]: path for name in tensors}

    def _missing(self, rows: list[int]) -> list[int]:
        """One row for each content, with images of one size together."""
        keys, sizes = self._pictures.keys, self._pictures.sizes_wh
        rows = list({keys[row]: row for row in rows if keys[row] not in self._found}.values())
        return sorted(rows, key=lambda row: (*sizes[row], keys[row]))

    def _make_room(self, rows: NDArray[np.integer], missing: list[int]) -> None:
        per_pixel = sum(c / s**2 for c, s in zip(CHANNELS, STRIDES, strict=True))
        sizes = self._pictures.sizes_wh.prod(axis=1) * per_pixel
        needed, cap = sizes[rows].sum(), storage.cap_bytes()
        if needed > cap:
            raise BoxsiftError(
                f"The features of these {len(rows):,} images take {needed / 1e9:.3g} GB, and the "
                f"cache's cap is {cap / 1e9:.3g} GB. Raise it with BOXSIFT_CACHE_GB, or lower "
                "--size or --sample."
            )
        storage.trim(cap - int(sizes[missing].sum()), keep=self.files_of(rows))

    def _extract(self, missing: list[int]) -> None:
        folder = self._basis_file.parent
        with storage.about_the_cache():
            require_writable(folder)
        sizes = self._pictures.sizes_wh
        per_shard = math.ceil(_SHARD_PIXELS / sizes[missing].prod(axis=1).mean())
        with progress("Features", len(missing)) as advance, self._device.workers() as spread:
            for start in range(0, len(missing), per_shard):
                rows = missing[start : start + per_shard]
                with FileLock(folder / "lock"):
                    self._look_for_shards()  # another run may have done these meanwhile
                    if left := self._missing(rows):
                        self._write_shard(left, spread)
                advance(len(rows))

    def _write_shard(self, rows: list[int], spread: Any) -> None:
        pictures, backbone, basis = self._pictures, self._backbone, self._basis(spread)
        batches = self._device.batches(rows, pictures.sizes_wh)
        rows = [row for batch in batches for row in batch]

        def compute(batch: list[int]) -> list[list[Tensor]]:
            return backbone.features([pictures.read(row) for row in batch], basis)

        images = (levels for batch in spread(compute, batches) for levels in batch)
        tensors = {
            f"{pictures.keys[row]}.{stride}": level
            for row, levels in zip(rows, images, strict=True)
            for stride, level in zip(STRIDES, levels, strict=True)
        }
        path = storage.entry("features", self._store, "maps", storage.digest(*tensors))
        storage.write(path, save(tensors))
        # If the cache was cleared in this instant, the copy in memory serves.
        self._shards[path] = _load(path) or tensors
        self._found |= {pictures.keys[row]: path for row in rows}

    @property
    def _basis_file(self) -> Path:
        return storage.entry("features", self._store, "basis")

    def _basis(self, spread: Any) -> "Basis":
        from boxsift.vision.backbone import fit_basis

        if basis := _load(self._basis_file):
            return basis
        backbone, read = self._backbone, self._pictures.read
        cells = spread(lambda row: backbone.sample_cells(read(row)), self._pictures.basis_rows)
        (basis,) = spread(fit_basis, [list(cells)])
        storage.write(self._basis_file, save(basis))
        return basis

    @cached_property
    def _backbone(self) -> "Backbone":
        from boxsift.vision.backbone import Backbone  # timm takes seconds to import

        return Backbone(self._name, self._device)


def _load(path: Path) -> dict[str, Tensor] | None:
    """None for a file that is gone or damaged: it is then made again."""
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        return None
