import json

import pytest

from boxsift import BoxsiftError, load


def coco(*annotations, images=("a.jpg",), categories=((1, "car"),), **other):
    return {
        "images": [
            {"id": id_, "file_name": name, "width": 200, "height": 100}
            for id_, name in (images.items() if isinstance(images, dict) else enumerate(images, 1))
        ],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]} | changes
            for changes in annotations
        ],
        "categories": [{"id": id_, "name": name} for id_, name in categories],
        **other,
    }


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"image_id": "1", "category_id": "1"},
        {"image_id": 1.0, "id": None, "area": None, "iscrowd": None},
        {"bbox": ["10", "20,0", "30", "40"], "iscrowd": "0"},
        {"bbox": [], "segmentation": [[10, 20, 40, 25, 30, 60]]},
        {"area": float("nan"), "iscrowd": False},
        {"bbox": [40, 60, -30, -40]},
    ],
)
def test_spellings_of_one_box(make_files, boxes_of, changes):
    dataset = load(make_files({"labels.json": "\ufeff" + json.dumps(coco(changes), indent=2)}))
    assert boxes_of(dataset) == [("a.jpg", "car", 10, 20, 40, 60)]
    assert dataset.boxes["area"].to_list() == [1200]


def test_ids_that_are_text_or_zero(make_files, boxes_of):
    labels = coco(
        {"image_id": "x7", "category_id": 0},
        {"image_id": 0, "category_id": "b", "iscrowd": 1},
        images={0: "a.jpg", "x7": "b.jpg"},
        categories=[(0, "car"), ("b", "bus"), (90, "van")],
    )
    dataset = load(make_files({"labels.json": labels}))
    assert [(*box[:2], *box[6:]) for box in boxes_of(dataset)] == [
        ("a.jpg", "bus", "ignore"),
        ("b.jpg", "car"),
    ]
    assert (dataset.class_ids, dataset.images["coco_id"].to_list()) == ((0, "b", 90), ["0", "x7"])


def test_the_official_download(make_files, boxes_of):
    files = {
        "annotations/instances_train2017.json": coco({}),
        "annotations/instances_val2017.json": coco({}, categories=[(1, "bus"), (2, "car")]),
        "annotations/person_keypoints_val2017.json": coco({"bbox": [1, 1, 5, 5]}),
        "annotations/captions_val2017.json": coco({"caption": "a bus"}),
        "train2017/a.jpg": (200, 100),
        "val2017/a.jpg": (200, 100),
    }
    root = make_files(files)
    dataset = load(root)
    assert [box[:2] for box in boxes_of(dataset)] == [
        ("train2017/a.jpg", "car"),
        ("val2017/a.jpg", "bus"),
    ]
    assert (dataset.images["split"].to_list(), dataset.problems) == (["train", "val"], ())
    assert load(root / "annotations/instances_val2017.json").paths() == [root / "val2017/a.jpg"]


def test_what_is_not_modelled_is_kept(make_files):
    shape = {"segmentation": {"counts": "a\\b", "size": [100, 200]}, "track_id": 4}
    for second in ({}, {"keypoints": [1, 2, 2]}):  # regular, and not
        labels = coco(shape | {"area": 7}, second | {"bbox": [1, 1, 2, 2]}, info={"year": 2020})
        dataset = load(make_files({"labels.json": json.dumps(labels, indent=1)}))
        assert [json.loads(text or "{}") for text in dataset.boxes["extra"]] == [shape, second]
        assert dataset.boxes.select("area", "track").rows() == [(7, "4"), (4, None)]
        assert dataset.extra == {"info": {"year": 2020}, "categories": labels["categories"]}


def test_nothing_is_dropped_silently(make_files, problems_of):
    labels = coco({"image_id": 9}, {"category_id": 5}, {"bbox": None}, {"category_id": None})
    dataset = load(make_files({"labels.json": labels}))
    assert dataset.boxes["class"].to_list() == ["5"]
    for words in ("of no listed image", "category 5 is used", "without four", "without a class"):
        assert words in problems_of(dataset)


def test_one_id_for_two_images_is_refused(make_files):
    labels = coco({}, images=["a.jpg", "b.jpg"])
    labels["images"][1]["id"] = 1
    with pytest.raises(BoxsiftError, match=r"a\.jpg and b\.jpg both have the id 1"):
        load(make_files({"labels.json": labels}))


def test_an_image_listed_twice_is_one(make_files):
    labels = coco({}, {"image_id": 2, "bbox": [1, 1, 5, 5]}, images=["a.jpg", "./a.jpg"])
    dataset = load(make_files({"labels.json": labels}))
    assert (len(dataset), dataset.boxes["image_id"].to_list()) == (1, [0, 0])


@pytest.mark.parametrize(("other", "classes"), [("bus", ["car", "bus"]), ("car", ["car"])])
def test_two_files_for_one_image(make_files, other, classes):
    files = {"1.json": coco({}), "2.json": coco({}, categories=[(1, other)]), "a.jpg": (200, 100)}
    assert load(make_files(files)).boxes["class"].to_list() == classes


@pytest.mark.parametrize("cut", [1, 30, -5])
def test_a_file_that_was_cut_short_is_an_error(make_files, cut):
    files = {"annotations/train.json": coco({}), "annotations/val.json": json.dumps(coco({}))[:cut]}
    with pytest.raises(BoxsiftError, match=r"val\.json, line 1, column \d+: broken JSON"):
        load(make_files(files | {"images/a.jpg": (200, 100)}))


def test_flir_cameras_are_separate_sources(make_files):
    files = {}
    for camera, video in (("rgb", "Ab1"), ("thermal", "Cd2")):
        names = [f"data/video-{video}-frame-00012{n}-Xy{n}.jpg" for n in (0, 5)]
        labels = coco({}, images=names)
        labels["images"][0]["extra_info"] = {"hours": "night", "video_id": video}
        files |= {f"images_{camera}_val/coco.json": labels}
        files |= {f"images_{camera}_val/{name}": (200, 100) for name in names}
    dataset = load(make_files(files))
    assert (dataset.format, dataset.attributes) == ("flir", ("source", "hours"))
    assert dataset.images.select("source", "split", "group", "frame", "hours").rows() == [
        ("visible", "val", "video-Ab1", 120, "night"),
        ("visible", "val", "video-Ab1", 125, None),
        ("thermal", "val", "video-Cd2", 120, "night"),
        ("thermal", "val", "video-Cd2", 125, None),
    ]


def test_flir_first_release(make_files):
    name = "thermal_8_bit/FLIR_00001.jpeg"
    files = {"train/thermal_annotations.json": coco({}, images=[name]), f"train/{name}": (200, 100)}
    dataset = load(make_files(files | {"train/RGB/FLIR_00001.jpg": (400, 200)}))
    assert dataset.images.select("image", "source").rows() == [(f"train/{name}", "thermal")]


def test_boxes_in_fractions_are_refused(make_files):
    labels = coco(*[{"bbox": [0.1, 0.2, 0.3, n / 20]} for n in range(1, 11)])
    with pytest.raises(BoxsiftError, match=r"labels\.json: .* look like fractions"):
        load(make_files({"labels.json": labels}))
