"""Which split a folder, a label file or a word stands for."""

import re
from functools import lru_cache

SPLITS = ("train", "val", "test")

_WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "minival", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_LETTERS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=4096)
def split_of(path: str) -> str | None:
    """The split that the last part of a path to name one names: `val` for `images/val2017`."""
    for part in reversed(path.split("/")):
        named = {_WORDS.get(word.lower()) for word in _LETTERS.findall(part)} - {None}
        if len(named) == 1:
            return named.pop()
    return None
