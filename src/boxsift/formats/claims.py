"""Gives each labelled image its file, and keeps apart images that only share a name."""

import os
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

import polars as pl

from boxsift.formats.locating import Locator, clean_path, inside_path
from boxsift.formats.source import IMAGE_SUFFIXES, Source, folder_of, suffix_of
from boxsift.formats.splits import split_of


def locate(source: Source, images: pl.DataFrame) -> pl.DataFrame:
    """Puts each image's path in place of its name, and adds the column `found`.

    The column `other_name` holds a name to try second. The column `in_named_folder` says that an
    image must lie in the last folder that its name gives, as a video's frames do.
    """
    locator = Locator(source.images)
    names = [clean_path(name or "") for name in images["image"].to_list()]
    origins = images["label_file"].to_list()
    paths: list[str | None] = []
    ties = []
    others = images.get_column("other_name", default=images["image"].clear(images.height))
    strict = "in_named_folder" in images.columns
    for name, other, origin in zip(names, others.to_list(), origins, strict=True):
        found = locator.candidates(name, origin)
        if not found and "%" in name:  # Web tools write names as in a URL.
            found = locator.candidates(unquote(name), origin)
        if not found and other:
            name = clean_path(other)
            found = locator.candidates(name, origin)
        if strict:
            found = [path for path in found if f"/{name.split('/')[-2]}/" in f"/{path}"]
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
    sizes = images.select(pl.col("^(width|height)$"))
    for rows in _repeats(final).values():
        # Absent images of one name are different images if anything about them differs.
        files = [origins[row] for row in rows]
        if len(set(map(folder_of, files))) > 1 or len(set(map(split_of, files)) - {None}) > 1:
            homes = [_home(file) for file in files]
        elif len(set(files)) > 1 and sizes.width and len({sizes.row(row) for row in rows}) > 1:
            homes = [file.rpartition(".")[0] for file in files]
        else:
            continue
        for row, home in zip(rows, homes, strict=True):
            if paths[row] is None:
                final[row] = f"{home}/{final[row]}".lstrip("/")
    images = images.drop("other_name", "in_named_folder", strict=False)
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
    (name, origin), (best_name, best_origin) = claim, best
    if folder_of(name) and folder_of(best_name) and folder_of(name) != folder_of(best_name):
        return not f"/{path}".endswith(f"/{name}") and not name.endswith(f"/{path}")
    split = split_of(folder_of(path))
    return (
        split is not None
        and split == split_of(best_origin)
        and split_of(origin) not in (None, split)
    )


def _home(origin: str) -> str:
    split = split_of(origin)
    return (
        folder_of(origin)
        if split_of(folder_of(origin)) == split
        else f"{folder_of(origin)}/{split}"
    )
