"""The one place that reads pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from boxsift import limits
from boxsift.dataset.exif import Exif, parse_exif
from boxsift.errors import BoxsiftError

# Naming them keeps Pillow from handing a file to another program, as it does with EPS.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HARMLESS_PIXELS = 50_000_000
_STRETCH_PERCENTILES = (0.1, 99.9)  # a few dead or hot pixels must not flatten a thermal frame

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_pixels(path: Path, size_wh: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Upright 8-bit RGB pixels, height x width x 3, resized to `size_wh` if that is given.

    An image of more than 8 bits is stretched over its own range, and transparency shows as white.
    A missing, damaged or oversized file raises `BoxsiftError`. Threads may call this at once.
    """
    with open_image(path) as file:
        exif = parse_exif(file.info["exif"]) if file.info.get("exif") else Exif()
        stored_wh = (size_wh[1], size_wh[0]) if size_wh and exif.swaps_sides else size_wh
        # JPEG can decode at 1/2, 1/4 or 1/8 size. `region` leaves out the padding that this adds.
        draft = file.draft(None, stored_wh) if stored_wh else None
        region = draft[1] if draft else None
        image = _eight_bits(file)
        if stored_wh and image.size != tuple(stored_wh):
            image = image.resize(stored_wh, Image.Resampling.BILINEAR, region)
        if exif.orientation in _TURNS:
            image = image.transpose(_TURNS[exif.orientation])
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def open_image(path: Path | str) -> Iterator[Image.Image]:
    """The image as stored, not yet decoded. Any fault in it becomes a `BoxsiftError`."""
    try:
        size = Path(path).stat().st_size
        if size > limits.IMAGE_BYTES.most:  # Some decoders read the whole file to open it.
            raise ValueError(limits.IMAGE_BYTES.cause)
        with _open(path) as image:
            pixels = image.width * image.height
            if pixels > limits.PIXELS.most:
                raise Image.DecompressionBombError
            # Decoding takes the memory for all pixels before it finds that they are not there.
            if pixels > max(_HARMLESS_PIXELS, size * limits.PIXELS_A_BYTE.most):
                raise ValueError(limits.PIXELS_A_BYTE.cause)
            yield image
    except Exception as error:  # Decoders raise many kinds for damaged files.
        raise BoxsiftError(f"{path}: cannot read the image: {_cause(error)}") from error


def _open(path: Path | str) -> Image.Image:
    try:
        return Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        # Pillow's limit is below real aerial images, and can only be raised for the whole process.
        Image.MAX_IMAGE_PIXELS = limits.PIXELS.most
        return Image.open(path, formats=_FORMATS)


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return limits.PIXELS.cause
    if isinstance(error, MemoryError):
        return "there is too little memory to decode it"
    if isinstance(error, UnidentifiedImageError):
        return "it is empty, damaged or not an image"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _eight_bits(image: Image.Image) -> Image.Image:
    """Grey stays grey here, so that resizing does a third of the work."""
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(_stretch(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _stretch(values: NDArray) -> NDArray[np.uint8]:
    """Pillow would clip at 255, which turns thermal frames white."""
    levels = values.astype(np.float32)
    sample = levels.ravel()[:: max(1, levels.size // 100_000) | 1]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.zeros(levels.shape, np.uint8)
    low, high = np.percentile(sample, _STRETCH_PERCENTILES)
    if low == high:
        low, high = sample.min(), sample.max()
    if low == high:  # One flat tone has no range of its own, so its type's range serves.
        low, high = 0, 1 if values.dtype.kind == "f" else 65535
    levels -= low
    levels *= 255 / (float(high) - float(low))
    return np.nan_to_num(levels, copy=False).clip(0, 255).round().astype(np.uint8)
