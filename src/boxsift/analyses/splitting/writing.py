"""Writes a split as a dataset, or folds as one dataset each that share their image files."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from boxsift.analyses.splitting.results import Split
from boxsift.dataset.model import Dataset
from boxsift.formats.writers.exporting import copy_images, export
from boxsift.formats.writers.pictures import Put


def write_split(split: Split, to: str, folder: Path, *, images: bool) -> Split:
    """Fill the empty `folder`. The result has the export's notes and problems too."""
    put = _CopyOnce()
    places = [folder / f"fold{n + 1}" for n in range(split.folds)] if split.folds else [folder]
    for fold, place in enumerate(places, 1):
        place.mkdir(exist_ok=True)
        written = export(split.dataset(fold), to, place, put if images else None)
    notes = [*split.notes, *written.notes]
    if split.folds:
        notes.append(f"Each of fold1 to fold{split.folds} is a dataset whose val is that fold.")
    if put.could_not_link:
        notes.append("This disk has no hard links, so each fold has its own copy of the images.")
    problems = tuple(dict.fromkeys([*written.dataset.problems, *split.problems]))
    return replace(split, notes=tuple(notes), problems=problems)


class _CopyOnce:
    """Copies the images the first time, and from then on makes hard links to those copies."""

    def __init__(self) -> None:
        self._copies: list[tuple[str, Put]] = []
        self.could_not_link = False

    def __call__(self, dataset: Dataset, targets: list[str]) -> list[Put]:
        if not self._copies:
            self._copies = list(zip(targets, copy_images(dataset, targets), strict=True))
        else:
            for (copy, put), target in zip(self._copies, targets, strict=True):
                if put.suffix and Path(copy + put.suffix).is_file():
                    self._link(copy + put.suffix, target + put.suffix)
        return [put for _, put in self._copies]

    def _link(self, copy: str, target: str) -> None:
        try:
            os.link(copy, target)
        except OSError:  # FAT and some network drives
            self.could_not_link = True
            shutil.copyfile(copy, target)
