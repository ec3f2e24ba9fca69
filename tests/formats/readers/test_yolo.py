import json

import pytest

from boxsift import BoxsiftError, load

ROW = "0 0.5 0.5 0.2 0.4\n"
BOX = (80, 30, 120, 70)
SIZE = (200, 100)
NAMES = "names: [car, bus]\n"


def one_image(make_files, rows, config=NAMES, image=SIZE):
    return load(make_files({"data.yaml": config, "images/a.jpg": image, "labels/a.txt": rows}))


@pytest.mark.parametrize(
    "rows",
    [
        "0 0.5 0.5 0.2 0.4",
        "\ufeff0 0.5 0.5 0.2 0.4\r\n\r\n",
        "\r0 0.5 0.5 0.2 0.4\r",
        " 0\t0.5  0.5\t0.2 0.4 \n",
        "0 0,5 0,5 0,2 0,4\n",
        "0,0.5,0.5,0.2,0.4\n",
        "0, 0.5, 0.5, 0.2, 0.4\n",
        "0;0,5;0,5;0,2;0,4\n",
        "0.0 5e-1 .5 0.2 4.0E-01\n",
        "# drawn twice\n0 0.5 0.5 0.2 0.4 # checked\n",
        "0 0.5 0.5 0.2 0.4 0.93\n",
        "0 0.4 0.3 0.6 0.35 0.5 0.7\n",
        "0 0.5 0.5 0.2 0.4 0.1 0.1 2 0 0 0\n",
    ],
)
def test_spellings_of_one_row(make_files, boxes_of, rows):
    dataset = one_image(make_files, rows)
    assert (boxes_of(dataset), dataset.problems) == ([("images/a.jpg", "car", *BOX)], ())


def test_polygons_among_boxes_keep_their_points(make_files, boxes_of):
    dataset = one_image(make_files, ROW + "1 0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.4\n")
    assert [box[1:] for box in boxes_of(dataset)] == [("car", *BOX), ("bus", 20, 10, 60, 50)]
    assert dataset.boxes[0, "extra"] is None
    assert json.loads(dataset.boxes[1, "extra"]) == {"fields": "0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.4"}


def test_keypoints_are_not_a_polygon(make_files, boxes_of):
    dataset = one_image(make_files, ROW.strip() + " 0.1 0.1 0.9 0.9", NAMES + "kpt_shape: [2, 2]")
    assert (boxes_of(dataset)[0][2:], dataset.extra) == (BOX, {"kpt_shape": [2, 2]})


def test_bad_rows_are_counted_and_the_rest_kept(make_files, problems_of):
    dataset = one_image(make_files, ROW + "0 0.5 0.5\n0 nan 0.5 0.1 0.1\n7 0.2 0.2 0.1 0.1\n")
    assert dataset.boxes["class"].to_list() == ["car", "7"]
    assert "labels/a.txt: 2 rows not of the form" in problems_of(dataset)
    assert "class 7 on line 4" in problems_of(dataset)


def test_rows_in_pixels_are_refused(make_files):
    with pytest.raises(BoxsiftError, match=r"a\.txt, line 1: the numbers are above 1"):
        one_image(make_files, "0 100 50 40 40\n")


def test_fractions_are_of_the_upright_image(make_files, boxes_of):
    assert boxes_of(one_image(make_files, ROW, image=(100, 200, 6)))[0][2:] == BOX


@pytest.mark.parametrize(
    ("config", "classes"),
    [
        ("names:\n  1: b\n  0: a\n", ("a", "b")),
        ("names: [no, 010, 车]\n", ("no", "010", "车")),
        ("nc: 2\n", ("0", "1")),
        ("\ufeffnames:\r\n\t- a\r\n", ("a",)),
        ("names: [a]\ndownload: !!python/object/apply:sys.exit [3]\n", ("a",)),
    ],
)
def test_class_names(make_files, config, classes):
    assert one_image(make_files, ROW, config).classes == classes


@pytest.mark.parametrize(
    "paths",
    [
        "train: a/images\nval: b/images",
        "train: ../a/images\nval: ../b/images",
        "path: ../datasets/gone\ntrain: a/images\nval: [b/images]",
        "train: /content/gone/a/images\nval: /content/gone/b/images/",
        'path: "C:\\Users\\me\\set"\ntrain: a\\images\nval: C:\\Users\\me\\set\\b\\images',
        "train: first.txt\nval: ./second.txt",
    ],
)
def test_paths_from_other_machines(make_files, paths):
    files = {"data.yaml": NAMES + paths, "first.txt": "./a/images/1.jpg"}
    files["second.txt"] = "D:\\old\\b\\images\\1.JPG\r\n"
    files |= {"a/images/1.jpg": SIZE, "a/labels/1.txt": ROW}
    files |= {"b/images/1.JPG": SIZE, "b/labels/1.txt": ROW + "1 0.5 0.5 0.1 0.1"}
    root = make_files(files)
    for dataset in (load(root), load(root / "data.yaml")):
        assert dataset.images.select("image", "split").rows() == [
            ("a/images/1.jpg", "train"),
            ("b/images/1.JPG", "val"),
        ]
        assert (dataset.boxes["image_id"].to_list(), dataset.problems) == ([0, 1, 1], ())


