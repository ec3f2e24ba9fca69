"""Reads users' files within the limits. Their text is UTF-8, or the error says that it is not."""

import os
from pathlib import Path

from boxsift import limits
from boxsift.errors import BoxsiftError

_SAMPLED_BYTES = 32_768
_LARGE_BYTES = 1_000_000


def read_bytes(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> bytes:
    try:
        size = path.stat().st_size
        limit.check(size, path)
        # A sparse file takes no room on disk, and all of its size in memory.
        if path.is_char_device() or (size > _LARGE_BYTES and "\0" * 8 in read_ends(path)):
            raise BoxsiftError(
                f"{path} is not text: it holds runs of zero bytes, as an unfinished download does."
            )
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def read_text(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> str:
    """With `\\n` for every kind of line end."""
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise not_text(f"{path}, line {line}") from error
    if "\0" in text:
        raise not_text(path)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.LINE.most:
        _refuse_long_lines(path, text)
    return text


def read_ends(path: Path) -> str:
    """A file's start and end, to recognise it by. Nothing, if it cannot be read."""
    try:
        with path.open("rb") as stream:
            data = stream.read(_SAMPLED_BYTES)
            if len(data) == _SAMPLED_BYTES:
                stream.seek(max(stream.seek(0, os.SEEK_END) - len(data), len(data)))
                data += b"\n" + stream.read(_SAMPLED_BYTES)
    except OSError:
        return ""
    return data.decode("utf-8-sig", errors="replace").replace("\r", "\n")


def legible(sample: str) -> str:
    """The Latin letters and digits of a sample in UTF-16, to tell whether the file matters."""
    return sample.replace("\0", "").replace("\ufffd", "")


def unreadable(path: Path | str, error: OSError) -> BoxsiftError:
    return BoxsiftError(f"Cannot read {path}: {error.strerror or error}.")


def not_text(place: Path | str) -> BoxsiftError:
    return BoxsiftError(f"{place}: not UTF-8 text. Save it as UTF-8.")


def _refuse_long_lines(path: Path | str, text: str) -> None:
    start, most = 0, limits.LINE.most
    while len(text) - start > most:
        end = text.rfind("\n", start, start + most + 1)
        if end < 0:
            line = text.count("\n", 0, start) + 1
            raise limits.LINE.error(f"{path}, line {line}")
        start = end + 1
