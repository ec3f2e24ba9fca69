"""What format version 1 wrote keeps opening. The files in version_1/ are never written again."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import boxsift

FOLDER = Path(__file__).parent / "version_1"
ROAD = [
    ("car", 8, 6, 24, 18),
    (None, 40, 0, 64, 12, "ignore"),
    ("bus", 32, 24, 48, 36),
    ("car", 0, 0, 16, 24, "ignore"),
]


@pytest.mark.parametrize("name", ["database", "export"])
def test_a_label_database_and_a_side_file(name, boxes_of):
    dataset = boxsift.load(FOLDER / name)
    assert (dataset.classes, dataset.attributes) == (("car", "bus", "tram"), ("weather", "lux"))
    assert [box[1:] for box in boxes_of(dataset)] == ROAD
    expected = {
        "image": ["images/train/road1.png", "images/val/road2.png"],
        "original_image": ["train/road1.png", "val/road2.png"],
        "width": [64, 64],
        "height": [48, 48],
        "split": ["train", "val"],
        "group": ["ride 1", "ride 2"],
        "weather": ["rain", "clear"],
        "lux": [12.5, 900],
        "time": [datetime(2024, 1, 31, 18, 30, tzinfo=UTC), datetime(2024, 2, 1, 9, tzinfo=UTC)],
        "latitude": [48.25, 48.5],
    }
    assert dataset.images.select(list(expected)).to_dict(as_series=False) == expected


def test_a_label_database_still_has_its_ids_and_masks(tmp_path):
    boxsift.convert(FOLDER / "database", to="coco", out=tmp_path / "coco", images=False)
    dataset = boxsift.load(tmp_path / "coco")
    assert (dataset.class_ids, dataset.images["coco_id"].to_list()) == ((3, 5, 7), ["11", "12"])
    assert "segmentation" in dataset.boxes[0, "extra"] and dataset.extra["info"] == {"year": 2020}


def test_a_pool(boxes_of):
    pool = boxsift.load(FOLDER / "pool")
    assert (pool.classes, pool.attributes, pool.problems) == (("car", "bus"), ("source",), ())
    assert pool.label_map == {"car": "car", "auto": "car", "bus": "bus", "tram": None}
    assert pool.images.select("source", "split", "unlabelled").rows() == [
        ("road", "train", []),
        ("yard", "train", ["bus"]),
        ("road", "val", []),
        ("yard", "val", ["bus"]),
    ]
    boxes = boxes_of(pool)
    assert [box[1:] for box in boxes if "road_" in box[0]] == ROAD
    yard = [box[1:] for box in boxes if "yard_" in box[0]]
    assert yard == [("car", 16, 12, 48, 36), ("car", 0, 24, 16, 36)]