def test_absent_split_and_missing_labels(make_files, problems_of):
    files = {f"images/train/{name}.jpg": SIZE for name in "abc"}
    files |= {"labels/train/a.txt": ROW, "labels/train/b.txt": "", "labels/train/about.txt": "hi"}
    files |= {"images/val/d.jpg": SIZE, "runs/detect/predict/labels/e.txt": ROW}
    files["data.yaml"] = NAMES + "train: images/train\nval: images/val\ntest: images/test"
    dataset = load(make_files(files))
    assert dataset.images["split"].to_list() == ["train"] * 3 + ["val"]
    assert dataset.boxes.height == 1
    assert "the test images, images/test, are not there" in problems_of(dataset)
    assert "images/train: 1 image without labels: taken as empty" in problems_of(dataset)


def test_one_folder_for_both_splits_is_train(make_files):
    dataset = one_image(make_files, ROW, NAMES + "train: images\nval: images")
    assert dataset.images["split"].to_list() == ["train"]


def test_yaml_that_lies_apart_from_its_data(make_files, boxes_of):
    config = NAMES + "path: ../sets/mine\ntrain: images/train\n"
    files = {"sets/mine/images/train/a.jpg": SIZE, "sets/mine/labels/train/a.txt": ROW}
    root = make_files(files | {"configs/mine.yaml": config, "sets/other/labels/b.txt": ROW})
    dataset = load(root / "configs/mine.yaml")
    assert dataset.root == root / "sets/mine"
    assert boxes_of(dataset) == [("images/train/a.jpg", "car", *BOX)]
    assert dataset.images["split"].to_list() == ["train"]


def test_one_split_of_a_roboflow_export_keeps_its_class_names(make_files):
    root = make_files({"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images"})
    for split in ("train", "valid"):
        make_files({f"{split}/images/a.jpg": SIZE, f"{split}/labels/a.txt": ROW}, root)
    dataset = load(root / "valid")
    assert (len(dataset), dataset.classes) == (1, ("car", "bus"))


@pytest.mark.parametrize("names", ["obj.names", "classes.txt", "_darknet.labels"])
def test_darknet_side_by_side(make_files, boxes_of, names):
    dataset = load(make_files({names: "car\r\nbus\r\n\r\n", "é 1.PNG": SIZE, "é 1.txt": ROW}))
    assert (boxes_of(dataset), dataset.classes) == ([("é 1.PNG", "car", *BOX)], ("car", "bus"))


def test_parts_with_their_own_class_lists(make_files):
    files = {
        "a/classes.txt": "car\nbus",
        "b/classes.txt": "bus\ncar",
        "a/1.txt": ROW,
        "b/2.txt": ROW,
    }
    assert load(make_files(files)).boxes["class"].to_list() == ["car", "bus"]


def test_labels_without_images_get_a_stand_in_size(make_files, problems_of):
    dataset = load(make_files({"labels/a.txt": ROW, "labels/b.txt": ROW, "images/b.jpg": SIZE}))
    assert dataset.images.select("image", "width", "size_assumed").rows() == [
        ("images/a.jpg", 200, True),
        ("images/b.jpg", 200, False),
    ]
    assert "1 image of unknown size" in problems_of(dataset)


def test_labels_that_are_named_like_lists(make_files):
    names = ("train1", "test", "notes")
    files = {f"{name}.jpg": SIZE for name in names} | {f"{name}.txt": ROW for name in names}
    dataset = load(make_files(files))
    assert (dataset.boxes.height, dataset.images["split"].count()) == (3, 0)


def test_other_json_beside_the_labels_is_not_a_format(make_files):
    files = {"images/a.jpg": SIZE, "labels/a.txt": ROW, "classes.txt": "car"}
    files["notes.json"] = {"categories": [{"id": 0, "name": "car"}], "info": {}}
    files["project.json"] = {"name": "cars", "labels": ["car"]}
    dataset = load(make_files(files))
    assert (dataset.format, dataset.problems) == ("yolo", ())


@pytest.mark.parametrize("stem", ["train", "test", "classes", "labels", "readme"])
def test_labels_may_be_named_like_lists(make_files, boxes_of, stem):
    files = {f"images/val/{stem}.jpg": SIZE, f"labels/val/{stem}.txt": ROW}
    dataset = load(make_files(files))
    assert boxes_of(dataset) == [(f"images/val/{stem}.jpg", "0", *BOX)]
    assert dataset.images["split"].to_list() == ["val"]
    without_images = {"labels/val/a.txt": ROW, f"labels/val/{stem}.txt": ""}
    assert len(load(make_files(without_images))) == 2


def test_cvat_subsets_of_which_one_is_all_background(make_files):
    files = {
        "data.yaml": NAMES + "path: .\nTrain: Train.txt\nValidation: Validation.txt\n",
        "Train.txt": "data/images/first/a.jpg\n",
        "Validation.txt": "data/images/second/b.jpg\n",
        "images/first/a.jpg": SIZE,
        "labels/first/a.txt": ROW,
        "images/second/b.jpg": SIZE,
    }
    assert load(make_files(files)).images["split"].to_list() == ["train", "val"]
