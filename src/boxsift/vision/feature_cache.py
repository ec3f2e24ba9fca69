"""Feature maps on disk, computed once for each image and mapped into memory when used.

A store holds the maps of one backbone, size and basis. It is a folder of shards, each written
whole, in which an image is known by its contents. So a killed run loses only the shards under way,
a changed image is computed again, and runs that share the store take turns at what is missing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.files import require_writable
from boxsift.progress import progress, say
from boxsift.vision.extractor import Extractor, Inputs
from boxsift.vision.map_sizes import SHARE_OF_CAP, map_bytes, map_sizes, room_for_maps
from boxsift.vision.settings import STRIDES
from boxsift.vision.threads import Crew

if TYPE_CHECKING:
    from boxsift.vision.backbone import Basis
    from boxsift.vision.maps import FeatureMaps

Rows = NDArray[np.integer]
_SHARD_PIXELS = 15_000_000  # 64 images of 640 x 360: three seconds on one core
_SHARDS_PER_WORKER = 8  # at least, so that all end together


class FeatureCache:
    """`hire` gives a crew of `Extractor`s. The principal components come from `basis_rows`."""

    def __init__(
        self,
        store: str,
        inputs: Inputs,
        basis_rows: Sequence[int],
        hire: Callable[[], AbstractContextManager[Crew]],
    ) -> None:
        self._store, self._inputs, self._basis_rows, self._hire = store, inputs, basis_rows, hire
        self._basis_file = storage.entry("features", store, "basis")
        self._finest_wh = map_sizes(inputs.sizes_wh, STRIDES[0])
        self._bytes = map_bytes(inputs.sizes_wh)

    @contextmanager
    def filled(self, rows: Rows) -> Iterator[dict[int, Path]]:
        """Yield each image's shard, computed first where it is missing and kept meanwhile."""
        homes = self._homes(rows)
        if self._missing(rows, homes):
            with self._turn():
                homes = self._extract(rows)
        with storage.keeping({self._basis_file, *homes.values()}):
            yield homes

    @contextmanager
    def maps(self, rows: Rows) -> Iterator["FeatureMaps"]:
        from boxsift.vision.maps import FeatureMaps

        for _ in range(2):  # another run may clear the cache at any moment
            with self.filled(rows) as homes:
                levels, keys = {}, self._inputs.keys
                try:
                    for path, held in _by_shard(homes).items():
                        with safe_open(path, "pt") as shard:
                            for row in held:
                                levels[row] = [
                                    shard.get_tensor(f"{keys[row]}.{s}") for s in STRIDES
                                ]
                except (FileNotFoundError, SafetensorError):
                    continue
                yield FeatureMaps(levels, self._inputs.sizes_wh)
                return
        raise BoxsiftError(
            f"Something keeps deleting the features in {storage.cache_folder()}. If other runs "
            "share this cache, raise its cap with BOXSIFT_CACHE_GB."
        )

    def _shards(self) -> list[Path]:
        return storage.entries("features", self._store, "maps")

    def _identity(self, row: int) -> tuple[str, int, int]:
        """Labels may state another size for the same file, which then needs other maps."""
        width, height = self._finest_wh[row].tolist()
        return f"{self._inputs.keys[row]}.{STRIDES[0]}", height, width

    def _homes(self, rows: Rows) -> dict[int, Path]:
        """The shard of each of these images that has one."""
        wanted, found = {row: self._identity(row) for row in rows.tolist()}, {}
        names = {name for name, _, _ in wanted.values()}
        for path in self._shards():
            # One that is gone or damaged is made again.
            with suppress(OSError, SafetensorError), safe_open(path, "numpy") as shard:
                for name in names.intersection(shard.keys()):
                    found[name, *shard.get_slice(name).get_shape()[:2]] = path
        return {row: found[each] for row, each in wanted.items() if each in found}

    def _missing(self, rows: Rows, homes: dict[int, Path]) -> list[int]:
        """One row for each content, with images of one size together."""
        distinct = {self._identity(row): row for row in rows.tolist() if row not in homes}
        keys, sizes = self._inputs.keys, self._inputs.sizes_wh
        return sorted(distinct.values(), key=lambda row: (*sizes[row].tolist(), keys[row]))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with storage.about_the_cache():
            require_writable(self._basis_file.parent)
        lock = FileLock(self._basis_file.with_name("lock"))
        try:
            lock.acquire(timeout=2)
        except Timeout:
            say("Waiting for another run that is computing features of the same images.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _extract(self, rows: Rows) -> dict[int, Path]:
        basis = self._stored_basis()
        homes = self._worth_keeping(rows, self._homes(rows))
        if not (missing := self._missing(rows, homes)):  # another run has done them
            return homes
        with storage.keeping({self._basis_file, *homes.values()}), self._hire() as crew:
            basis = basis or self._new_basis(crew)
            storage.make_room(int(self._bytes[missing].sum()))
            shards = {self._path_of(part): part for part in self._cut(missing, crew.size)}
            written = crew.map(Extractor.write_shard, [(*shard, basis) for shard in shards.items()])
            with progress("Features", len(missing)) as advance:
                for part, _ in zip(shards.values(), written, strict=True):
                    advance(len(part))
        new = {self._identity(row): path for path, part in shards.items() for row in part}
        return {row: homes.get(row) or new[self._identity(row)] for row in rows.tolist()}

    def _worth_keeping(self, rows: Rows, homes: dict[int, Path]) -> dict[int, Path]:
        """Without the shards that mostly hold other images, as far as the cap demands it."""
        distinct = self._missing(rows, {})
        needed = self._bytes[distinct].sum()
        if needed > room_for_maps():
            raise BoxsiftError(
                f"The features of these {len(rows):,} images need a cache of "
                f"{needed / SHARE_OF_CAP / 1e9:.3g} GB, and its cap is "
                f"{storage.cap_bytes() / 1e9:.3g} GB. Raise it with BOXSIFT_CACHE_GB, or lower "
                "--size or --sample."
            )
        held = _by_shard({row: homes[row] for row in distinct if row in homes})
        sizes = storage.usage("features", self._store, "maps")
        unused = {p: sizes[p].st_size - self._bytes[held[p]].sum() for p in held if p in sizes}
        spare, kept = room_for_maps() - needed, set()
        for path in sorted(unused, key=lambda path: unused[path] / len(held[path])):
            if (spare := spare - unused[path]) >= 0:
                kept.add(path)
        return {row: path for row, path in homes.items() if path in kept}

    def _cut(self, missing: list[int], workers: int) -> Iterator[list[int]]:
        pixels = self._inputs.sizes_wh.prod(axis=1)
        most = min(_SHARD_PIXELS, pixels[missing].sum() / (_SHARDS_PER_WORKER * workers))
        part: dict[str, int] = {}
        total = 0
        for row in missing:
            if total >= most or self._inputs.keys[row] in part:
                yield list(part.values())
                part, total = {}, 0
            part[self._inputs.keys[row]], total = row, total + pixels[row]
        yield list(part.values())

    def _path_of(self, rows: list[int]) -> Path:
        name = storage.digest([self._identity(row) for row in rows])
        return storage.entry("features", self._store, "maps", name)

    def _stored_basis(self) -> "Basis | None":
        """Without one, the store starts afresh: a new basis may point other ways than the old."""
        with suppress(SafetensorError):
            return load(storage.read(self._basis_file))
        for path in self._shards():
            path.unlink(missing_ok=True)
        return None

    def _new_basis(self, crew: Crew) -> "Basis":
        cells = []
        with progress("First look", len(self._basis_rows)) as advance:
            for sample in crew.map(Extractor.sample_cells, self._basis_rows):
                cells.append(sample)
                advance(1)
        (basis,) = crew.map(Extractor.fit_basis, [cells])
        storage.write(self._basis_file, save(basis))
        return basis


def _by_shard(homes: dict[int, Path]) -> dict[Path, list[int]]:
    rows = defaultdict(list)
    for row, path in homes.items():
        rows[path].append(row)
    return rows
