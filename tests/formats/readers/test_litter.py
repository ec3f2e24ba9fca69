"""What people and their tools leave beside the labels changes nothing."""

import pytest

from boxsift import load

SIZE = (200, 100)
BOX = (10, 20, 40, 60)
YOLO = "0 0.125 0.4 0.15 0.4\n"
VOC = (
    "<annotation><object><name>car</name><bndbox><xmin>{}</xmin><ymin>21</ymin>"
    "<xmax>40</xmax><ymax>60</ymax></bndbox></object></annotation>"
)


def coco(name, **more):
    return {
        "images": [{"id": 1, "file_name": name}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], **more}],
        "categories": [{"id": 1, "name": "car"}],
    }


@pytest.mark.parametrize(
    ("labels", "litter"),
    [
        ({"labels/a.txt": YOLO}, {"backup/a.txt": "0 .5 .5 .1 .1"}),
        ({"labels/a.txt": YOLO}, {"predictions/a.txt": "1 .5 .5 .1 .1 .9"}),
        ({"labels/a.txt": YOLO}, {"images/a.png": SIZE}),
        ({"Annotations/a.xml": VOC.format(11)}, {"Annotations - Copy/a.xml": VOC.format(1)}),
        ({"train.json": coco("a.jpg")}, {"val.json": ""}),
        ({"train.json": coco("a.jpg")}, {"val_predictions.json": coco("b.jpg", score=0.4)}),
    ],
)
def test_litter_is_reported_and_not_read(make_files, boxes_of, problems_of, labels, litter):
    dataset = load(make_files({"images/a.jpg": SIZE, "classes.txt": "car", **labels, **litter}))
    assert (len(dataset), boxes_of(dataset)) == (1, [("images/a.jpg", "car", *BOX)])
    assert next(iter(litter)).split("/")[0] in problems_of(dataset)


def test_labels_of_namesakes_are_no_copies(make_files):
    files = {"images/a.jpg": SIZE, "labels/a.txt": YOLO, "more/a.jpg": SIZE, "more/a.txt": YOLO}
    assert load(make_files(files)).boxes.height == 2


def test_labels_with_scores_are_labels(make_files):
    files = {"annotations/1.json": coco("a.jpg", score=1), "annotations/2.json": coco("b.jpg")}
    assert load(make_files(files)).boxes.height == 2


def test_numbered_class_names(make_files):
    files = {"classes.txt": "0 car\n1: fire truck\n", "a.txt": YOLO}
    assert load(make_files(files)).classes == ("car", "fire truck")
