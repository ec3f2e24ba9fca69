"""Users' text, made safe to show and short enough to fit."""

import re
import unicodedata
from collections.abc import Sequence

from boxsift.report.paths import last_folder

# These would act on a terminal, reorder or break a line, or make an SVG file invalid.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_LONG_WORD = re.compile(r"\S{30,}")
_LONGEST_WORD, _LONGEST_TEXT = 60, 1000


def printable(text: str) -> str:
    """The text with its control characters spelt out, as in `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def label(text: str, length: int = 80) -> str:
    """A user's name for a page: printable, and cut in the middle to at most `length` letters."""
    # A name from the file system may hold bytes that are not UTF-8.
    text = printable(last_folder(text)).encode(errors="backslashreplace").decode()
    if text_width(text) <= length:
        return text
    half = (length - 1) // 2
    return f"{_start(text, half)}…{_start(text[::-1], half)[::-1]}"


def fitted(names: Sequence[str], letters: int) -> list[str]:
    """The longest are cut until all fit on one line, with a separator between each two."""
    room, widths = letters - 2 * (len(names) - 1), [text_width(name) for name in names]
    fits = (most for most in range(letters, 5, -1) if sum(min(w, most) for w in widths) <= room)
    most = next(fits, 5)
    return [label(name, most) for name in names]


def shortened(text: str) -> str:
    """A sentence for a page. Long names in it are cut first, so that its own words stay."""
    return label(_LONG_WORD.sub(lambda word: label(word[0], _LONGEST_WORD), text), _LONGEST_TEXT)


def text_width(text: str) -> int:
    """In letters, of which an East Asian one or an emoji counts for two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _start(text: str, width: int) -> str:
    start = text[:width]
    while (excess := text_width(start) - width) > 0:
        start = start[: -max(1, excess // 2)]
    return start
