"""The one place that reads image files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from boxsift.errors import BoxsiftError


def read_pixels(path: Path, size_wh: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Upright 8-bit RGB pixels, height x width x 3, resized to `size_wh` if that is given."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise BoxsiftError(f"{path}: cannot read the image: {error}") from error
    if size_wh and upright.size != size_wh:
        upright = upright.resize(size_wh, Image.Resampling.BILINEAR)
    return np.asarray(upright)
