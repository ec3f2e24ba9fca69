"""Writing files and folders so that a reader sees all of one or nothing."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from boxsift.errors import BoxsiftError

MARKER = ".boxsift"  # an empty file that tells boxsift's own output from the user's folders


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    scratch = path.with_name(_scratch_name())
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(out: Path, *, sources: Sequence[Path], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder whose contents become those of `out` once the block has succeeded.

    `out` must be absent or empty or, with `overwrite`, a folder that this function made. It may
    neither lie inside nor hold any of `sources`, the roots of the datasets being read.
    """
    with _writing(out):
        _refuse_taken(out, sources, overwrite)
        target = Path(os.path.realpath(out))
        # A folder that exists may be a mount point or the working directory: fill it in place.
        in_place = target.exists()
        scratch = (target if in_place else target.parent) / _scratch_name()
        scratch.mkdir(parents=True)
        try:
            yield scratch
            (scratch / MARKER).touch()
            if in_place:
                _refuse_taken(out, sources, overwrite)  # another run may have got there first
                _swap_contents(scratch, target)
            else:
                scratch.rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def require_writable(folder: Path) -> None:
    """Make the folder, and raise unless a file can be written in it."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"0")


def refuse_inside(out: Path, root: Path) -> None:
    """Raise if the output `out` would land inside the dataset whose root is `root`."""
    if contains(root, out):
        raise BoxsiftError(
            f"{out} is inside the dataset at {root}, and boxsift writes nothing inside a dataset. "
            "Choose a place outside it."
        )


def _refuse_taken(out: Path, sources: Sequence[Path], overwrite: bool) -> None:
    for root in sources:
        refuse_inside(out, root)
        if contains(out, root):
            raise BoxsiftError(f"{out} holds the dataset at {root}. Choose a new or empty folder.")
    if not out.exists():
        return
    if not out.is_dir():
        raise BoxsiftError(f"{out} is a file. Choose a new or empty folder.")
    if not _contents(out):
        return
    if not (out / MARKER).is_file():
        raise BoxsiftError(
            f"{out} is not empty, and boxsift did not write it. Choose a new or empty folder."
        )
    if not overwrite:
        raise BoxsiftError(
            f"{out} holds an earlier output. Choose another folder, or replace all that is in it "
            "with --overwrite."
        )


def _swap_contents(new: Path, target: Path) -> None:
    """Move the old contents into `new`, and the new into `target`; or, on failure, neither."""
    moves = [(entry, target / entry.name) for entry in new.iterdir()]
    old = new / _scratch_name()
    old.mkdir()
    moves = [(entry, old / entry.name) for entry in _contents(target)] + moves
    done = []
    try:
        for start, end in moves:
            start.rename(end)
            done.append((start, end))
    except BaseException:
        for start, end in reversed(done):
            end.rename(start)
        raise


def contains(folder: Path, path: Path) -> bool:
    """By identity, not spelling, so that links and case-blind file systems hide nothing."""
    path = Path(os.path.realpath(path))
    return folder.exists() and any(
        place.exists() and place.samefile(folder) for place in (path, *path.parents)
    )


def _scratch_name() -> str:
    return f".{uuid.uuid4().hex}.partial"


def _contents(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.match(".*.partial")]


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BoxsiftError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space there or choose another folder, then run the same command again."
        ) from error
