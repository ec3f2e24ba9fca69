"""Puts image files into an export, so that every trainer sees the pixels that the boxes describe.

Files are copied, never linked: some trainers rewrite the images that they read.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from boxsift.dataset.exif import parse_exif
from boxsift.dataset.pixels import open_image, read_pixels
from boxsift.errors import BoxsiftError

JPEG_QUALITY = 90
# What both Pillow and OpenCV read, with the suffixes that trainers look for.
_COMMON = {
    "JPEG": (".jpg", ".jpeg"),
    "MPO": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}
_KNOWN_SUFFIXES = {suffix for suffixes in _COMMON.values() for suffix in suffixes}


class Put(NamedTuple):
    """What became of one image. Without a suffix, it is left out and `change` says why."""

    suffix: str | None
    change: str | None = None


class Picture(NamedTuple):
    """Upright 8-bit pixels, and what had to be done to get them."""

    image: Image.Image
    lossy: bool  # it was a JPEG, so saving it as one loses little more
    change: str | None


def copy_image(source: Path, target: str) -> Put:
    """Copy the file to `target` plus a suffix, or redraw it if trainers would misread it."""
    try:
        with open_image(source) as file:
            redraw, kind = _change_needed(file), str(file.format)
        picture = decode(source) if redraw else None
    except BoxsiftError as error:
        return left_out(source, error)
    if picture:
        return Put(save_image(picture.image, target, lossy=picture.lossy), picture.change)
    suffix = source.suffix if source.suffix.lower() in _KNOWN_SUFFIXES else _COMMON[kind][0]
    shutil.copyfile(source, target + suffix)
    return Put(suffix)


def decode(path: Path) -> Picture:
    """The pixels, to be saved again. A plain image is not copied into an array on the way."""
    with open_image(path) as file:
        lossy, change = file.format in ("JPEG", "MPO"), _change_needed(file)
        if not change and file.mode in ("L", "RGB") and not file.has_transparency_data:
            file.load()
            return Picture(file, lossy, None)
    return Picture(Image.fromarray(read_pixels(path)), lossy, change)


def left_out(path: Path, error: BoxsiftError) -> Put:
    """The outcome for an image that cannot be read."""
    return Put(None, str(error).removeprefix(f"{path}: "))


def save_image(image: Image.Image, target: str, *, lossy: bool) -> str:
    """Save to `target` plus the suffix that is returned."""
    if lossy:
        image.save(target + ".jpg", quality=JPEG_QUALITY)
        return ".jpg"
    image.save(target + ".png", compress_level=1, exif=b"")
    return ".png"


def _change_needed(image: Image.Image) -> str | None:
    # Pillow-based loaders ignore the EXIF rotation, and OpenCV-based ones apply it.
    exif = parse_exif(image.info["exif"]).orientation if image.info.get("exif") else 1
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.Orientation, exif) in range(2, 9):
        return "turned upright, by the EXIF orientation"
    # Pillow clips these at 255, and OpenCV keeps the high byte: a thermal frame is white or black.
    if image.mode.startswith(("I", "F")):
        return "rescaled to 8 bits"
    if image.format not in _COMMON:
        return "saved as PNG, since few trainers read the original format"
    return None
