"""The files of a dataset, listed once for every reader to look through."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

import polars as pl

from boxsift import limits
from boxsift.dataset.model import Problem
from boxsift.dataset.problems import summarise
from boxsift.dataset.small_files import map_files, read_start
from boxsift.formats.splits import is_split_folder, split_of
from boxsift.formats.texts import read_bytes, read_ends, unreadable

IMAGE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif mpo png bmp tif tiff webp gif ppm pgm jp2 avif heic".split()  # noqa: SIM905
)
IMAGE_ENDING = rf"(?i)(\.(?:{'|'.join(sorted(IMAGE_SUFFIXES))}))$"

_DEPTH_NEAR_FILE = 5  # A label file may lie in a downloads or home folder.
_SKIPPED = re.compile(
    r"(^|/)(__MACOSX|__pycache__|node_modules|site-packages|@eaDir"
    r"|runs/(detect|segment|obb|pose|(train|val)/exp\d*))$"  # a trainer's plots and predictions
)
_LABEL_FOLDER = re.compile(r"(?i)annotations?|labels?(_2)?|gt|anns?|jsons?|xmls?")
_IMAGE_FOLDER = re.compile(r"(?i).*(image|img).*|(train|val|test).*|data|sequences|uav-bench.*")
_SNIFFED_FILES = 48
_WRAPPED_SHARE = 2 / 3
_SMALL = 65_536


class Source:
    """Paths are relative to `root`, with forward slashes. Readers add to `problems`.

    Labels come only from what the user named. If that is a label file or folder, `root` is the
    folder above that holds the images too.
    """

    images: list[str]
    _files: dict[str, list[str]]

    def __init__(self, path: Path, only: Iterable[Path] | None = None) -> None:
        """`only` limits the listing to some folders below `path`."""
        self.path = Path(os.path.abspath(path))  # noqa: PTH100 (links stay as the user sees them)
        self.is_file = self.path.is_file()
        self.problems: list[Problem] = []
        self._samples: dict[str, str] = {}
        self._columns: dict[tuple[str, ...], pl.Series] = {}
        folder = self.path.parent if self.is_file else self.path
        self._list_root(folder, only)
        # Parquet beside labels marks an export of boxsift's, which is whole without its images.
        if not (self.images or only or self._files["parquet"]) and _root_of(folder) != folder:
            self.problems.clear()
            self._list_root(_root_of(folder), None)
        self.scope = self.relative(self.path)
        if self.is_file:
            suffix = suffix_of(self.scope)
            (self.images if suffix in IMAGE_SUFFIXES else self._files[suffix]).append(self.scope)
        self.images = sorted(set(self.images))
        self._files = {suffix: sorted(set(files)) for suffix, files in self._files.items()}

    def relative(self, path: Path) -> str:
        return "" if path == self.root else path.relative_to(self.root).as_posix()

    def absolute(self, files: Iterable[str]) -> list[str]:
        return [self._prefix + file for file in files]

    def files(self, *suffixes: str) -> list[str]:
        """Every file under the root with one of these suffixes."""
        return [file for suffix in suffixes for file in self._files.get(suffix, ())]

    def named(self, pattern: str, *suffixes: str) -> list[str]:
        """The files under the root whose whole name matches in any case, shallowest first."""
        if suffixes not in self._columns:
            self._columns[suffixes] = pl.Series(self.files(*suffixes), dtype=pl.String)
        paths = self._columns[suffixes]
        found = paths.filter(paths.str.contains(f"(?i)(^|/)({pattern})$"))
        return sorted(found, key=lambda file: file.count("/"))

    def lies_in(self, folder: str) -> bool:
        """Whether all is in this folder, but for notes directly in the root."""
        deeper = (file for files in self._files.values() for file in files if "/" in file)
        return all(file.startswith(folder + "/") for file in (*self.images, *deeper))

    def split_of(self, path: str) -> str | None:
        """The split that a path names. A project's folder, such as `my_test`, names none."""
        if not split_of(path):
            return None
        names = path.split("/")
        folders = accumulate(name + "/" for name in names)
        telling = (
            name
            for name, folder in zip(names, folders, strict=True)
            if is_split_folder(name) or folder not in self._wrappers
        )
        return split_of("/".join(telling))

    @cached_property
    def _wrappers(self) -> set[str]:
        """The folders that hold most of the dataset, with no split beside them."""
        files = self.images or [file for some in self._files.values() for file in some]
        sizes = Counter(map(folder_of, files))
        held: Counter[str] = Counter()
        for folder, size in sizes.items():
            held.update(dict.fromkeys(accumulate(name + "/" for name in folder.split("/")), size))
        splits = [folder + "/" for folder in sizes if split_of(folder)]
        return {
            folder
            for folder, size in held.items()
            if size >= _WRAPPED_SHARE * len(files) and all(s.startswith(folder) for s in splits)
        }

    def in_scope(self, files: Iterable[str]) -> list[str]:
        """Those that the user named, or that lie in the folder that the user named."""
        if not self.scope:
            return list(files)
        return [f for f in files if f == self.scope or f.startswith(self.scope + "/")]

    def find(self, suffixes: Sequence[str], *patterns: str, anywhere: bool = False) -> list[str]:
        """Label files whose `sample` holds every pattern; with `anywhere`, also out of scope.

        A few files speak for a large folder: if one of them matches, all are taken.
        """
        searches = [re.compile(pattern).search for pattern in patterns]
        found = []
        candidates = self.files(*suffixes)
        for files in by_folder(candidates if anywhere else self.in_scope(candidates)).values():
            step = 1 if len(files) <= _SNIFFED_FILES else len(files) // _SNIFFED_FILES + 1
            tried = dict.fromkeys([*files[::step], files[-1]])
            matching = [f for f in tried if all(search(self.sample(f)) for search in searches)]
            found += files if step > 1 and len(matching) > 1 else matching
        return found

    def sample(self, file: str) -> str:
        """A file's start and end, with `\\n` wherever a line ends."""
        if file not in self._samples:
            self._samples[file] = read_ends(self.root / file)
        return self._samples[file]

    def read(self, files: Sequence[str]) -> Iterator[bytes]:
        """The bytes of many small files."""
        return map_files(_read_label_file, self.absolute(files))

    def report(self, file: str, message: str) -> None:
        self.problems.append(Problem(file or ".", message))

    def report_rows(self, faults: pl.DataFrame, noun: str, outcome: str) -> None:
        self.problems += summarise(faults, noun, outcome)

    def _list_root(self, root: Path, only: Iterable[Path] | None) -> None:
        self.root = root
        self.images = []
        self._files = defaultdict(list)
        self._prefix = os.path.join(root, "")  # noqa: PTH118
        self._listed = 0
        self._visits: Counter[str] = Counter()
        for folder in sorted(set(only or [root])):
            self._list(self.relative(folder), ())

    def _list(self, folder: str, above: tuple[str, ...]) -> None:
        prefix = folder + "/" if folder else ""
        real = os.path.realpath(self._prefix + folder)
        if any(Path(seen).is_relative_to(real) for seen in above):
            return  # a link to a folder above it
        if self.is_file and len(above) > _DEPTH_NEAR_FILE:
            return
        self._visits[real] += 1
        limits.LINKS.check(self._visits[real], real)
        limits.FOLDER_DEPTH.check(len(above), self._prefix + folder)
        try:
            with os.scandir(self._prefix + folder) as listing:
                entries = list(islice(listing, limits.FILES.most + 1))
        except OSError as error:
            self.report(folder, f"cannot list the folder ({error.strerror}): left out")
            return
        self._listed += len(entries)
        limits.FILES.check(self._listed, self.root)
        for entry in entries:
            name = entry.name
            try:
                if name[0] == ".":
                    continue
                if not name.isascii():
                    name.encode()
                if entry.is_file():
                    suffix = name.rpartition(".")[2].lower()
                    files = self.images if suffix in IMAGE_SUFFIXES else self._files[suffix]
                    files.append(prefix + name)
                elif entry.is_dir() and not _SKIPPED.search(prefix + name):
                    self._list(prefix + name, (*above, real))
            except UnicodeEncodeError:
                self.report(folder, f"the name {name!a} is not UTF-8: left out; rename it")
            except OSError as error:
                self.report(prefix + name, f"cannot be read ({error.strerror}): left out")


def suffix_of(file: str) -> str:
    return file.rpartition(".")[2].lower()


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def stem_of(file: str) -> str:
    return file.rpartition("/")[2].rpartition(".")[0]


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.rpartition("/")[0]].append(file)
    return folders


def _root_of(folder: Path) -> Path:
    """`x` for `x/annotations` or `x/labels/det_20`, if `x` has a folder that may hold images."""
    for labels in [folder, *folder.parents][:3]:
        if _LABEL_FOLDER.fullmatch(labels.name):
            try:
                siblings = [s for s in labels.parent.iterdir() if _IMAGE_FOLDER.fullmatch(s.name)]
            except OSError:
                break
            if any(sibling.is_dir() for sibling in siblings):
                return labels.parent
    return folder


def _read_label_file(path: str) -> bytes:
    try:
        data = read_start(path, _SMALL)
    except OSError as error:
        raise unreadable(path, error) from error
    return data if len(data) < _SMALL else read_bytes(Path(path), limits.SMALL_FILE_BYTES)
