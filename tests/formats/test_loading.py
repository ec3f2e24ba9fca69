from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image, ImageOps

from boxsift import BoxsiftError, load

SIZE = (200, 100)
ROW = "0 0.5 0.5 0.2 0.4\n"


def table(*rows):
    return "image,width,height,xmin,ymin,xmax,ymax\n" + "\n".join(
        ",".join(map(str, row)) for row in rows
    )


def test_a_bare_folder_and_the_options(make_files):
    root = make_files(
        {"train/a.JPG": SIZE, "valid/b.png": SIZE, "valid/._b.png": "", "README.txt": "hi"}
    )
    dataset = load(root, format=None, split=None)
    assert (dataset.format, dataset.images["split"].to_list()) == ("images", ["train", "val"])
    assert load(dataset, split="Validation").paths() == [root / "valid/b.png"]
    assert len(load(str(root), where="split = 'train'")) == 1
    assert len(load(root / "train/a.JPG")) == 1


def test_loading_changes_nothing(make_files):
    root = make_files({"images/a.jpg": SIZE, "labels/a.txt": ROW})
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    load(root)
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no images and no labels"),
        ({"set.zip": "PK"}, "is an archive. Unpack it first"),
        (
            {"a.jpg": SIZE, "a.txt": "a red car"},
            r"a\.txt is not in a known format.*--format images",
        ),
        ({"a.jpg": SIZE, "a.txt": ROW.encode("utf-16")}, "Save it as UTF-8"),
        ({"a.jpg": SIZE, "annotations.json": "{"}, "line 1, column 2: broken JSON"),
        ({"results.json": [{"image_id": 1, "score": 0.5}]}, "a detector's results"),
        ({"labels.json": "[" * 100_000 + "]" * 100_000}, "100 levels of nesting"),
    ],
    ids=range(7),
)
def test_what_is_no_dataset_is_explained(make_files, files, message):
    with pytest.raises(BoxsiftError, match=message):
        load(make_files(files))


def test_bad_paths_and_formats(make_files):
    root = make_files({"a.jpg": SIZE})
    for data, format, message in (
        (root / "absent", None, "There is no file or folder"),
        ("", None, "There is no file or folder"),
        (root, "tfrecord", "Unknown format 'tfrecord'"),
        (root, "Pascal VOC", "holds no labels in the format voc"),
    ):
        with pytest.raises(BoxsiftError, match=message):
            load(data, format=format)


def test_of_two_formats_the_one_that_covers_the_images_is_read(make_files, problems_of):
    files = {f"images/{name}.jpg": SIZE for name in "abc"} | {
        f"labels/{name}.txt": ROW for name in "abc"
    }
    files["few.json"] = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": []}
    root = make_files(files)
    assert (load(root).format, len(load(root, format="coco"))) == ("yolo", 1)
    assert "few.json: labels in the format coco too" in problems_of(load(root))


def test_links_are_followed_but_not_in_circles(make_files):
    root = make_files({"labels/a.txt": ROW})
    try:
        (root / "images").symlink_to(make_files({"a.jpg": SIZE}), target_is_directory=True)
        (root / "labels/again").symlink_to(root, target_is_directory=True)
    except OSError:
        pytest.skip("this system allows no links")
    assert load(root).images.select("image", "width").rows() == [("images/a.jpg", 200)]


def test_a_bad_image_is_listed(make_files, problems_of):
    dataset = load(make_files({"a.jpg": "<html>", "b.jpg": SIZE, "a.txt": ROW, "b.txt": ROW}))
    assert len(dataset) == 2
    assert "a.jpg: 1 image that cannot be read" in problems_of(dataset)


def test_a_missing_image_does_not_take_its_namesakes(make_files):
    files = {"train/labels/a.txt": ROW, "val/labels/a.txt": ROW, "val/images/a.jpg": SIZE}
    assert load(make_files(files)).images["image"].to_list() == [
        "train/images/a.jpg",
        "val/images/a.jpg",
    ]


def test_absent_namesakes_stay_apart(make_files):
    row = ("a.jpg", 200, 100, 1, 1, 9, 9)
    images = load(make_files({"train.csv": table(row), "val.csv": table(row)})).images
    assert images.select("image", "split").rows() == [
        ("train/a.jpg", "train"),
        ("val/a.jpg", "val"),
    ]


def test_an_image_in_two_splits_is_held_out(make_files, problems_of):
    row = ("a.jpg", 200, 100, 1, 1, 9, 9)
    dataset = load(make_files({"train.csv": table(row), "test.csv": table(row), "a.jpg": SIZE}))
    assert (dataset.images["split"].to_list(), dataset.boxes.height) == (["test"], 1)
    assert "in two splits" in problems_of(dataset)


