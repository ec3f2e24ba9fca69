"""`convert`: write a dataset in the format that a trainer reads."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from boxsift.analyses.result import Table
from boxsift.analyses.stats import Stats, count
from boxsift.dataset.model import Dataset
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers.exporting import check_format, copy_images, export
from boxsift.formats.writers.screening import with_images_present, with_known_sizes


@dataclass(frozen=True)
class Conversion(Stats):
    """The counts of what was written. `problems` starts with what the format could not hold."""

    out: Path
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"out": str(self.out), "notes": list(self.notes)}

    def tables(self) -> list[Table]:
        return [*super().tables(), Table(f"Written to {self.out}", [], [], "\n".join(self.notes))]


def convert(
    data: Dataset | str | PathLike[str],
    *,
    to: str,
    out: str | PathLike[str],
    images: bool = True,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Conversion:
    """Write a dataset into the folder `out` as coco, yolo, voc, bdd, hf or parquet.

    The folder appears whole or not at all. Images are copied unless `images` is false. What the
    format cannot hold (attributes, groups, ignore regions) goes into a side file, which boxsift
    reads back. `overwrite` replaces an earlier output of boxsift, and nothing else.

    >>> convert("bdd100k", to="yolo", out="night", where="timeofday = 'night'")
    """
    to = check_format(to)
    dataset = with_known_sizes(load(data, **reading), to)
    with atomic_folder(Path(out), sources=[dataset.root], overwrite=overwrite) as folder:
        if images:
            dataset, _ = with_images_present(dataset)
        written = export(dataset, to, folder, copy_images if images else None)
    return Conversion(**vars(count(written.dataset)), out=Path(out), notes=tuple(written.notes))
