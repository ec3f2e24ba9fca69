"""The cache folder. Its files are written whole and never changed, so any may be deleted."""

import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file

DEFAULT_CAP_GB = 20
# Only these are ever deleted, so that pointing BOXSIFT_CACHE at a full folder loses nothing.
KINDS = ("features", "trials", "answers", "logs")
_SUFFIX = ".boxsift-cache"
_PINS = "pins"
_ABANDONED_AFTER_S = 3600
_SPARE_SHARE = 0.01
_LIBRARIES = ("boxsift", "numba", "numpy", "pillow", "scipy", "timm", "torch", "torchvision")

_room: Counter[tuple[Path, int]] = Counter()  # bytes that may be written without another look
_kept: list[Collection[Path]] = []
_trimming = threading.Lock()


def cache_folder() -> Path:
    folder = os.environ.get("BOXSIFT_CACHE") or user_cache_path("boxsift")
    return Path(folder).expanduser().absolute()


def cap_bytes() -> int:
    text = os.environ.get("BOXSIFT_CACHE_GB") or str(DEFAULT_CAP_GB)
    with suppress(ValueError, OverflowError):
        if (cap := int(float(text.replace(",", ".")) * 1e9)) > 0:
            return cap
    raise BoxsiftError(
        f"BOXSIFT_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 50."
    )


def environment() -> dict[str, str]:
    """What gives another process this cache."""
    return {"BOXSIFT_CACHE": str(cache_folder()), "BOXSIFT_CACHE_GB": str(cap_bytes() / 1e9)}


def entry(kind: str, *names: str) -> Path:
    """Where an entry is, or will be."""
    return cache_folder().joinpath(kind, *names[:-1], names[-1] + _SUFFIX)


def entries(kind: str, *folders: str) -> list[Path]:
    return sorted(cache_folder().joinpath(kind, *folders).rglob("*" + _SUFFIX))


def read(path: Path) -> bytes:
    """An entry's contents, or nothing if it is absent."""
    try:
        contents = path.read_bytes()
    except OSError:
        return b""
    mark_used(path)
    return contents


def write(path: Path, contents: bytes, has_room: bool = False) -> None:
    """Old entries make way for it, unless `make_room` has seen to that."""
    if not has_room:
        make_room(len(contents))
    with about_the_cache(), atomic_file(path) as scratch:
        scratch.write_bytes(contents)


def pin(name: str, meaning: str) -> bool:
    """Whether `name` means what it did when the cache first met it. Clearing it forgets that."""
    path = entry("answers", _PINS, digest(name))
    if not (first := read(path)):
        write(path, first := meaning.encode())
    return first == meaning.encode()


@contextmanager
def about_the_cache() -> Iterator[None]:
    """Add to an error that the place it names is the cache, and how to move that."""
    try:
        yield
    except BoxsiftError as error:
        raise BoxsiftError(
            f"{error} This is the cache: BOXSIFT_CACHE moves it, and finished work is kept."
        ) from error


def mark_used(path: Path) -> None:
    with suppress(OSError):  # a read-only cache still serves
        os.utime(path)


def usage(kind: str, *folders: str) -> dict[Path, os.stat_result]:
    return _stats(entries(kind, *folders))


@contextmanager
def keeping(paths: Collection[Path]) -> Iterator[None]:
    """Inside it, these never make way for what this process writes."""
    for path in paths:
        mark_used(path)
    _kept.append(paths)
    try:
        yield
    finally:
        _kept.remove(paths)


def make_room(size: int) -> None:
    """Keep the cache within its cap once `size` more bytes are in it.

    It makes a little more room than that, so that the folder is not measured for every file.
    """
    place = cache_folder(), cap_bytes()
    with _trimming:
        _room[place] -= size
        if _room[place] < 0:
            _room[place] = int(_SPARE_SHARE * cap_bytes())
            keep = {*entries("answers", _PINS), *chain(*_kept)}
            trim(cap_bytes() - size - _room[place], keep)


def trim(limit: int, keep: Collection[Path] = ()) -> None:
    """Delete what was used longest ago, apart from `keep`, until at most `limit` bytes remain."""
    files = {path: stat for kind in KINDS for path, stat in usage(kind).items()}
    excess = sum(stat.st_size for stat in files.values()) + _sweep_half_written() - limit
    for path in sorted(files.keys() - set(keep), key=lambda path: files[path].st_mtime):
        if excess <= 0:
            break
        with suppress(OSError):  # Windows keeps a file that another run has mapped
            path.unlink()
            excess -= files[path].st_size


def _sweep_half_written() -> int:
    """Delete what killed runs left, and count the bytes of what may still be being written."""
    pattern, size = "." + "[0-9a-f]" * 32 + ".partial", 0
    for kind in KINDS:
        for path, stat in _stats((cache_folder() / kind).rglob(pattern)).items():
            if stat.st_mtime > time.time() - _ABANDONED_AFTER_S:
                size += stat.st_size
            else:
                with suppress(OSError):
                    path.unlink()
    return size


def _stats(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):  # another run may be trimming
            found[path] = path.stat()
    return found


def digest(*parts: object) -> str:
    """A name for these bytes, arrays and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = f"{part.dtype}{part.shape}".encode() + part.tobytes()
        data = part if isinstance(part, bytes) else repr(part).encode()
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def versions() -> dict[str, str]:
    """Of the libraries that decide a trial's numbers, whichever hardware they are built for."""
    from importlib.metadata import PackageNotFoundError, version

    found = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name).partition("+")[0]
    return found


@cache
def code_digest(*patterns: str) -> str:
    """A name for boxsift's own source files, so that nothing made by other code is reused."""
    home = Path(__file__).parent
    return digest(*(path.read_bytes() for each in patterns for path in sorted(home.glob(each))))
