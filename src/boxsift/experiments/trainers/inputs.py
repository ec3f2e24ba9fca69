"""Finds the files, libraries and environment variables that a user's trainer depends on.

It errs towards too many: a needless one costs a second training, and a missing one a wrong answer.
"""

import ast
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import msgspec

from boxsift import storage

MOST_FILES, MOST_BYTES = 5_000, 20e9
SCRIPTS = {".py", ".sh", ".bat", ".cmd", ".ps1"}
SOURCES = {*SCRIPTS, ".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin"}
_SMALL_BYTES, _SMALL_JSON_BYTES = 1e6, 20e3  # a larger file is data, and not settings
_FILE_NAME = re.compile(r"""["']([^"'\n]{1,250}\.\w{1,12})["']|([\w~./\\-]{1,250}\.\w{1,12})\b""")
_LIBRARY_HOMES = (Path(sysconfig.get_path("stdlib")), Path(storage.__file__).parent)
# Each shell or batch job has its own, and they say only where a training runs.
_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|HOSTNAME|(\w+_)?TMPDIR|\w+_JOB_?ID|MASTER_(ADDR|PORT)|CUDA_VISIBLE_DEVICES"
)


class UnknowableError(Exception):
    """Whether the trainer has changed cannot be told."""


class Outputs(msgspec.Struct):
    """What a trainer was seen to write, among all that it names. Paths are bytes."""

    made: dict[bytes, str] = {}  # each file that a trial made, with the digest that it left
    rewritten: dict[bytes, str] = {}  # each that every trial writes, with its digest before them
    growing: dict[bytes, list[bytes]] = {}  # each folder that every trial adds to, as it was

    def before_trials(self, path: Path) -> str | None:
        """An output's digest then, which is empty if it was absent. None for any other file."""
        name = bytes(path)
        if name in self.rewritten:
            return self.rewritten[name]
        return "" if name in self.made and self.made[name] == digest_of(path) else None

    def files_in(self, folder: Path) -> list[Path]:
        """Those that are there, less any that trials have added."""
        names = self.growing.get(bytes(folder))
        if names is None:
            return files_in(folder)
        return list(filter(os.path.isfile, map(Path, map(os.fsdecode, names))))


