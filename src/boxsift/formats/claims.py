"""Gives each labelled image its file, and keeps apart images that only share a name."""

import os
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from boxsift.formats.locating import Locator, clean_path, inside_path
from boxsift.formats.source import IMAGE_SUFFIXES, Source, folder_of, suffix_of
from boxsift.formats.splits import split_of


def locate(source: Source, images: pl.DataFrame) -> pl.DataFrame:
    """Puts each image's path in place of its name, and adds the column `found`."""
    locator = Locator(source.images)
    names = [clean_path(name or "") for name in images["image"].to_list()]
    origins = images["label_file"].to_list()
    paths: list[str | None] = []
    ties = []
    for name, origin in zip(names, origins, strict=True):
        found = locator.candidates(name, origin)
        paths.append(_outside(source, name, origin, bool(found)) or (found[0] if found else None))
        if len(found) > 1 and paths[-1] == found[0]:
            ties.append((origin, f"{found[0]}, not {found[1]}"))
    faults = pl.DataFrame(ties, ["file", "place"], orient="row")
    source.report_rows(faults, "name", "that several images have: the first is taken")

    # A label whose own image is missing must not take the image of a namesake in another folder.
    for path, rows in _repeats(paths).items():
        best = max(rows, key=lambda row: locator.rank(path, names[row], origins[row]))
        for row in rows:
            if _are_namesakes((names[row], origins[row]), (names[best], origins[best]), path):
                paths[row] = None
    located = pl.Series("found", [path is not None for path in paths], pl.Boolean)
    final = [
        path or inside_path(name) or "unnamed" for path, name in zip(paths, names, strict=True)
    ]
    for rows in _repeats(final).values():
        if len({folder_of(origins[row]) for row in rows}) > 1 or _splits_differ(origins, rows):
            for row in rows:
                if paths[row] is None:
                    final[row] = f"{_home(origins[row])}/{final[row]}".lstrip("/")
    return images.with_columns(located, image=pl.Series(final, dtype=pl.String))


def _outside(source: Source, name: str, origin: str, has_namesake: bool) -> str | None:
    """The image that a full path, or one with `..`, leads to."""
    if not (name.startswith(("/", "../")) or name[1:3] == ":/") or "\0" in name:
        return None
    if suffix_of(name) not in IMAGE_SUFFIXES or not os.path.isfile(  # noqa: PTH113
        path := os.path.normpath(source.root / folder_of(origin) / name)
    ):
        return None
    try:
        relative = os.path.relpath(path, source.root).replace(os.sep, "/")
    except ValueError:  # on another drive
        return None
    # A copy of a dataset has its own images, though its labels still name the original's.
    return None if has_namesake and relative.startswith("../") else relative


def _repeats(values: Sequence[str | None]) -> dict[str, list[int]]:
    if len(set(values)) == len(values):
        return {}
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value is not None:
            rows[value].append(row)
    return {value: some for value, some in rows.items() if len(some) > 1}


def _are_namesakes(claim: tuple[str, str], best: tuple[str, str], path: str) -> bool:
    """Whether a claim, of a name and a label file, means another image than the best one does."""
    if folder_of(claim[0]) and folder_of(best[0]):
        return not any(
            f"/{a}".endswith(f"/{b}")
            for a, b in ((claim[0], path), (path, claim[0]), (claim[0], best[0]))
        )
    split = split_of(folder_of(path))
    return (
        split is not None and split == split_of(best[1]) and split_of(claim[1]) not in (None, split)
    )


def _splits_differ(origins: Sequence[str], rows: Sequence[int]) -> bool:
    return len({split_of(origins[row]) for row in rows} - {None}) > 1


def _home(origin: str) -> str:
    split = split_of(origin)
    return (
        folder_of(origin)
        if split_of(folder_of(origin)) == split
        else f"{folder_of(origin)}/{split}"
    )
