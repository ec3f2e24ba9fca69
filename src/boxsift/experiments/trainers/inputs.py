"""Finds the files, libraries and environment variables that a user's trainer depends on.

It errs towards too many: a needless one costs a second training, and a missing one a wrong answer.
"""

import ast
import os
import re
import sys
import sysconfig
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.progress import say

MOST_FILES, MOST_BYTES = 5_000, 20e9
_MOST_SEARCHED_BYTES = 1e6
SOURCES = {".py", ".sh", ".bat", ".cmd", ".ps1", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin"}
_FILE_NAME = re.compile(r"""["']([^"'\n]{1,250}\.\w{1,12})["']|([\w~./\\-]{1,250}\.\w{1,12})\b""")
_LIBRARY_HOMES = (Path(sysconfig.get_path("stdlib")), Path(storage.__file__).parent)


class UnknowableError(Exception):
    """Whether the trainer has changed cannot be told."""


def key_never_reused(name: str, why: UnknowableError) -> str:
    say(
        f"Whether the {name} has changed cannot be told ({why}), so no earlier trial is reused. "
        "See `version` in the manual's page on trainers."
    )
    return uuid.uuid4().hex


def is_library(path: Path) -> bool:
    """Installed, and not the user's own."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or any(map(path.is_relative_to, _LIBRARY_HOMES))


class Inputs:
    """Each file that is added brings those that it imports or names."""

    def __init__(self, more_roots: Iterable[Path] = ()) -> None:
        """Imports are looked for in `more_roots`, and wherever this Python looks."""
        self.files: dict[Path, str] = {}  # with the digests of their contents
        self._libraries: set[tuple[str, int]] = set()
        self._variables: dict[str, str] = {}
        self._roots = [Path.cwd(), *more_roots, *(Path(entry).absolute() for entry in sys.path)]
        self._waiting: list[Path] = []
        self._followed: set[object] = set()
        self._bytes = 0

    def add_file(self, path: Path) -> None:
        if (path := path.absolute()) in self.files:
            return
        try:
            self._bytes += path.stat().st_size
            if len(self.files) >= MOST_FILES or self._bytes > MOST_BYTES:
                raise UnknowableError(
                    f"it names over {MOST_FILES:,} files, or {MOST_BYTES:g} bytes"
                )
            self.files[path] = storage.file_digest(path)
        except OSError as error:
            raise UnknowableError(f"{path} cannot be read") from error
        self._waiting.append(path)

    def add_folder(self, folder: Path, pattern: str = "*") -> None:
        if (folder, pattern) in self._followed:
            return
        self._followed.add((folder, pattern))
        paths = (path for path in folder.rglob(pattern) if "__pycache__" not in path.parts)
        files = list(islice(filter(os.path.isfile, paths), MOST_FILES + 1))
        if len(files) > MOST_FILES:
            raise UnknowableError(f"{folder} holds over {MOST_FILES:,} files")
        for path in files:
            self.add_file(path)

    def add_text(self, text: str, beside: Path | None = None) -> None:
        """The file or the environment variable that has this name, if there is one."""
        with suppress(OSError, ValueError, RuntimeError):  # it cannot be a name
            if text in os.environ:
                self._variables[text] = os.environ[text]
            for folder in filter(None, (Path.cwd(), beside)):
                if (path := folder / Path(text).expanduser()).is_file():
                    self.add_file(path.resolve())

    def add_import(self, name: str, beside: Path | None = None) -> None:
        """All of a package of the user's. A library is known by when it was installed."""
        if (name, beside) in self._followed:
            return
        self._followed.add((name, beside))
        parts = name.split(".")
        for root in filter(None, (beside, *self._roots)):
            for depth in range(1, len(parts) + 1):
                place = root.joinpath(*parts[:depth])
                module, package = place.with_suffix(".py"), place / "__init__.py"
                if found := next(filter(os.path.isfile, (package, module)), None):
                    if is_library(found):
                        self._libraries.add((parts[0], found.stat().st_mtime_ns))
                    elif found == package:
                        self.add_folder(place, "*.py")
                    else:
                        self.add_file(found)
                    break

    def add_source(self, text: str, beside: Path) -> None:
        """Whatever a script or a configuration names or imports."""
        names = {quoted or bare for quoted, bare in _FILE_NAME.findall(text)}
        for name in names.union(re.findall(r"\b[A-Z][A-Z0-9_]+\b", text)):
            self.add_text(name, beside)
        for name in (*_imports(text), *re.findall(r"\s-m\s+(\w+(?:\.\w+)*)", text)):
            self.add_import(name, beside)

    def key(self) -> str:
        while self._waiting:
            path = self._waiting.pop()
            if path.stat().st_size <= _MOST_SEARCHED_BYTES:
                text = path.read_bytes().decode("utf-8-sig", errors="replace")
                if path.suffix.lower() in SOURCES or text.startswith("#!"):
                    self.add_source(text, path.parent)
        contents = sorted((str(path), digest) for path, digest in self.files.items())
        return storage.digest(contents, sorted(self._libraries), sorted(self._variables.items()))


def _imports(source: str) -> Iterator[str]:
    # It may be no Python at all.
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                yield from (f"{module}.{each.name}" if module else each.name for each in node.names)


def require_unchanged(name: str, files: dict[Path, str]) -> None:
    """A trial must not be stored under the key of other code than it ran."""
    for path, digest in files.items():
        if not path.is_file() or storage.file_digest(path) != digest:
            raise BoxsiftError(
                f"{path} is missing here or has changed since the run began, so trials of the "
                f"{name} would not be comparable. Put it back or leave it changed, and run again. "
                "If the trainer itself writes that file, let it write into its scratch folder."
            )
