import json

import pytest

from boxsift.errors import BoxsiftError
from boxsift.formats.detections import read_detections

RESULT = {"image_id": 7, "category_id": 2, "bbox": [1, 2, 10, 20], "score": 0.5}
LABEL = {"category": "car", "score": 0.5, "box2d": {"x1": 1, "y1": 2, "x2": 10, "y2": 21}}
FRAMES = [{"name": "a.jpg", "labels": [LABEL, {"category": "lane"}]}, {"name": "b.jpg"}]
DOCUMENT = {
    "images": [{"id": 1, "file_name": "b.jpg"}, {"id": 7, "file_name": "a.jpg"}],
    "categories": [{"id": 2, "name": "car"}],
    "annotations": [RESULT],
}


@pytest.fixture
def read(tmp_path):
    def read_content(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "found.json").write_text(text, encoding)
        return read_detections(tmp_path / "found.json")

    return read_content


@pytest.mark.parametrize(
    ("content", "images", "classes"),
    [
        ([RESULT], ["7"], ["2"]),
        ([RESULT | {"image_id": "7", "score": "0.5", "segmentation": []}], ["7"], ["2"]),
        ([RESULT | {"file_name": "a.jpg"}], ["a.jpg"], ["2"]),
        ({"annotations": [RESULT]}, ["7"], ["2"]),
        (DOCUMENT, ["a.jpg", "b.jpg"], ["car"]),
        (FRAMES, ["a.jpg", "b.jpg"], ["car"]),
        ({"frames": [FRAMES[0] | {"videoName": "clip"}]}, ["clip/a.jpg"], ["car"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_kind_gives_the_same_detection(read, content, images, classes, encoding):
    file = read(content, encoding)
    assert (file.images, file.classes) == (images, classes)
    assert (file.image.tolist(), file.label.tolist()) == ([0], [0])
    assert (file.xyxy.tolist(), file.score.tolist()) == ([[1, 2, 11, 22]], [0.5])


@pytest.mark.parametrize(
    "ids", [[5, 3, 5, 4], [10**15, -2, 10**15], [7, "7", 7.0, "x"], [2**60 + 1]]
)
def test_each_detection_keeps_its_id(read, ids):
    file = read([RESULT | {"image_id": id_} for id_ in ids])
    assert [file.images[code] for code in file.image] == [str(i).removesuffix(".0") for i in ids]
    assert len(set(file.images)) == len(file.images)


@pytest.mark.parametrize("content", [[], {"annotations": []}, {"frames": []}, [{"name": "a.jpg"}]])
def test_no_detections(read, content):
    assert read(content).xyxy.shape == (0, 4)


def test_labels_without_a_box_are_counted(read):
    assert [p.message for p in read(FRAMES).problems] == ["1 label without a box2d: left out"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "broken JSON"),
        (json.dumps([RESULT, RESULT])[:-9], "broken JSON"),
        ({"a": 1}, "holds no detections"),
        ([RESULT, RESULT | {"score": float("nan")}], "in detection 2, 'score' is missing"),
        ([RESULT | {"score": "inf"}], "detection 1 holds NaN or infinity"),
        ([RESULT | {"bbox": [0, 0, float("nan"), 1]}], r"\[0\]\.bbox\[2\]"),
        ([RESULT | {"bbox": [0, 0, 1]}], r"length 4.*\[0\]\.bbox"),
        ([{"image_id": 1, "category_id": 1, "score": 1}], "'bbox' is missing"),
        (DOCUMENT | {"images": DOCUMENT["images"][:1]}, "image id 7, which is not listed"),
        (DOCUMENT | {"categories": [{"id": 2, "name": n} for n in "ab"]}, "id 2 is used twice"),
        ([{"name": "a.jpg", "labels": [LABEL | {"score": None}]}], r"label of a\.jpg, 'score'"),
    ],
)
def test_faults_name_the_file_and_the_place(read, content, message):
    with pytest.raises(BoxsiftError, match=rf"found\.json.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_no_such_file(tmp_path, name):
    with pytest.raises(BoxsiftError, match="Cannot read"):
        read_detections(tmp_path / name)
