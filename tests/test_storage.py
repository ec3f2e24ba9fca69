import os

import numpy as np
import pytest

import boxsift
from boxsift import storage
from boxsift.errors import BoxsiftError


def fill(*names):
    paths = [storage.entry("trials", name) for name in names]
    for age, path in enumerate(paths):
        storage.write(path, bytes(100))
        os.utime(path, (age, age))
    return paths


def test_trimming_deletes_what_was_used_longest_ago(empty_cache):
    kept, read, old, new = fill("a", "b", "c", "d")
    storage.read(read)
    storage.trim(300, keep=[kept])
    assert storage.entries("trials") == [kept, read, new]
    assert not old.exists()


def test_clearing_leaves_the_users_own_files(empty_cache):
    (entry,) = fill("a")
    mine = entry.with_name("notes.txt")
    mine.write_text("mine")
    assert boxsift.cache().to_dict()["bytes"] == 100
    cleared = boxsift.cache("clear")
    assert (cleared.freed, cleared.to_dict()["bytes"]) == (100, 0)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "inf"])
def test_a_bad_cap_is_named(monkeypatch, text):
    monkeypatch.setenv("BOXSIFT_CACHE_GB", text)
    with pytest.raises(BoxsiftError, match="BOXSIFT_CACHE_GB"):
        storage.cap_bytes()


def test_digests_tell_apart_what_differs():
    big = np.zeros(5000)
    parts = [
        ("ab", "c"),
        ("a", "bc"),
        (big,),
        (np.where(np.arange(5000) == 2500, 1, big),),
        (big.reshape(2, -1),),
    ]
    assert len({storage.digest(*each) for each in parts}) == len(parts)
