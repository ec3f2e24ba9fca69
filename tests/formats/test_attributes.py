from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift import BoxsiftError, load
from boxsift.dataset.building import build_dataset

NAMES = ["train/cam1_60_007.jpg", "train/000042.jpg", "train/x.jpg", "val/x.jpg"]
IMAGES = {"image": NAMES, "split": ["train"] * 3 + ["val"], "weather": ["fog"] * 4}
DATASET = build_dataset(Path(), "test", IMAGES, attributes=["weather"])


@pytest.fixture(scope="module")
def with_table(make_files):
    return lambda text, **options: load(
        DATASET, attributes=make_files({"t.csv": text}) / "t.csv", **options
    )


@pytest.fixture(scope="module")
def column(with_table):
    def values(name, *cells):
        rows = "".join(f"{image};{cell}\n" for image, cell in zip(NAMES, cells, strict=False))
        return with_table(f"image;{name}\n{rows}").images[: len(cells), -1].to_list()

    return values


@pytest.mark.parametrize(
    "name", ["train/000042.jpg", "000042.JPG", "000042", "42", "C:\\set\\train\\000042.png"]
)
def test_ways_to_name_an_image(with_table, name):
    assert with_table(f"Lux,File Name\n5,{name}").images["Lux"].to_list() == [None, 5, None, None]


def test_a_name_in_two_folders_needs_its_folder_or_split(with_table):
    with pytest.raises(BoxsiftError, match=r"line 2: x\.jpg could be train/x\.jpg or val/x\.jpg"):
        with_table("image,lux\nx.jpg,5")
    assert with_table("image,lux,split\nx.jpg,5,valid").images["lux"].to_list() == [None] * 3 + [5]


def test_only_conditions_are_attributes(with_table, problems_of):
    header = "image,Group,Time,Lat,Longitude,Weather,width\n"
    dataset = with_table(header + "42,g,2024-01-31 10:00,1.5,2,rain,3\nnone.jpg,g,,,,,\n")
    assert dataset.attributes == ("weather", "width_attribute")
    assert dataset.images.select("group", "latitude", "weather").rows()[:2] == [
        (None, None, "fog"),
        ("g", 1.5, "rain"),
    ]
    assert "1 row of no image" in problems_of(dataset) and "3 images without a row" in problems_of(
        dataset
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["60", "n/a", "-3"], [60, None, -3]),
        (["1,5", "1.234,5", "−2"], [1.5, 1234.5, -2]),
        (["1,234.5", "1 000"], [1234.5, 1000]),
        (["0,125"], [0.125]),
        (["007", "12"], ["007", "12"]),
        (["Night", "night", "night ", "none"], ["night"] * 3 + ["none"]),
    ],
)
def test_values(column, cells, values):
    assert column("value", *cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T18:30:00Z",
        "2024-01-31 19:30+01:00",
        "2024:01:31 18:30:00",
        "31.01.2024 18:30",
        "31/01/24 18:30",
        "1/31/2024 6:30 PM",
        "31 Jan 2024 20:30 UTC+2",
        "1706725800",
        "1706725800000",
        "45322,7708333",
        "20240131_183000",
    ],
)
def test_times(column, cell):
    assert column("time", cell) == [datetime(2024, 1, 31, 18, 30, tzinfo=UTC)]


def test_a_date_beside_a_clock_time(with_table):
    time = with_table("image,date,time\n42,2024-01-31,18:30").images[1, "time"]
    assert time == datetime(2024, 1, 31, 18, 30, tzinfo=UTC)


def test_a_time_of_day_or_night_is_a_condition(with_table):
    assert with_table("image,time\n42,night").attributes == ("weather", "time_attribute")


def test_angles(column):
    assert column("latitude", "40,500", "40.5 S", "40°30'0″N") == [40.5, -40.5, 40.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image;time\n42;01/02/2024 10:00", "line 2: the time '01/02/2024 10:00' may have the day"),
        ("image;time\n42;2024-01-31 10:00 IST", "line 2: the time .* is not a date and time"),
        ("image;lux\n42;1,234", "line 2: the lux '1,234' may have a decimal or a thousands"),
        ("image;latitude\n42;140", "line 2: the latitude '140' is not in degrees"),
        ("image;lux\n42;1\n000042.jpg;2", "lines 2 and 3: one image has the lux 1 and 2"),
        ("image;lux\nnone.jpg;1", "no value in its column 'image' names an image"),
        ("image\n42", "needs a header, an image column, another column"),
    ],
)
def test_unclear_tables_are_refused(with_table, text, message):
    with pytest.raises(BoxsiftError, match=message):
        with_table(text)


HEADERS = [
    "image",
    "time",
    "date",
    "lat",
    "group",
    "split",
    "frame",
    "weather",
    "Weather",
    "^a$",
    "*",
    "",
]
CELLS = [
    "42",
    "val/x",
    "",
    "1,5",
    "1e999",
    "9" * 30,
    "2024-01-31",
    "10:00",
    "na",
    "train",
    "é",
    "5°",
    ".",
]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(HEADERS), min_size=1, max_size=3),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), max_size=2),
)
def test_any_table_loads_or_is_refused(with_table, header, rows):
    lines = [
        ["file", *header],
        *([name, *row[: len(header)]] for name, row in zip(NAMES, rows, strict=False)),
    ]
    try:
        dataset = with_table("\n".join(map(";".join, lines)))
    except BoxsiftError as error:
        assert "t.csv" in str(error)
    else:
        assert dataset.images.select(dataset.attributes).shape == (4, len(dataset.attributes))


@pytest.mark.parametrize(
    "pattern",
    [
        "{camera}_{altitude}_*",
        "train/{camera}_{altitude}_{}.jpg",
        r"^(?P<camera>cam\d)_(?P<altitude>\d+)_(\d+)$",
    ],
)
def test_name_patterns(pattern, problems_of):
    dataset = load(DATASET, name_pattern=pattern, group="Camera")
    assert dataset.attributes == ("weather", "camera", "altitude")
    assert dataset.images.select("group", "altitude").rows()[:2] == [("cam1", 60), (None, None)]
    assert dataset.images.schema["altitude"] == pl.Int64
    assert "3 images that the name pattern does not fit" in problems_of(dataset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name_pattern": "{a}-{b}"}, "fits no image"),
        ({"name_pattern": "cam*"}, "must name each attribute once"),
        ({"name_pattern": "(?P<a>x"}, "is not valid: unclosed group"),
        ({"group": "colour"}, "no attribute 'colour' to group by. It has weather"),
        ({"split": "test"}, "no split 'test'. Its splits are train, val"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(BoxsiftError, match=message):
        load(DATASET, **options)


def test_a_word_among_numbers_is_pointed_out(with_table, problems_of):
    rows = "\n".join(map(",".join, zip(NAMES, ["1", "2", "#DIV/0!", "about 3"], strict=True)))
    assert "lux: 'about 3' is not a number" in problems_of(with_table("image,lux\n" + rows))
