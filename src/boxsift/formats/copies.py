"""Backups and a detector's output, which lie beside the folder of the true labels."""

import re
from collections import Counter
from collections.abc import Sequence

from boxsift.formats.source import Source, by_folder, stem_of
from boxsift.formats.splits import split_of
from boxsift.wording import counted


def without_copies(source: Source, files: Sequence[str], labels: str) -> list[str]:
    """Leaves out each folder that mostly labels images which have their file in `labels`.

    `labels` is the format's own name for the folder.
    """
    folders = by_folder(files)
    usual = {folder for folder in folders if re.search(f"(?i)(^|/){labels}(/|$)", folder)}
    if len(usual) in (0, len(folders)):
        return list(files)
    labelled = Counter(stem_of(file) for folder in usual for file in folders[folder])
    images = Counter(map(stem_of, source.images))
    splits = {None, *map(split_of, usual)}
    for folder in sorted(folders.keys() - usual):
        stems = list(map(stem_of, folders[folder]))
        taken = sum(0 < images[stem] <= labelled[stem] for stem in stems)
        if taken > len(stems) / 2 and split_of(folder) in splits:
            count = counted(len(folders.pop(folder)), "label file")
            source.report(folder, f"{count} for images that {labels} has too: not read")
    return sorted(file for kept in folders.values() for file in kept)
