"""Splits what follows `--trainer KIND:` into words, alike on every system and without a shell."""

import re
from pathlib import Path

from boxsift.errors import BoxsiftError

# A single quote opens only where a value starts, so that the one in `it's` is a letter.
_QUOTED = r""""([^"]*)"|(?<![^\s=])'([^']*)'"""
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s"])+""")
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


def split_words(line: str) -> list[str]:
    """Quotes keep spaces in a word, and `~/` is the home folder. A backslash is a letter."""
    if '"' in _WORD.sub("", line):
        raise BoxsiftError('--trainer has a " that is never closed.')
    words = [match[0] for match in _WORD.finditer(line)]
    if operators := _SHELL_OPERATORS.intersection(words):
        raise BoxsiftError(
            f"--trainer has {min(operators)}, but no shell reads it. Put such steps in a script, "
            "or put the word in quotes to pass it on as text."
        )
    return [_unquoted(word) for word in words]


def _unquoted(word: str) -> str:
    text = re.sub(_QUOTED, lambda match: match[1] or match[2] or "", word)
    if home := re.match(r"([\w-]+=)?~(?=[/\\])", word):
        return f"{home[1] or ''}{Path.home()}{text[home.end() :]}"
    return text
