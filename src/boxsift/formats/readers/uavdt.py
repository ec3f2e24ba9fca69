"""UAVDT: for each sequence, a file of vehicles, one of ignore regions and one of conditions."""

import re
from collections.abc import Sequence
from functools import partial

import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.formats.assembling import assemble
from boxsift.formats.columns import with_attributes
from boxsift.formats.source import Source, folder_of, stem_of
from boxsift.formats.text_rows import parse_lines, parse_listed_boxes
from boxsift.formats.videos import frames_of

SUFFIXES = ("txt",)

CLASSES = ("car", "truck", "bus")
_FIELDS = (
    "frame",
    "track",
    "left",
    "top",
    "width",
    "height",
    "out_of_view",
    "occlusion",
    "category",
)
_FLAGS = {
    "weather": ("daylight", "night", "fog"),
    "altitude": ("low", "medium", "high"),
    "view": ("front", "side", "bird"),
}
_ENDING = re.compile(r"(?i)_gt(_whole|_ignore)?$")


def recognise(source: Source) -> list[str]:
    """`_gt.txt` is the tracking version, without classes, and serves only where it is alone."""
    whole = source.in_scope(source.named(r"[^/]+_gt_whole\.txt", "txt"))
    covered = set(map(_sequence, whole))
    tracks = source.in_scope(source.named(r"M\d{4}_gt\.txt", "txt"))
    return sorted(whole + [file for file in tracks if _sequence(file) not in covered])


def read(source: Source, files: Sequence[str]) -> Dataset:
    sequences = list(map(_sequence, files))
    name = pl.col("category").replace_strict(dict(enumerate(CLASSES, 1)), default="vehicle")
    boxes = _read_rows(source, files).with_columns(
        name.alias("class"), extra=pl.struct("out_of_view", "occlusion").struct.json_encode()
    )
    region_files = [
        f for f in source.named(r"[^/]+_gt_ignore\.txt", "txt") if _sequence(f) in sequences
    ]
    video = pl.Series([sequences.index(_sequence(file)) for file in region_files], dtype=pl.UInt32)
    regions = _read_rows(source, region_files).drop("track", "line")
    regions = regions.with_columns(file=video.gather(regions["file"]), ignore=True)
    boxes = pl.concat([boxes, regions], how="diagonal").drop(_FIELDS[6:])

    flag_files = {stem_of(file)[:5]: file for file in source.named(r"[^/]+_attr\.txt", "txt")}
    flagged = [flag_files.get(sequence) for sequence in sequences]
    splits = pl.Series([source.split_of(folder_of(f or "")) for f in flagged], dtype=pl.String)
    videos = pl.DataFrame({"label_file": files, "sequence": sequences, "split": splits})
    videos, attributes = with_attributes(
        source, videos, [_conditions(source, file) for file in flagged]
    )
    images, boxes = frames_of(source, videos, boxes, "{sequence}/img{frame:06}.jpg")
    return assemble(source, "uavdt", images, boxes, classes=CLASSES, attributes=attributes)


def _sequence(file: str) -> str:
    return _ENDING.sub("", stem_of(file))


def _read_rows(source: Source, files: Sequence[str]) -> pl.DataFrame:
    parse = partial(parse_listed_boxes, fields=_FIELDS, needed="height")
    return parse_lines(source, files, parse, "`frame,id,left,top,width,height,...`")


def _conditions(source: Source, file: str | None) -> dict[str, str]:
    """A sequence may have several flags of a kind, as in `front+side`."""
    if file is None:
        return {}
    flags = re.findall(r"\d+", source.sample(file))
    if len(flags) != 10:
        source.report(file, f"{len(flags)} flags in place of 10: the sequence has no conditions")
        return {}
    conditions = {
        attribute: "+".join(v for i, v in enumerate(values) if flags[3 * kind + i] == "1")
        for kind, (attribute, values) in enumerate(_FLAGS.items())
    }
    return conditions | {"duration": "long" if flags[9] == "1" else "short"}
