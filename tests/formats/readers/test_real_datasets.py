"""The counts that the real datasets' own descriptions give."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from boxsift import load

# Path, format, images by split, ignore regions, and the boxes of the classes that are listed.
COUNTS = [
    ("pool/topview-traffic", "yolo", {"train": 536, "val": 90}, 0, {"Vehicle": 6552}),
    ("pool/hituav-thermal", "voc", {"train": 205, "val": 34, "test": 61}, 4,
     {"Car": 1513, "Bicycle": 624, "Person": 225, "OtherVehicle": 23}),
    ("pool/aerial-cars", "yolo", {None: 122}, 0,
     {"car": 3399, "minibus": 99, "bus": 94, "truck": 5, "cyclist": 0}),
    ("pool/openimages-vehicles", "yolo", {"train": 224, "val": 64, "test": 32}, 0,
     {"Car": 354, "Bus": 72, "Motorcycle": 60, "Ambulance": 59, "Truck": 59}),
    ("pool/kitti-tiny", "kitti", {"train": 50, "val": 25}, 188,
     {"Car": 209, "Pedestrian": 36, "Van": 25, "Cyclist": 14, "Truck": 10, "Tram": 9,
      "Person_sitting": 5, "Misc": 3}),
    ("bdd100k/labels/det_20/det_train.json", "bdd", {"train": 4040}, 0,
     {"car": 41914, "traffic sign": 14030, "traffic light": 10975, "pedestrian": 5301,
      "truck": 1740, "bus": 676, "bicycle": 459, "rider": 283, "motorcycle": 171, "train": 6}),
    ("bdd100k/labels/det_20/det_val.json", "bdd", {"val": 1210}, 0,
     {"car": 12555, "traffic sign": 4040, "traffic light": 3279, "pedestrian": 1612,
      "truck": 598, "bus": 190, "bicycle": 146, "rider": 82, "motorcycle": 54, "train": 0}),
    # One car and two regions have no height.
    ("formats/visdrone-det", "visdrone", {"train": 67, "val": 40}, 254 + 10 - 2,
     {"pedestrian": 1381, "people": 676, "bicycle": 283, "car": 2844 - 1, "van": 492,
      "truck": 240, "tricycle": 116, "awning-tricycle": 67, "bus": 77, "motor": 632}),
    ("formats/uavdt", "uavdt", {None: 1952}, 1431, {"car": 10971, "truck": 249, "bus": 641}),
    ("formats/ua-detrac", "detrac", {None: 5}, 4 * 3 + 7,
     {"car": 4, "Suv": 3, "Sedan": 3, "Taxi": 1}),
    ("formats/hituav-json", "coco", {"val": 34}, 0,
     {"Car": 189, "Bicycle": 119, "Person": 14, "OtherVehicle": 2}),
    ("formats/kitti", "kitti", {None: 20}, 79,
     {"Car": 43, "Pedestrian": 11, "Truck": 3, "Van": 3, "Cyclist": 2, "Tram": 2, "Misc": 1}),
    ("formats/label-studio/data.json", "label_studio", {None: 2}, 0, {"white": 4, "parasites": 2}),
    ("formats/label-studio/data_obb.json", "label_studio", {None: 3}, 0,
     {"Butterfly": 24, "butterfly": 1}),
    ("formats/label-studio/data_polygons.json", "label_studio", {None: 1}, 0, {"Airplane": 1}),
    ("formats/label-studio/data_repeater.json", "label_studio", {None: 3}, 0,
     {"Document Title": 1}),
]  # fmt: skip
SAME_BOXES = {
    "pascalvoc_format": "voc",
    "imagenet_format": "voc",
    "coco_format_v1": "coco",
    "cvat_format": "cvat",
    "labelme_format": "labelme",
    "yolo_format": "yolo",
    "openimages_format": "open_images",
}


def counts(column):
    return dict(column.value_counts().iter_rows())


@pytest.mark.parametrize(("path", "format", "splits", "ignored", "classes"), COUNTS)
def test_counts(shared_data, path, format, splits, ignored, classes):
    dataset = load(shared_data / path)
    assert dataset.format == format
    assert counts(dataset.images["split"]) == splits
    assert dataset.boxes["ignore"].sum() == ignored
    found = counts(dataset.boxes.filter(~pl.col("ignore"))["class"])
    assert dict.fromkeys(dataset.classes, 0) | found == classes
    assert all(file.is_file() for file in dataset.paths()) != path.startswith("formats")


@pytest.mark.parametrize(
    ("path", "images", "rows", "crowds", "people"),
    [
        ("pool/coco-vehicles", 43, 457, 7, 186),
        ("formats/coco-eval/instances_val2014_100.json", 100, 839, 9, 256),
    ],
)
def test_coco_counts(shared_data, path, images, rows, crowds, people):
    dataset = load(shared_data / path)
    assert (len(dataset), dataset.boxes.height) == (images, rows)
    assert (dataset.boxes["ignore"].sum(), counts(dataset.boxes["class"])["person"]) == (
        crowds,
        people,
    )
    assert (len(dataset.classes), dataset.class_ids[-1]) == (80, 90)


def test_bdd_rides_and_conditions(shared_data):
    dataset = load(shared_data / "bdd100k")
    train, val = (dataset.images.filter(split=split) for split in ("train", "val"))
    assert (train["group"].n_unique(), val["group"].n_unique()) == (2393, 741)
    assert counts(val["timeofday"]) == {
        "daytime": 639,
        "night": 469,
        "dawn/dusk": 100,
        "undefined": 2,
    }
    assert (counts(train["weather"])["foggy"], counts(train["scene"])["gas stations"]) == (7, 3)
    assert set(dataset.attributes) == {"weather", "scene", "timeofday"}
    assert dataset.images.select("width", "height").unique().rows() == [(640, 360)]
    assert not dataset.problems


def test_scalabel_truth_is_told_from_predictions(shared_data):
    dataset = load(shared_data / "formats/scalabel-eval")
    assert (len(dataset), dataset.boxes.height) == (202, 3241)
    assert dataset.images["frame"].to_list() == list(range(202))


@pytest.mark.parametrize(
    ("name", "groups"), [("topview-traffic", 18), ("openimages-vehicles", 300)]
)
def test_roboflow_groups(shared_data, name, groups):
    assert load(shared_data / "pool" / name).images["group"].n_unique() == groups


def test_attributes_in_names(shared_data):
    pattern = "{night}_{altitude}_{angle}_*"
    dataset = load(shared_data / "pool/hituav-thermal", name_pattern=pattern)
    assert counts(dataset.images["night"]) == {0: 104, 1: 196}
    assert (dataset.images["altitude"].min(), dataset.images["altitude"].max()) == (60, 130)


def in_pixels(dataset, sizes):
    """Each image's boxes by class. Sizes that were only assumed give way to `sizes`."""
    found = {}
    for row in dataset.boxes.join(dataset.images, on="image_id").iter_rows(named=True):
        stem = row["image"].rpartition("/")[2].removesuffix(".jpg")
        scale = np.tile(np.divide(sizes[stem], (row["width"], row["height"])), 2)
        corners = np.array([row[corner] for corner in ("x1", "y1", "x2", "y2")]) * scale
        found.setdefault((stem, row["class"]), []).append(corners)
    return found


