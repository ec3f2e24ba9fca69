from pathlib import Path

import pytest

from boxsift.dataset.building import build_dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.name_patterns import add_name_attributes

NAMES = ["d_60_001.jpg", "N_90_002.jpg", "x_90_003.jpg", "other.jpg"]


def named(pattern):
    return add_name_attributes(build_dataset(Path("data"), "test", {"image": NAMES}), pattern)


def test_codes_get_their_names():
    images = named("{light: D=day, n=night}_{altitude}_*").images
    assert images["light"].to_list() == ["day", "night", "x", None]
    assert images["altitude"].to_list() == [60, 90, 90, None]


@pytest.mark.parametrize("pattern", ["{light:d=day,n}_*", "{d=day}_*", "{light:d=}_*"])
def test_unclear_codes_are_refused(pattern):
    with pytest.raises(BoxsiftError, match="write the codes"):
        named(pattern)


def test_a_pattern_that_ends_too_soon_is_pointed_out():
    def said(pattern):
        return " ".join(problem.message for problem in named(pattern).problems)

    assert "such as '60_001': to leave that out, end the pattern with _*" in said("{a}_{b}")
    assert "the rest" not in said("{a}_{b}_{c}")
