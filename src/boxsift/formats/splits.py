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
_SPLIT_FOLDER = re.compile(
    r"(?i)(.*[-_ ])?(train(ing|val)?|val(id|idation)?|test-dev)[-_ ]?\d*"
    r"|test(ing|[-_ ]?set)?[-_ ]?\d*"
)


def is_split_folder(name: str) -> bool:
    """Whether a name is plainly a split's: `test2017` and `DET-val`, but not `speed_test`."""
    return bool(_SPLIT_FOLDER.fullmatch(name))


@lru_cache(maxsize=4096)
def split_of(path: str) -> str | None:
    """The split that the last part of a path to name one names: `val` for `images/val2017`."""
    for part in reversed(path.split("/")):
        named = {_WORDS.get(word.lower()) for word in _LETTERS.findall(part)} - {None}
        if len(named) == 1:
            return named.pop()
    return None
