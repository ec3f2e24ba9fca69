"""Writing files so that a reader sees all of one or nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from boxsift.errors import BoxsiftError


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise BoxsiftError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space there or choose another folder, then run the same command again."
        ) from error


def refuse_inside(out: Path, root: Path) -> None:
    """Raise if the output `out` would land inside the dataset whose root is `root`."""
    if _contains(root, out):
        raise BoxsiftError(
            f"{out} is inside the dataset at {root}, and boxsift writes nothing inside a dataset. "
            "Choose a place outside it."
        )


def _contains(folder: Path, path: Path) -> bool:
    """By identity, not spelling, so that links and case-blind file systems hide nothing."""
    path = Path(os.path.realpath(path))
    return folder.exists() and any(
        place.exists() and place.samefile(folder) for place in (path, *path.parents)
    )
