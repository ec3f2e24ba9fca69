"""Commands that a result suggests, ready to paste. Names in them stay text."""

import os
import re
import shlex
from pathlib import Path


def command_line(*words: object) -> str:
    """A boxsift command for this system's shell. A `Path` is given from the working directory."""
    texts = (_from_here(word) if isinstance(word, Path) else str(word) for word in words)
    return " ".join(["boxsift", *map(_quoted, texts)])


def _from_here(path: Path) -> str:
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return f".{os.sep}{text}" if text.startswith(("-", "~")) else text  # no option, nor a home


def _quoted(word: str) -> str:
    return _for_windows(word) if os.name == "nt" else shlex.quote(word)


def _for_windows(word: str) -> str:
    """`subprocess.list2cmdline` quotes only for spaces, and a shell acts on `&` and `<` too."""
    if re.fullmatch(r"[\w.:/\\-]+", word):
        return word
    # Inside quotes, a quote is doubled, and so are the backslashes before one.
    return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2\2", word) + '"'
