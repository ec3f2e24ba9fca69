from pathlib import Path

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from boxsift.dataset.building import CORNERS, build_dataset
from boxsift.dataset.model import BOX_SCHEMA, IMAGE_SCHEMA
from boxsift.dataset.problems import MOST_FILES_LISTED

IMAGES = {"image": ["a.jpg", "b.jpg"], "width": [100, None], "height": [50, None]}


def build(*rows, images=IMAGES, **options):
    boxes = pl.DataFrame(
        rows, {"image": str, "class": str, **dict.fromkeys(CORNERS, float)}, orient="row"
    )
    return build_dataset(Path(), "test", images, boxes, **options)


def test_schemas_are_filled_in():
    dataset = build_dataset(Path(), "test", {"image": ["a.jpg"], "weather": ["fog"]})
    assert dataset.images.schema == IMAGE_SCHEMA | {"weather": pl.String}
    assert dataset.boxes.schema == BOX_SCHEMA
    assert dataset.images.select("coco_id", "unlabelled").row(0) == ("1", [])


def test_boxes_are_sorted_and_classes_completed():
    dataset = build(
        ("b.jpg", "van", 0, 0, 2, 3), ("a.jpg", "bus", 0, 0, 1, 1), classes=["van"], class_ids=[7]
    )
    assert dataset.boxes.select("image_id", "area").rows() == [(0, 1), (1, 6)]
    assert (dataset.classes, dataset.class_ids) == (("van", "bus"), (7, 8))


def test_each_repair_is_reported():
    dataset = build(
        ("a.jpg", "car", 30, 40, 10, 20),
        ("a.jpg", "car", 90, -5, 120, 10),
        ("a.jpg", "car", 90, 40, 100.5, 50),
        ("a.jpg", "car", 5, 5, 5, 9),
        ("a.jpg", "car", 100, 5, 110, 9),
        ("a.jpg", "car", None, 5, 6, 9),
        ("a.jpg", None, 1, 5, 6, 9),
        ("c.jpg", "car", 1, 5, 6, 9),
        *[("b.jpg", "car", 1, 1, 900, 900)] * 2,
    )
    assert dataset.boxes.select(CORNERS).rows() == [
        (10, 20, 30, 40),
        (90, 0, 100, 10),
        (90, 40, 100, 50),
        *[(1, 1, 900, 900)] * 2,
    ]
    assert [problem.message.removeprefix("1 box ") for problem in dataset.problems] == [
        "of an image that is not listed: dropped",
        "without a class: dropped",
        "without four numbers: dropped",
        "with inverted corners: turned round",
        "without area: dropped",
        "outside the image: dropped",
        "over the image's edge: clipped",
        "repeating another exactly: kept",
    ]


def test_long_lists_of_problems_end_in_a_sum():
    names = [f"{number}.jpg" for number in range(MOST_FILES_LISTED + 7)]
    problems = build(
        *((name, "car", 1, 1, 1, 1) for name in names), images={"image": names}
    ).problems
    assert len(problems) == MOST_FILES_LISTED + 1
    assert problems[-1].message == "7 boxes without area: dropped (in 7 more files)"


@given(st.lists(st.tuples(*[st.floats(-200, 200) | st.floats()] * 4), max_size=8))
def test_every_box_is_kept_inside_or_counted(corners):
    dataset = build(*(("a.jpg", "car", *box) for box in corners))
    for x1, y1, x2, y2 in dataset.boxes.select(CORNERS).rows():
        assert 0 <= x1 < x2 <= 100 and 0 <= y1 < y2 <= 50
    dropped = sum(int(p.message.split()[0]) for p in dataset.problems if "dropped" in p.message)
    assert dataset.boxes.height + dropped == len(corners)


def test_outside_test_includes_images_without_a_split(tmp_path):
    images = {"image": list("abcd"), "split": ["train", "test", None, "val"]}
    mask = build_dataset(tmp_path, "images", images).outside_test
    assert mask.dtype == bool
    assert mask.tolist() == [True, False, True, True]


def test_a_dataset_shows_its_counts(tmp_path):
    images = {"image": ["a", "b"], "split": ["val", None]}
    text = repr(build_dataset(tmp_path, "coco", images, classes=list("abcdefghij")))
    assert "images: 2, 1 in val; boxes: 0; classes: a, b, c, d, e, f, g, h and 2 more" in text
