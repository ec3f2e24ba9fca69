"""The cache folder. Its files are written whole and never changed, so any may be deleted."""

import hashlib
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from boxsift.errors import BoxsiftError
from boxsift.files import atomic_file

DEFAULT_CAP_GB = 20
# Only these are ever deleted, so that pointing BOXSIFT_CACHE at a full folder loses nothing.
KINDS = ("features", "trials", "answers", "logs")
_SUFFIX = ".boxsift-cache"
_ABANDONED_AFTER_S = 3600


def cache_folder() -> Path:
    return Path(os.environ.get("BOXSIFT_CACHE") or user_cache_path("boxsift")).expanduser()


def cap_bytes() -> int:
    text = os.environ.get("BOXSIFT_CACHE_GB") or str(DEFAULT_CAP_GB)
    with suppress(ValueError, OverflowError):
        if (cap := int(float(text.replace(",", ".")) * 1e9)) > 0:
            return cap
    raise BoxsiftError(
        f"BOXSIFT_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 50."
    )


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


def write(path: Path, contents: bytes) -> None:
    with about_the_cache(), atomic_file(path) as scratch:
        scratch.write_bytes(contents)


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


def usage(kind: str) -> dict[Path, os.stat_result]:
    found = {}
    for path in entries(kind):
        with suppress(FileNotFoundError):  # another run may be trimming
            found[path] = path.stat()
    return found


def trim(limit: int, keep: Collection[Path] = ()) -> None:
    """Delete what was used longest ago, apart from `keep`, until at most `limit` bytes remain."""
    files = {path: stat for kind in KINDS for path, stat in usage(kind).items()}
    excess = sum(stat.st_size for stat in files.values()) - limit
    for path in sorted(files.keys() - set(keep), key=lambda path: files[path].st_mtime):
        if excess <= 0:
            break
        with suppress(OSError):  # Windows keeps a file that another run has mapped
            path.unlink()
            excess -= files[path].st_size
    for kind in KINDS:  # what killed runs left half written
        for path in (cache_folder() / kind).rglob("." + "[0-9a-f]" * 32 + ".partial"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                    path.unlink()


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
def code_digest(*patterns: str) -> str:
    """A name for boxsift's own source files, so that nothing made by other code is reused."""
    home = Path(__file__).parent
    return digest(*(path.read_bytes() for each in patterns for path in sorted(home.glob(each))))
