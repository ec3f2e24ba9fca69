"""File names that are safe on every system and for every trainer."""

import polars as pl

from boxsift.formats.source import IMAGE_ENDING

MOST_NAME_BYTES = 180
_UNSAFE = r'[<>:"/\\|?*\p{Cc}\u2028\u2029]'
_WINDOWS_DEVICE = r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)"


def stems(images: pl.Series) -> pl.Series:
    """The file name of each path, without an image suffix."""
    return images.str.replace(r"(?s)^.*/", "").str.replace(IMAGE_ENDING, "")


def suffixes(images: pl.Series) -> pl.Series:
    """The image suffix of each path; `.jpg` where the labels name an image without one."""
    return images.str.extract(IMAGE_ENDING, 0).fill_null(".jpg")


def file_stems(images: pl.Series) -> pl.Series:
    """A stem for each image path: its own where that is safe, and unlike every other.

    Images whose names are equal take their folders into the name. Stems stay distinct on file
    systems that ignore letter case or Unicode composition.
    """
    plain = _safe(stems(images))
    shared = _identity(plain).is_duplicated()
    if not shared.any():
        return plain
    return distinct(_safe(images.str.replace(IMAGE_ENDING, "")).zip_with(shared, plain))


def distinct(names: pl.Series) -> pl.Series:
    """The names, with a number after each that repeats an earlier one."""
    while not (first := _identity(names).is_first_distinct()).all():
        table = pl.DataFrame({"name": names, "key": _identity(names)})
        numbered = table.select(pl.format("{}-{}", "name", pl.col("key").cum_count().over("key")))
        names = names.zip_with(first, numbered.to_series())
    return names


def _safe(names: pl.Series) -> pl.Series:
    names = names.str.replace_all(_UNSAFE, "_")
    too_long = names.str.len_bytes() > MOST_NAME_BYTES
    if too_long.any():
        names = names.str.tail(MOST_NAME_BYTES // 4).zip_with(too_long, names)
    # Loaders skip a name that starts with a dot, and lists of names lose the spaces at its ends.
    names = names.str.replace_all(r"^[.\s\ufeff]|\s$|^$", "_")
    return names.str.replace(_WINDOWS_DEVICE, "${1}_${2}")


def _identity(names: pl.Series) -> pl.Series:
    return names.str.to_uppercase().str.to_lowercase().str.normalize("NFD")
