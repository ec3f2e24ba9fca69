"""What an image file says of itself: its size, and EXIF's rotation, time and place."""

from collections.abc import Iterator, Sequence
from struct import unpack_from
from typing import NamedTuple

from boxsift import limits
from boxsift.dataset.exif import Exif, parse_exif
from boxsift.dataset.small_files import map_files, read_start
from boxsift.errors import BoxsiftError

_START = 1024  # holds the whole header of most images without EXIF or a colour profile
_LONGER = (16 * _START, 128 * _START)
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


class Header(NamedTuple):
    """The size is upright, as `read_pixels` gives it."""

    width: int
    height: int
    exif: Exif | None = None


def read_headers(paths: Sequence[str]) -> Iterator[Header | str]:
    """Each image's header or, where it cannot be read, the cause. No pixels are decoded."""
    last = (b"no image yet", Header(0, 0))

    def read(path: str) -> Header | str:
        nonlocal last
        try:
            data = read_start(path, _START)
            # One camera or program wrote most of a dataset, so its headers are the same bytes.
            known = last
            if data.startswith(known[0]):
                return known[1]
            parsed = _parse(data)
            for size in _LONGER if data.startswith((b"\xff\xd8", _PNG)) else ():
                parsed = parsed or _parse(data := read_start(path, size))
        except OSError as error:
            return error.strerror or str(error)
        if not parsed:
            return _ask_pillow(path)
        if parsed[1].width * parsed[1].height > limits.PIXELS.most:
            return limits.PIXELS.cause
        last = (data[: parsed[0]], parsed[1])
        return parsed[1]

    return map_files(read, paths)


def _parse(data: bytes) -> tuple[int, Header] | None:
    """The number of bytes that decide a JPEG's or a plain PNG's header, and that header."""
    if data.startswith(b"\xff\xd8"):
        at, exif, last = 2, b"", len(data) - 9
        while at <= last and data[at] == 0xFF:
            marker = data[at + 1]
            end = at + 2 + (data[at + 2] << 8 | data[at + 3])
            if marker in _JPEG_FRAMES:
                height, width = unpack_from(">HH", data, at + 5)
                return (at + 9, _upright(width, height, exif)) if width and height else None
            if marker == 0xE1 and not exif and data[at + 4 : at + 10] == b"Exif\0\0":
                exif = data[at + 4 : end]
            at = end
    elif data.startswith(_PNG):
        end = data.find(b"IDAT", 33)
        if end > 0 and b"eXIf" not in data[:end]:
            width, height = unpack_from(">ii", data, 16)
            return (end - 4, Header(width, height)) if min(width, height) > 0 else None
    return None


def _upright(width: int, height: int, exif_bytes: bytes | None) -> Header:
    exif = parse_exif(exif_bytes) if exif_bytes else None
    return Header(height, width, exif) if exif and exif.swaps_sides else Header(width, height, exif)


def _ask_pillow(path: str) -> Header | str:
    from boxsift.dataset.pixels import open_image

    try:
        with open_image(path) as image:
            return _upright(*image.size, image.info.get("exif"))
    except BoxsiftError as error:
        return str(error).removeprefix(f"{path}: cannot read the image: ")