def assert_same_to_a_pixel(dataset, reference):
    rows = reference.images.select("image", "width", "height").iter_rows()
    sizes = {image.removesuffix(".jpg"): size for image, *size in rows}
    found, expected = in_pixels(dataset, sizes), in_pixels(reference, sizes)
    assert {key: len(some) for key, some in found.items()} == {
        k: len(v) for k, v in expected.items()
    }
    for key, some in expected.items():
        distances = np.abs(np.array(some)[:, None] - np.array(found[key])).max(axis=2)
        assert distances.min(axis=1).max() <= 1.001, key


@pytest.mark.parametrize(("folder", "format"), SAME_BOXES.items())
def test_same_boxes_agree_to_a_pixel(shared_data, folder, format):
    formats = shared_data / "formats/same-boxes/gts"
    dataset = load(formats / folder)
    assert (dataset.format, len(dataset), dataset.boxes.height) == (format, 100, 273)
    assert_same_to_a_pixel(dataset, load(formats / "coco_format_v2"))


def test_voc_keeps_difficult(shared_data):
    extra = load(shared_data / "formats/same-boxes/gts/pascalvoc_format").boxes["extra"]
    assert counts(extra.str.json_path_match("$.difficult"))["1"] == 38


def test_hituav_json_equals_its_voc_twin(shared_data):
    voc = load(shared_data / "pool/hituav-thermal", split="val")
    assert_same_to_a_pixel(voc, load(shared_data / "formats/hituav-json"))


def test_real_sensor_files(shared_data, make_files):
    files = sorted((shared_data / "bdd100k-info").glob("*.json"))
    frames = [{"name": f"{file.stem}.jpg", "timestamp": 10_000, "labels": []} for file in files]
    root = make_files({"labels/det_20/det_val.json": frames})
    shutil.copytree(
        shared_data / "bdd100k-info", root / "info/100k/val", copy_function=shutil.copyfile
    )
    images = load(root).images
    assert images.height == 8
    for file, row in zip(files, images.iter_rows(named=True), strict=True):
        info = json.loads(file.read_text())
        keyframe = info["startTime"] + 10_000
        place, push = (
            info[key][np.abs(np.array([s["timestamp"] for s in info[key]]) - keyframe).argmin()]
            for key in ("locations", "accelerometer")
        )
        assert row["time"] == datetime.fromtimestamp(keyframe / 1000, UTC)
        assert (row["ride"], row["group"]) == (info["rideID"], file.stem[:8])
        assert (row["latitude"], row["acceleration_z"]) == (place["latitude"], push["z"])