class Inputs:
    """Each file that is added brings those that it imports or names, once `key` is asked for."""

    def __init__(self, more_roots: Iterable[Path] = ()) -> None:
        """Imports are looked for in `more_roots`, and wherever this Python looks."""
        self.files: set[Path] = set()  # named or imported
        self.absent: set[Path] = set()  # named, and perhaps yet to be written
        self.folders: set[Path] = set()  # all their files count
        self.digests: dict[Path, str] = {}  # of all that `key` found
        self.variables: dict[str, str] = {}
        self._libraries: set[tuple[str, int]] = set()
        self._roots = [Path.cwd(), *more_roots, *(Path(entry).absolute() for entry in sys.path)]
        self._followed: set[object] = set()

    def add_text(self, text: str, beside: Path | None = None) -> None:
        """The file or the environment variable that has this name, if there is one."""
        with suppress(OSError, ValueError, RuntimeError):  # it cannot be a name
            if text in os.environ and not _OF_THE_SESSION.fullmatch(text):
                self.variables[text] = os.environ[text]
            for folder in filter(None, (Path.cwd(), beside)):
                path = (folder / Path(text).expanduser()).resolve()
                (self.files if path.is_file() else self.absent).add(path)

    def add_import(self, name: str, beside: Path | None = None) -> None:
        """All of a package of the user's. A library is known by when it was installed."""
        if (name, beside) in self._followed:
            return
        self._followed.add((name, beside))
        parts = name.split(".")
        for root in filter(None, (beside, *self._roots, _installed_in(parts[0]))):
            for depth in range(1, len(parts) + 1):
                place = root.joinpath(*parts[:depth])
                module, package = place.with_suffix(".py"), place / "__init__.py"
                if found := next(filter(os.path.isfile, (package, module)), None):
                    if is_library(found):
                        self._libraries.add((parts[0], found.stat().st_mtime_ns))
                    elif found not in self._followed:
                        self._followed.add(found)
                        self.files.update(files_in(place, "*.py") if found == package else [found])
                    break

    def add_source(self, text: str, beside: Path) -> None:
        """Whatever a script or a configuration names or imports."""
        names = {quoted or bare for quoted, bare in _FILE_NAME.findall(text)}
        for name in names.union(re.findall(r"\b[A-Z][A-Z0-9_]+\b", text)):
            self.add_text(name, beside)
        imports = [*_imports(text), *re.findall(r"\s-m\s+(\w+(?:\.\w+)*)", text)]
        for root in {beside, *_added_to_path(text, beside)}:
            for name in imports:
                self.add_import(name, root)

    def key(self, outputs: Outputs) -> str:
        """As it was before any trial wrote its `outputs`."""
        held, size = {path for each in self.folders for path in outputs.files_in(each)}, 0
        while waiting := (self.files | held).difference(self.digests):
            for path in waiting:
                if (earlier := outputs.before_trials(path)) is not None:
                    self.digests[path] = earlier
                    continue
                try:
                    size += (own_size := path.stat().st_size)
                    if len(self.digests) >= MOST_FILES or size > MOST_BYTES:
                        most = f"{MOST_FILES:,} files, or {MOST_BYTES / 1e9:g} GB"
                        raise UnknowableError(f"it names over {most}")
                    self.digests[path] = _digest(path)
                    self._search(path, own_size)
                except OSError as error:
                    raise UnknowableError(f"{path} cannot be read") from error
        contents = sorted((str(path), digest) for path, digest in self.digests.items() if digest)
        return storage.digest(contents, sorted(self._libraries), sorted(self.variables.items()))

    def _search(self, path: Path, size: int) -> None:
        suffix = path.suffix.lower()
        if size <= (_SMALL_JSON_BYTES if suffix == ".json" else _SMALL_BYTES):
            text = path.read_bytes().decode("utf-8-sig", errors="replace")
            if suffix in (*SOURCES, ".json") or text.startswith("#!"):
                self.add_source(text, path.parent)


def is_library(path: Path) -> bool:
    """Installed, and not the user's own."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or any(map(path.is_relative_to, _LIBRARY_HOMES))


def files_in(folder: Path, pattern: str = "*") -> list[Path]:
    if not os.path.isdir(folder):  # noqa: PTH112 (any word may be given, however long)
        return []
    paths = (path for path in folder.rglob(pattern) if "__pycache__" not in path.parts)
    files = list(islice(filter(os.path.isfile, paths), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise UnknowableError(f"{folder} holds over {MOST_FILES:,} files")
    return files


def digest_of(path: Path) -> str:
    """Empty if the file cannot be read."""
    try:
        return _digest(path)
    except OSError:
        return ""


def _digest(path: Path) -> str:
    """Large files, such as weights, are read again only when they have been written to."""
    stat = path.stat()
    if stat.st_size <= _SMALL_BYTES:
        return storage.file_digest(path)
    return _large_digest(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@cache
def _large_digest(path: Path, *_: int) -> str:
    return storage.file_digest(path)


def _installed_in(module: str) -> Path | None:
    """The folder of an editable install is often on no path."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(module)) and spec.has_location and spec.origin:
            return Path(spec.origin).parents[spec.submodule_search_locations is not None]
    return None


def _added_to_path(source: str, beside: Path) -> Iterator[Path]:
    """The folders that a line such as `sys.path.append("src")` may mean."""
    for line in re.findall(r"(?:sys\.path|PYTHONPATH)\b(.*)", source):
        for home in (Path.cwd(), beside, beside.parent):
            places = (home / word for word in (".", *re.findall(r"[\w./-]+", line)))
            yield from map(Path.resolve, filter(os.path.isdir, places))


def _imports(source: str) -> Iterator[str]:
    # It may be no Python at all.
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                yield from (f"{module}.{each.name}" if module else each.name for each in node.names)
