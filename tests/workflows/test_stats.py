from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest

import boxsift
from boxsift.dataset.building import build_dataset
from boxsift.formats import stored

ODD = "$a$ <b>&\x1b 自動車"


@pytest.fixture
def dataset(tmp_path):
    images = {
        "image": [f"{number}.jpg" for number in range(12)],
        "split": ["val"] * 2 + ["train"] * 10,
        "group": ["ride"] * 3 + [None] * 9,
        "weather": [ODD] + ["clear"] * 10 + [None],
        "altitude": list(range(12)),
        "latitude": [40.7] * 11 + [None],
        "longitude": [-74.0] * 11 + [None],
    }
    boxes = {
        "image_id": [0, 0, 1, 1],
        "class": ["car", ODD, "car", None],
        **{"x1": [0] * 4, "y1": [0] * 4, "x2": [10, 50, 100, 5], "y2": [10, 50, 100, 5]},
        "ignore": [False, False, False, True],
    }
    root, attributes = tmp_path / "data", ["weather", "altitude"]
    return build_dataset(root, "coco", images, boxes, classes=["bus", "car"], attributes=attributes)


def test_counts(dataset):
    assert boxsift.stats(dataset).to_dict() == {
        "format": "coco",
        "images": 12,
        "groups": 10,
        "empty_images": 10,
        "boxes": 3,
        "ignored": 1,
        "classes": {"bus": 0, "car": 2, ODD: 1},
        "sizes": {
            "bus": {"small": 0, "medium": 0, "large": 0},
            "car": {"small": 1, "medium": 0, "large": 1},
            ODD: {"small": 0, "medium": 1, "large": 0},
        },
        "splits": {"train": 10, "val": 2},
        "attributes": {
            "weather": {"clear": 10, ODD: 1},
            "altitude": {"under 3": 3, "3 to under 6": 3, "6 to under 9": 3, "9 and over": 3},
        },
        "problems": [],
    }


@pytest.mark.parametrize("condition", ["false", "boxes = 0"])
def test_a_subset_without_images_or_boxes(dataset, tmp_path, condition):
    result = boxsift.stats(dataset, where=condition, out=tmp_path / "out")
    assert result.boxes == 0 and "<table>" in result._repr_html_()


@pytest.mark.filterwarnings("error")
def test_out_has_the_database_and_the_plots(dataset, tmp_path):
    out = tmp_path / "out"
    result = boxsift.stats(dataset, out=out)
    plots = "attribute-1 attribute-2 classes combinations locations objects-per-image"
    assert [file.stem for file in result.files if file.suffix == ".svg"] == plots.split()
    texts = list(ElementTree.parse(out / "classes.svg").getroot().itertext())
    assert r"$a$ <b>&\x1b 自動車" in texts and "2  (66.7%)" in texts
    assert pd.read_parquet(out / "images.parquet")["car_large"].tolist()[:3] == [0, 1, 0]
    assert pl.read_parquet(out / "boxes.parquet")["size"].to_list()[:2] == ["small", "medium"]
    again = boxsift.load(out)
    assert again.images.equals(dataset.images) and again.boxes.equals(dataset.boxes)


def test_a_newer_or_damaged_database_is_refused(dataset, tmp_path, monkeypatch):
    out = tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(stored, "VERSION", 99)
        boxsift.convert(dataset, to="parquet", out=out)
    with pytest.raises(boxsift.BoxsiftError, match="format version 99"):
        boxsift.load(out)
    (out / "images.parquet").write_bytes((out / "images.parquet").read_bytes()[:-20])
    with pytest.raises(boxsift.BoxsiftError, match=r"images\.parquet is missing or damaged"):
        boxsift.load(out)


def test_the_bdd_sample(shared_data):
    sql = "SELECT count(*), sum(car) FROM images WHERE timeofday = 'night' OR split = 'val'"
    result = boxsift.stats(shared_data / "bdd100k", sql=sql)
    assert (result.images, result.boxes, result.groups) == (5250, 98111, 3134)
    assert result.answer[0, 0] == 1564 + 1210
