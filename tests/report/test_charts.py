from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest

from boxsift.analyses.stats import count
from boxsift.report.axis import Axis
from boxsift.report.distributions import distributions


@pytest.mark.parametrize(
    ("ends", "options", "ticks"),
    [
        ((-0.022, 0.074), {}, [-0.02, 0, 0.02, 0.04, 0.06]),
        ((0, 1), {"steps": 5}, [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ((-0.5, 1.5), {"finest": 1}, [0, 1]),
        ((40.61, 40.93), {"steps": 4}, [40.7, 40.8, 40.9]),
    ],
)
def test_ticks_are_round(ends, options, ticks):
    assert Axis.over(*ends, **options).ticks == ticks


def charts(data):
    return {c.name: ElementTree.fromstring(c.svg()) for c in distributions(data, count(data))}


def test_each_is_a_valid_file_with_its_names_as_text_and_its_bars_to_scale(made, tmp_path):
    values = [made.ACTIVE[0]] * 4 + [*made.ACTIVE[1:], "a\x00\ufffe"]
    files = charts(made.dataset(tmp_path, values, classes=made.ACTIVE))
    for name in ("classes", "attribute-1"):
        assert set(made.ACTIVE) < set(files[name].itertext())
    bars = [each.get("width") for each in files["attribute-1"].findall(".//{*}rect[@x]")]
    assert bars == ["100.00%"] + ["25.00%"] * 6


def test_north_is_up_and_one_spot_is_enough(made, tmp_path):
    places = {"latitude": [40.0, 40.4, -33.0], "longitude": [-74.0, -73.8, 151.0]}
    data = made.dataset(tmp_path, ["night"] * 3, **places)
    city, spot = (path.get("d") for path in charts(data)["locations"].findall(".//{*}path"))
    (west, south), (east, north) = (map(int, dot[:-2].split()) for dot in city.split("M")[1:])
    assert spot.count("M") == 1
    # At this latitude, a degree of longitude is 0.77 of one of latitude.
    assert (east - west) / (south - north) == pytest.approx(0.77 / 2, abs=0.02)
    unknown = replace(data, images=data.images.with_columns(latitude=pl.lit(float("nan"))))
    assert "locations" not in charts(unknown)
