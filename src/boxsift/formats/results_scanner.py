"""A quick reader for the usual COCO results file: a list of flat records that hold only numbers.

Building a Python object for each of a million detections takes longer than scoring them, so this
writes the numbers straight into arrays, on every core. It judges nothing: any other file, valid or
not, is declined and goes to the general reader.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from boxsift import limits
from boxsift.cores import core_count

PIECE_BYTES = 4 << 20
_LOOKAHEAD = 4096  # further than any record that is worth scanning is long
_PADDING = 16  # zeros after a piece, which end every loop and make room for comparing a key
_SHORTEST_RECORD = len('{"image_id":0,"category_id":0,"bbox":[0,0,0,0],"score":0}')
# Exact up to 1e22; a number with more decimals than that may be off in its last bit.
_POWERS = np.array([float(10**n) for n in range(100)])
_IMAGE, _CLASS, _SCORE, _BBOX = (
    tuple(f'"{key}"'.encode()) for key in ("image_id", "category_id", "score", "bbox")
)
_QUOTE, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _E, _BACKSLASH = b'",:-+.0e\\'
_OPEN_LIST, _CLOSE_LIST, _OPEN_RECORD, _CLOSE_RECORD = b"[]{}"

# Positions are unsigned, which spares every read of a byte the test for a negative index.
_ONE, _FAILED = np.uint64(1), np.uint64(0)
# Nothing here allocates, and counting references to the text would double the time.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
_step = njit(forceinline=True, **_OPTIONS)

Columns = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]


def scan_results(path: Path) -> Columns | None:
    """Image ids, category ids, boxes as written and scores; None for any other kind of file."""
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    size = path.stat().st_size
    limits.FILE_BYTES.check(size, path)
    with path.open("rb") as file:
        cuts = []
        for offset in range(0, size, PIECE_BYTES):
            file.seek(offset)
            before, brace, _ = file.read(_LOOKAHEAD).partition(b"{")
            if offset == 0 and not (brace and before.strip(b" \t\r\n") == b"["):
                return None
            if brace:
                cuts.append(offset + len(before))
            elif offset + _LOOKAHEAD < size:
                return None

    def scan(span: tuple[int, int]) -> Columns | None:
        start, stop = span
        text = np.empty(stop - start + _PADDING, np.uint8)
        with path.open("rb") as file:
            file.seek(start)
            text[file.readinto(text[:-_PADDING].data) :] = 0
        room = len(text) // _SHORTEST_RECORD + 1
        ids, boxes, scores = np.empty((2, room), np.int64), np.empty((room, 4)), np.empty(room)
        count = _scan(text, _CLOSE_LIST if stop == size else _COMMA, ids, boxes, scores)
        return (ids[0, :count], ids[1, :count], boxes[:count], scores[:count]) if count else None

    pieces = []
    with ThreadPoolExecutor(core_count()) as pool:
        for piece in pool.map(scan, pairwise([*sorted(set(cuts)), size])):
            if piece is None:
                pool.shutdown(cancel_futures=True)
                return None
            pieces.append(piece)
        return tuple(pool.map(np.concatenate, zip(*pieces, strict=True))) or None  # type: ignore[return-value]


@njit(**_OPTIONS)
def _scan(text: Any, ending: int, ids: Any, boxes: Any, scores: Any) -> int:
    """The number of records, or 0 unless the text is all records and `ending` follows the last."""
    at, count = np.uint64(0), 0
    while text[at] == _OPEN_RECORD:
        seen = 0
        while True:
            at = _skip_space(text, at + _ONE)
            if _starts(text, at, _IMAGE):
                field, at = 0, at + np.uint64(len(_IMAGE))
            elif _starts(text, at, _CLASS):
                field, at = 1, at + np.uint64(len(_CLASS))
            elif _starts(text, at, _BBOX):
                field, at = 2, at + np.uint64(len(_BBOX))
            elif _starts(text, at, _SCORE):
                field, at = 3, at + np.uint64(len(_SCORE))
            elif text[at] == _QUOTE:
                field, at = 4, at + _ONE
                while ord("_") <= text[at] <= ord("z"):
                    at += _ONE
                if text[at] != _QUOTE:
                    return 0
                at += _ONE
            else:
                return 0
            seen |= 1 << field
            at = _skip_space(text, at)
            if text[at] != _COLON:
                return 0
            if field == 2:
                at = _skip_space(text, at + _ONE)
                if text[at] != _OPEN_LIST:
                    return 0
            for place in range(4 if field == 2 else 1):
                value, at = _number(text, _skip_space(text, at + _ONE))
                if at == _FAILED:
                    return 0
                at = _skip_space(text, at)
                if field < 2:
                    if abs(value) >= 2.0**53 or value != np.floor(value):
                        return 0
                    ids[field, count] = value
                elif field == 2:
                    boxes[count, place] = value
                    if text[at] != (_COMMA if place < 3 else _CLOSE_LIST):
                        return 0
                elif field == 3:
                    scores[count] = value
            if field == 2:
                at = _skip_space(text, at + _ONE)
            if text[at] != _COMMA:
                break
        if text[at] != _CLOSE_RECORD or seen & 15 != 15:
            return 0
        count += 1
        at = _skip_space(text, at + _ONE)
        separator = text[at]
        at = _skip_space(text, at + _ONE)
        if at == len(text) - _PADDING:
            return count if separator == ending else 0
        if separator != _COMMA:
            return 0
    return 0


@_step
def _skip_space(text: Any, at: Any) -> Any:
    while text[at] <= 32 and (1 << text[at]) & (1 << 32 | 1 << 13 | 1 << 10 | 1 << 9):
        at += _ONE
    return at


@_step
def _starts(text: Any, at: Any, word: Any) -> bool:
    same = True
    for place in range(len(word)):
        same &= text[at + np.uint64(place)] == word[place]
    return same


@_step
def _digits(text: Any, at: Any, value: int) -> tuple[int, Any]:
    """`value` with the digits from `at` appended, and where they end."""
    while _ZERO <= text[at] <= _ZERO + 9:
        value = value * 10 + (text[at] - _ZERO)
        at += _ONE
    return value, at


@_step
def _number(text: Any, at: Any) -> tuple[float, Any]:
    """A JSON number of up to 18 significant digits, and where it ends."""
    negative = text[at] == _MINUS
    first = at + np.uint64(negative)
    digits, at = _digits(text, first, 0)
    length, power = np.int64(at - first), np.int64(0)
    if length == 0 or (length > 1 and text[first] == _ZERO):
        return 0.0, _FAILED
    if text[at] == _POINT:
        point = at
        digits, at = _digits(text, at + _ONE, digits)
        power = np.int64(at - point) - 1
        if power == 0:
            return 0.0, _FAILED
    length += power
    while length > 18:  # zeros in front are not significant
        if text[first] != _ZERO and text[first] != _POINT:
            return 0.0, _FAILED
        length -= text[first] == _ZERO
        first += _ONE
    if text[at] | 32 == _E:
        sign = text[at + _ONE]
        first = at + _ONE + np.uint64(sign in (_MINUS, _PLUS))
        exponent, at = _digits(text, first, 0)
        if at == first or at - first > 3:
            return 0.0, _FAILED
        power += exponent if sign == _MINUS else -exponent
    if not 0 <= power < len(_POWERS):
        return 0.0, _FAILED
    value = _quotient(digits, _POWERS[power])
    return -value if negative else value, at


@_step
def _quotient(digits: int, divisor: float) -> float:
    """The nearest double. Past 53 bits the remainder, by Dekker's exact product, corrects it."""
    rounded = float(digits)
    quotient = rounded / divisor
    if digits <= 2**53:
        return quotient
    a, b = _upper_half(quotient), _upper_half(divisor)
    c, d = quotient - a, divisor - b
    product = quotient * divisor
    lost = ((a * b - product) + a * d + c * b) + c * d
    return quotient + ((rounded - product) - lost + (digits - int(rounded))) / divisor


@_step
def _upper_half(value: float) -> float:
    scaled = value * (2.0**27 + 1)
    return scaled - (scaled - value)
