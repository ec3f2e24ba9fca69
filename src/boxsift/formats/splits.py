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
_FILLERS = {"set", "split", "dev", "data", "dataset", "image", "images", "img", "imgs"}
_SPLIT_ENDING = re.compile(r"(?i).*[-_ ](train(ing|val)?|val(id|idation)?|test-dev)[-_ ]?\d*")


def is_split_name(name: str) -> bool:
    """Whether it names a split and nothing else, as `test2017` and `val_images` do."""
    words = {word.lower() for word in _LETTERS.findall(name)} - _FILLERS
    return len(words) == 1 and words <= _WORDS.keys()


def is_split_folder(name: str) -> bool:
    """Whether a folder is plainly a split's: also `DET-val`, but not `speed_test`."""
    return is_split_name(name) or bool(_SPLIT_ENDING.fullmatch(name))


@lru_cache(maxsize=4096)
def split_of(path: str) -> str | None:
    """The split that the last part of a path to name one names: `val` for `images/val2017`."""
    for part in reversed(path.split("/")):
        named = {_WORDS.get(word.lower()) for word in _LETTERS.findall(part)} - {None}
        if len(named) == 1:
            return named.pop()
    return None
