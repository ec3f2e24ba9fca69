"""Small results kept in the cache, so that asking again costs no work."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from boxsift import storage
from boxsift.files import atomic_file

T = TypeVar("T")


def recall(key: str, kind: Any) -> Any:
    """The stored answer, or None if there is none or it is damaged."""
    path = storage.entry("answers", key)
    try:
        answer = msgspec.msgpack.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None
    storage.mark_used(path)
    return answer


def remember(key: str, answer: T) -> T:
    with atomic_file(storage.entry("answers", key)) as scratch:
        scratch.write_bytes(msgspec.msgpack.encode(answer))
    return answer


def remembered(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    answer = recall(key, kind)
    return remember(key, compute()) if answer is None else answer
