import json
from dataclasses import replace

import polars as pl
import pytest

from boxsift.analyses.sources.predictions import _numberings, read_predictions
from boxsift.dataset.building import build_dataset
from boxsift.errors import BoxsiftError


@pytest.fixture
def read(tmp_path):
    """The target has a person and then a car, and the pool knows only vehicles."""
    images = pl.DataFrame({"image": ["a.jpg"], "width": [200], "height": [99]})
    boxes = pl.DataFrame({"class": ["Person", "Car"], "x1": [0.0, 100.0], "x2": [50.0, 150.0]})
    boxes = boxes.with_columns(image_id=0, y1=0.0, y2=50.0)
    target = build_dataset(tmp_path, "coco", images, boxes, class_ids=[11, 12])
    pool = replace(target, classes=("vehicle",), class_ids=(1,), label_map={"car": "vehicle"})

    def left_sides(person, car, *, has_labels=True, class_ids=None):
        found = [
            {"image_id": 1, "category_id": key, "bbox": [x, 0, 50, 50], "score": 0.9}
            for key, x in ((person, 0), (car, 100))
            if key is not None
        ]
        (file := tmp_path / "found.json").write_text(json.dumps(found))
        bare = replace(target, boxes=target.boxes.clear(), classes=(), class_ids=())
        given = target if has_labels else bare
        return read_predictions(file, pool, given, class_ids, is_whole=True).detections.xyxy[:, 0]

    return left_sides


@pytest.mark.parametrize(
    "keys", [(12, 11), (1, 3), (0, 2), (None, 1), (None, 0), ("person", "CAR"), (None, "vehicle")]
)
def test_labels_show_whose_class_ids_a_detector_uses(read, keys):
    assert read(*keys).tolist() == [100]


def test_without_labels_strange_ids_need_explaining(read):
    assert read(None, 1, has_labels=False).tolist() == [100]
    assert read(1, 3, has_labels=False, class_ids="coco").tolist() == [100]
    with pytest.raises(BoxsiftError, match="--class-ids coco"):
        read(1, 3, has_labels=False)


def test_cocos_ids_are_those_of_its_own_files(shared_data):
    import boxsift

    coco = boxsift.load(shared_data / "pool" / "coco-vehicles")
    numberings = _numberings(coco, coco)
    assert numberings["target"].items() <= numberings["coco"].items()
    assert numberings["target-from-0"] == numberings["coco-from-0"]
