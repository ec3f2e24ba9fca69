import json
from datetime import UTC, datetime

from boxsift import load

NAME = "0a1b2c3d-11112222"


def label(category, **other):
    return {"category": category, "box2d": {"x1": 10, "y1": 20, "x2": 39, "y2": 59}, **other}


def test_2018_names_and_ignored_classes(make_files, boxes_of):
    lane = {"category": "lane", "poly2d": [{"vertices": [[1, 2]]}]}
    labels = [
        label("motor", id=3),
        label("trailer"),
        label("car", attributes={"crowd": True}),
        lane,
    ]
    frames = [
        {"name": f"{NAME}.jpg", "attributes": {"weather": "rainy", "lux": 3.5}, "labels": labels}
    ]
    dataset = load(make_files({"bdd100k_labels_images_val.json": [*frames, {"name": "b.jpg"}]}))
    assert [box[1:] for box in boxes_of(dataset)] == [
        ("motorcycle", 10, 20, 40, 60),
        ("truck", 10, 20, 40, 60, "ignore"),
        ("car", 10, 20, 40, 60, "ignore"),
    ]
    assert dataset.images.select("split", "weather", "lux").row(0) == ("val", "rainy", 3.5)
    assert (len(dataset), len(dataset.classes), dataset.attributes) == (2, 10, ("weather", "lux"))
    assert json.loads(dataset.boxes[0, "extra"]) == {"id": 3}
    assert json.loads(dataset.images[0, "extra"]) == {"labels": [lane]}


def test_a_file_for_each_image(make_files, boxes_of):
    file = {"name": NAME, "frames": [{"timestamp": 10000, "objects": [label("person")]}]}
    files = {f"labels/100k/train/{NAME}.json": file | {"attributes": {"scene": "tunnel"}}}
    dataset = load(make_files(files | {f"images/100k/train/{NAME}.jpg": (200, 100)}))
    assert boxes_of(dataset) == [(f"images/100k/train/{NAME}.jpg", "pedestrian", 10, 20, 40, 60)]
    assert dataset.images.select("split", "scene").rows() == [("train", "tunnel")]


def test_the_10k_images_are_not_taken_for_the_100k(make_files):
    files = {"labels/det_20/det_train.json": [{"name": f"{NAME}.jpg", "labels": []}]}
    files |= {f"images/{kind}/train/{NAME}.jpg": (200, 100) for kind in ("10k", "100k")}
    assert load(make_files(files)).images["image"].to_list() == [f"images/100k/train/{NAME}.jpg"]


def test_scalabel_with_classes_of_its_own(make_files):
    frames = [
        {"name": "1.jpg", "videoName": video, "frameIndex": 0, "labels": [label("person", id="p")]}
        for video in ("a", "b")
    ]
    config = {"categories": [{"name": "dog"}, {"name": "person"}]}
    dataset = load(make_files({"labels.json": {"frames": frames, "config": config}}))
    assert (dataset.classes, dataset.boxes["track"].to_list()) == (("dog", "person"), ["p", "p"])
    assert dataset.images.select("image", "group").rows() == [("a/1.jpg", "a"), ("b/1.jpg", "b")]


def test_sensor_samples_nearest_the_keyframe(make_files, problems_of):
    start = 1_500_000_000_000
    gps = [
        {"timestamp": start + ms, "latitude": ms / 1000, "longitude": -70, "speed": -1}
        for ms in (4000, 9000, 10_400, 11_000)
    ]
    names = [NAME, "0a1b2c3d-33334444", "0a1b2c3d-55556666"]
    files = {
        "labels/det_20/det_val.json": [{"name": f"{name}.jpg", "labels": []} for name in names],
        f"info/{names[0]}.json": {"rideID": "0a1b2c3d99", "startTime": start, "gps": gps},
        f"info/{names[1]}.json": '{"rideID": "0a1b2c3d99", "startTi',
    }
    dataset = load(make_files(files))
    assert dataset.images.select("time", "latitude", "speed").rows() == [
        (datetime(2017, 7, 14, 2, 40, 10, tzinfo=UTC), 10.4, None),
        *[(None, None, None)] * 2,
    ]
    assert dataset.images["route_latitude"].to_list() == [[9, 10.4, 11], None, None]
    assert dataset.attributes == ()
    assert "1 sensor file that cannot be read" in problems_of(dataset)
