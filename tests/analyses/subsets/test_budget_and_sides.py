from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from boxsift import BoxsiftError
from boxsift.analyses.subsets.budget import Budget
from boxsift.analyses.subsets.sides import Roles, set_aside
from boxsift.experiments.album import Album


@pytest.mark.parametrize(
    ("text", "expected"),
    [(7, 7), (" 1,000 ", 1000), ("1 000", 1000), ("25%", 1010), ("2,5 %", 101), ("100%", 4040),
     ("１０％", 404), ("0.001%", 1), (np.int64(3), 3)],
)  # fmt: skip
def test_budgets_as_people_type_them(text, expected):
    assert Budget.of(text).among(4040, "image") == expected


@pytest.mark.parametrize("text", [0, -1, "0%", "101%", 0.25, "1.000", "0,250", "", "nan%", True])
def test_unclear_budgets_are_refused(text):
    with pytest.raises(BoxsiftError, match="--budget"):
        Budget.of(text)


def sides_of(dataset, needed=10):
    album = Album(dataset)
    sides = set_aside(album, Roles.of(album.dataset, None), needed, seed=0)
    assert not set(album.groups[sides.pool]) & set(album.groups[sides.validation])
    return sides


def test_a_clean_val_is_used_less_the_clip_that_it_shares(with_splits):
    sides = sides_of(with_splits(201, 58, 41))
    assert sides.pool.tolist() == list(range(201))
    assert sides.validation.tolist() == list(range(202, 259))


def test_a_fifth_is_set_aside_without_a_val(whole):
    sides = sides_of(whole)
    assert (len(sides.pool), len(sides.validation), sides.is_made) == (240, 60, True)


@pytest.mark.parametrize(("needed", "held"), [(280, 20), (300, 0)])
def test_less_is_set_aside_if_the_budget_needs_it(whole, needed, held):
    assert len(sides_of(whole, needed).validation) == held


def test_a_val_from_the_same_few_videos_is_made_anew(parted):
    images = parted.images.with_columns(group=(pl.col("image_id") // 2 % 12).cast(pl.String))
    sides = sides_of(replace(parted, images=images))
    assert sides.is_made
    assert images["group"].gather(sides.validation).n_unique() == 5
    assert sides.pool.max() < 240


def test_a_sound_val_of_few_groups_is_exported_as_it_is(with_splits):
    sides = sides_of(with_splits(292, 8, 0))
    assert sides.val_split.tolist() == list(range(292, 300))
    assert set(sides.val_split) < set(sides.validation) and "too few groups" in sides.notes[0]
    assert not set(sides.pool) & set(sides.validation)


def test_groups_of_the_test_split_are_not_trained_on(with_splits):
    sides = sides_of(with_splits(251, 0, 49))
    assert max(sides.pool.max(), sides.validation.max()) == 249
    assert "test split: 1 image" in sides.notes[0]


def test_a_test_split_is_used_only_when_named(with_splits):
    only_test = with_splits(0, 0, 300)
    assert Roles.of(only_test, "test").train.all()
    with pytest.raises(BoxsiftError, match="--split test"):
        Roles.of(only_test, None)