def test_names_in_either_unicode_form(make_files):
    files = {"boxes.csv": table(("caf\u00e9.jpg", 0, 0, 1, 1, 9, 9)), "photos/cafe\u0301.jpg": SIZE}
    assert load(make_files(files)).images["width"].to_list() == [200]


@pytest.mark.parametrize(
    ("stated", "box", "expected"),
    [
        ((0, 0), (10, 20, 40, 60), (10, 20, 40, 60)),
        ((640, 480), (10, 20, 40, 60), (10, 20, 40, 60)),
        ((100, 200), (110, 20, 140, 60), (110, 20, 140, 60)),
        ((100, 50), (110, 20, 140, 60), (110, 20, 140, 60)),
        ((400, 200), (220, 40, 280, 120), (110, 20, 140, 60)),
    ],
)
def test_wrong_sizes_in_the_labels(make_files, boxes_of, stated, box, expected):
    dataset = load(make_files({"boxes.csv": table(("a.jpg", *stated, *box)), "a.jpg": SIZE}))
    assert (dataset.images.select("width", "height").row(0), boxes_of(dataset)[0][2:]) == (
        SIZE,
        expected,
    )
    assert len(dataset.problems) == (stated != (0, 0))


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_drawn_without_the_exif_rotation(make_files, boxes_of, orientation):
    mask = np.zeros((100, 200), np.uint8)
    mask[20:60, 10:40] = 1
    stored = Image.fromarray(mask)
    stored.getexif()[274] = orientation
    files = {"boxes.csv": table(("a.jpg", *SIZE, 10, 20, 40, 60)), "a.jpg": (*SIZE, orientation)}
    assert boxes_of(load(make_files(files)))[0][2:] == ImageOps.exif_transpose(stored).getbbox()


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["a_jpg.rf.01", "a_jpg.rf.02", "b_png.rf.03"], ["a", "a", "b"]),
        (
            ["a_mp4-1_jpg.rf.01", "a_mp4-2_jpg.rf.02", "b_MOV-1_jpg.rf.03"],
            ["a_mp4"] * 2 + ["b_MOV"],
        ),
        (
            ["a_mp4-1_jpg.rf.01", "a_mp4-1_jpg.rf.02", "a_mp4-2_jpg.rf.03"],
            ["a_mp4-1"] * 2 + ["a_mp4-2"],
        ),
        (["a_frame_1", "a_frame_2", "b-frame7", "frame_3"], ["a", "a", "b", None]),
        (["0a1b2c3d-11112222", "0a1b2c3e-11112222"], ["0a1b2c3d", "0a1b2c3e"]),
        (["20240131-10150000", "20240201-10150000", "IMG_0001"], [None] * 3),
    ],
)
def test_groups_that_names_prove(make_files, names, groups):
    images = load(make_files({f"{name}.jpg": (8, 8) for name in names})).images
    assert images["group"].to_list() == groups


def test_the_root_is_the_folder_that_holds_the_images(make_files):
    root = make_files(
        {"images/a.jpg": SIZE, "labels/a.txt": ROW, "gt/b.jpg": SIZE, "gt/b.txt": ROW}
    )
    assert (load(root / "labels").root, load(root / "gt").root) == (root, root / "gt")


@pytest.mark.parametrize("folder", ["images", "frames"])
def test_many_clips_with_the_same_frame_names(make_files, folder):
    files = {f"clip{n}/{folder}/1.png": (10 + n, 10) for n in range(12)}
    files |= {f"clip{n}/labels/1.txt": f"{n} 0.5 0.5 0.2 0.2" for n in range(12)}
    dataset = load(make_files(files))
    pairs = dataset.boxes.join(dataset.images, on="image_id").select("class", "width")
    assert dict(pairs.rows()) == {str(n): 10 + n for n in range(12)}


def test_exif_time_and_place_become_columns(make_files, problems_of):
    root, exif = make_files({"a.jpg": SIZE}), Image.Exif()
    exif[0x8769] = {0x9003: "2020:06:01 12:30:00"}
    exif[0x8825] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (150.0, 0.0, 0.0)}
    Image.new("L", SIZE).save(root / "b.jpg", exif=exif)
    dataset = load(root)
    assert dataset.images.select("time", "latitude", "longitude").rows() == [
        (None, None, None),
        (datetime(2020, 6, 1, 2, 30, tzinfo=UTC), -33.5, 150),
    ]
    assert dataset.attributes == () and "estimated from the longitude" in problems_of(dataset)
