"""Keeps the folders of the user's machine out of a page that will be passed round."""

import re
from pathlib import Path, PureWindowsPath

# The folders of an absolute path, in the spelling of any system. "dawn/dusk" and "</b>" are none.
_FOLDER = r"""[^\s/\\<>:"][^/\\<>:"]*[/\\]+"""
_START = r"(?:[A-Za-z]:[/\\]+|\\\\|/)"
_IN_TEXT = re.compile(rf"(?<![\w./\\<>…]){_START}(?:{_FOLDER})+")
_DEEP = re.compile(rf"{_START}(?:{_FOLDER})+(?={_FOLDER}[^/\\])")


def file_name(path: str, root: Path) -> str:
    """A path from the dataset's root. Of a file outside the dataset, only the name."""
    path = _from_root(path, root)
    either = PureWindowsPath(path)  # which knows both kinds of slash
    return either.name if either.root or ".." in either.parts else without_folders(path, root)


def without_folders(text: str, root: Path) -> str:
    """The text, with each absolute path in it cut down as `file_name` does."""
    return _IN_TEXT.sub("", _from_root(text, root))


def last_folder(name: str) -> str:
    """A name that is an absolute path keeps one folder, which tells it from its neighbours."""
    found = _DEEP.match(name)
    return f"…/{name[found.end() :]}" if found else name


def _from_root(text: str, root: Path) -> str:
    root = root.absolute()
    if not root.name:
        return text
    pattern = rf"(?<![\w.]){re.escape(str(root))}(?:([/\\])|(?![\w-]))"
    return re.sub(pattern, lambda found: "" if found[1] else root.name, text)
