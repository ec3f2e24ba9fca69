"""Finds the image file that a label means, however the label spells its path."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from unicodedata import normalize

from boxsift.formats.source import IMAGE_SUFFIXES, folder_of, suffix_of
from boxsift.formats.splits import split_of

_WORDS = re.compile(r"[^\W_]+")
_PHOTOS = re.compile(r"(?i)image|img")
_NOT_PHOTOS = re.compile(r"(?i)mask|segment|depth|annotated|thumb|preview|visuali|analytics")
_ROOTED = re.compile(r"^([a-zA-Z][\w+]*:)?/+")


def clean_path(name: str) -> str:
    """A path from any system, with forward slashes and no `.` or empty parts."""
    name = name.strip().replace("\\", "/")
    if "./" in name or "//" in name:
        rooted = "/" if name.startswith("/") else ""
        name = rooted + "/".join(part for part in name.split("/") if part not in ("", "."))
    return name


def inside_path(name: str) -> str:
    """A cleaned path without its drive, leading slash or `..`, for an image that is absent."""
    if ".." in name or ":" in name or name.startswith("/"):
        return "/".join(part for part in _ROOTED.sub("", name).split("/") if part != "..")
    return name


class Locator:
    """Looks names up among `paths`.

    The exact path wins. Failing that, letter case, Unicode form and the suffix do not count, and
    of several files with one name, the one whose folders best fit the label's wins.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._exact = set(paths)
        self._fits: dict[tuple[str, str, str], tuple[int, ...]] = {}
        self._best_folders: dict[tuple[str, str], list[str]] = {}

    def candidates(self, name: str, origin: str = "") -> list[str]:
        """The best matches for a cleaned name that is given in `origin`. Several are a tie."""
        if not self._paths:
            return []
        if (beside := origin[: origin.rfind("/") + 1] + name) in self._exact:
            return [beside]
        if name in self._exact:
            return [name]
        if only := self._by_name.get(name):
            return [only]
        folder, stem = _key(name)
        found = self._by_stem.get(stem, [])
        if len(found) < 2:
            return found
        if len(found) > 8:  # Frames of many clips have the same names.
            found = self._among_many(folder, stem, name, origin) or found
        ranks = [self.rank(path, name, origin) for path in found]
        best = max(ranks)
        return [path for path, rank in zip(found, ranks, strict=True) if rank == best]

    def namesakes(self, name: str) -> list[str]:
        """Every path that a name without folders may mean."""
        found = self._by_stem.get(_key(name)[1], [])
        return [path for path in found if suffix_of(path) == suffix_of(name)] or found

    def rank(self, path: str, name: str, origin: str) -> tuple[int, ...]:
        """Higher for a path that fits a name better."""
        key = (folder_of(path), folder_of(name), _context(name, origin))
        if key not in self._fits:
            self._fits[key] = _fit(*key)
        same_name = path.rpartition("/")[2] == name.rpartition("/")[2]
        return (*self._fits[key], same_name, suffix_of(path) == suffix_of(name))

    def _among_many(self, folder: str, stem: str, name: str, origin: str) -> list[str]:
        """The namesakes in the folders that fit best, found without ranking each of them."""
        if exact := self._by_folder.get(folder, {}).get(stem):
            return exact
        key = (folder_of(name), _context(name, origin))
        if key not in self._best_folders:
            ending = [f for f in self._by_folder if f.endswith(f"/{folder}")]
            fits = {f: _fit(f, *key) for f in ending or self._by_folder}
            best = max(fits.values())
            self._best_folders[key] = [f for f, fit in fits.items() if fit == best]
        return [path for f in self._best_folders[key] for path in self._by_folder[f].get(stem, ())]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        """The short way for most datasets, in which no two images have one name."""
        index = {path.rpartition("/")[2]: path for path in self._paths}
        return index if len(index) == len(self._paths) else {}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            index[_key(path)[1]].append(path)
        return index

    @cached_property
    def _by_folder(self) -> dict[str, dict[str, list[str]]]:
        index: dict[str, dict[str, list[str]]] = {}
        for path in self._paths:
            folder, stem = _key(path)
            index.setdefault(folder, {}).setdefault(stem, []).append(path)
        return index


def _context(name: str, origin: str) -> str:
    """The name of a file that labels one image says nothing of that image's folder."""
    return folder_of(origin) if _key(origin.rpartition(".")[0])[1] == _key(name)[1] else origin


def _key(path: str) -> tuple[str, str]:
    """The folder, and the name without an image suffix."""
    plain = path.lower() if path.isascii() else normalize("NFC", path).casefold()
    folder, _, name = plain.rpartition("/")
    stem, dot, suffix = name.rpartition(".")
    return folder, stem if dot and suffix in IMAGE_SUFFIXES else name


def _shared(first: list[str], second: list[str]) -> int:
    """How many parts two paths start with alike."""
    return sum(takewhile(bool, map(eq, first, second)))


def _fit(folder: str, named_folder: str, context: str) -> tuple[int, ...]:
    parts, named = folder.lower().split("/"), named_folder.lower().split("/")
    shared_end = _shared(parts[::-1], named[::-1]) if named_folder else 0
    shared_start = _shared(parts, context.lower().split("/"))
    words = set(_WORDS.findall(folder.lower()))
    wanted = set(_WORDS.findall(f"{named_folder}/{context}".lower()))
    split, wanted_split = split_of(folder), split_of(f"{context}/{named_folder}")
    return (
        shared_end,
        0 if None in (split, wanted_split) else 1 if split == wanted_split else -1,
        not _NOT_PHOTOS.search(folder),
        shared_start,
        len(words & wanted),
        bool(_PHOTOS.search(folder)),
        -len(words - wanted),
    )
