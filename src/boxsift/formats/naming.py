"""Groups, sequences and frame numbers that file names prove, whatever format holds the labels."""

import polars as pl

# Roboflow names each augmented copy `<source>_<suffix>.rf.<hash>`.
ROBOFLOW_ENDING = r"(?i)(?:_(?:jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-z]+$"
_ROBOFLOW_COPY = r"^(.+?)" + ROBOFLOW_ENDING
# Roboflow numbers the samples that it takes from a video, not the video's frames.
_ROBOFLOW_CLIP = r"(?i)^(.+[_-](?:mp4|mov|avi|mkv|webm|m4v))-(?:t-)?\d+"
_BDD_RIDE = r"^([0-9a-f]{8})-[0-9a-f]{8}(?:-\d{7})?$"
_VISDRONE_CLIP = r"^(0\d{6})_\d{5}_d_\d{7}$"  # Names from 9999 are batches of stills.
_FRAMES = (
    r"^(video-[0-9A-Za-z]+)-frame-(\d+)-[0-9A-Za-z]+$",  # FLIR ADAS
    r"^(MVI_\d+|[MS]\d{4})_+img(\d+)$",  # UA-DETRAC and UAVDT, moved to one folder
    r"(?i)^(.*[^\W_])[-_. ]+frame[-_ ]?(\d+)$",
)


def add_named_groups(images: pl.DataFrame) -> pl.DataFrame:
    """Fills `group`, `sequence` and `frame` where the reader left them empty."""
    stem = pl.col("image").str.replace(r"^.*/", "").str.replace(r"\.[A-Za-z]\w{1,3}$", "")
    names = images.select(stem=stem).with_columns(copied=pl.col("stem").str.extract(_ROBOFLOW_COPY))
    names = names.with_columns(pl.col("copied").fill_null(pl.col("stem")).alias("stem"))
    stem = pl.col("stem")
    ride = stem.str.extract(_BDD_RIDE)
    named = names.select(
        "copied",
        # A date and a counter have the form of a BDD name, but no letters.
        ride=pl.when(stem.str.contains(r"^[0-9a-f]{8}-.*[a-f]|^\d*[a-f]").any()).then(ride),
        clip=stem.str.extract(_VISDRONE_CLIP),
        sequence=pl.coalesce(stem.str.extract(pattern) for pattern in (_ROBOFLOW_CLIP, *_FRAMES)),
        frame=pl.coalesce(stem.str.extract(p, 2) for p in _FRAMES).cast(pl.Int64, strict=False),
    )

    def given(name: str) -> pl.Series:
        column = images.get_column(name, default=None)
        return named[name] if column is None else column.fill_null(named[name])

    named = named.with_columns(given("sequence"), given("frame"))
    named = named.with_columns(group=pl.coalesce("ride", "sequence", "clip", "copied"))
    # A dataset of one ride, or of one clip, must still be possible to split.
    for finer in (pl.coalesce("sequence", "copied"), pl.col("copied")):
        if named["group"].n_unique() == 1:
            named = named.with_columns(group=finer)
    return images.with_columns(c for c in map(given, ("group", "sequence", "frame")) if c.count())
