from datetime import date
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxsift.analyses.conditions import (
    condition_values,
    conditions,
    conditions_to_test,
    images_by_condition,
)
from boxsift.dataset.building import build_dataset
from boxsift.errors import BoxsiftError


def dataset(values, dtype=None):
    images = {
        "image": [f"{n}.jpg" for n in range(len(values))],
        "a": pl.Series(values, dtype=dtype),
    }
    return build_dataset(Path("data"), "test", images, attributes=["a"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["night", None, "day", "1.0"], ["night", None, "day", "1.0"]),
        ([True, False, None], ["true", "false", None]),
        ([60, 130, 60, None], ["60", "130", "60", None]),
        ([1.0, 2.5, float("nan"), -0.0, 0.0], ["1", "2.5", None, "0", "0"]),
        ([None, None], [None, None]),
        ([float("nan")], [None]),
        ([date(2020, 1, 2)], ["2020-01-02"]),
        (
            list(range(12)),
            ["under 3"] * 3 + ["3 to under 6"] * 3 + ["6 to under 9"] * 3 + ["9 and over"] * 3,
        ),
        ([0] * 90 + list(range(1, 11)), ["under 1"] * 90 + ["1 and over"] * 10),
    ],
)
def test_values(values, expected):
    result = condition_values(dataset(values), "a")
    assert result.dtype == pl.String
    assert result.to_list() == expected


def test_edges_are_short_and_bins_are_in_order():
    bins = conditions(dataset([n / 5 + 0.0123 for n in range(400)]), "a").dtype.categories
    assert bins.to_list() == ["under 20", "20 to under 40", "40 to under 60", "60 and over"]


@given(st.lists(st.floats(-1e9, 1e9), min_size=9, unique=True), st.integers(0, 200))
def test_each_label_is_true_and_no_bin_is_empty(values, repeats):
    values += values[:1] * repeats
    column = conditions(dataset(values), "a")
    assert set(column) == set(column.dtype.categories)
    for value, label in zip(values, column, strict=True):
        words = label.split()
        assert words[0] == "under" or value >= float(words[0])
        assert words[-1] == "over" or value < float(words[-1])


def test_an_unknown_attribute_names_the_known():
    with pytest.raises(BoxsiftError, match=r"no attribute 'b'\. Its attributes: a"):
        condition_values(dataset([1]), "b")


RARE = dict(zip(range(10, 90, 10), (20, 20, 20, 20, 40, 20, 50, 50), strict=True))


@pytest.mark.parametrize(
    ("counts", "named", "expected"),
    [
        (RARE, [], {"under 50": 80, "50 to under 70": 60, "70 and over": 100}),
        (RARE, ["10"], None),
        ({1: 100, 2: 100, 3: 10}, [], None),  # hardly any are left untested
        ({1: 10, 2: 10, 3: 10}, [], None),  # no bins would do
        ({"a": 30, "b": 30, "c": 30, "d": 30}, [], None),
        (dict.fromkeys(range(80), 1), [], {"under 40": 40, "40 and over": 40}),
    ],
)
def test_rare_numbers_are_joined_until_they_can_be_tested(counts, named, expected):
    data = dataset([value for value, count in counts.items() for _ in range(count)])
    found = images_by_condition(conditions_to_test(data, "a", named))
    assert found == (expected or images_by_condition(conditions(data, "a")))
