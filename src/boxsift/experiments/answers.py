"""Small results kept in the cache, so that asking again costs no work."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from boxsift import storage

T = TypeVar("T")


def recall(key: str, kind: Any) -> Any:
    """The stored answer, or None if there is none or it is damaged."""
    try:
        return msgspec.msgpack.decode(storage.read(storage.entry("answers", key)), type=kind)
    except msgspec.DecodeError:
        return None


def remember(key: str, answer: T) -> T:
    storage.write(storage.entry("answers", key), msgspec.msgpack.encode(answer))
    return answer


def remembered(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    answer = recall(key, kind)
    return remember(key, compute()) if answer is None else answer
