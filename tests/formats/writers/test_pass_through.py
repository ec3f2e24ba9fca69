"""A subset written in the format that it came in keeps what boxsift does not model."""

import json
from xml.etree import ElementTree

import pytest
import yaml

import boxsift


@pytest.fixture
def subset(tmp_path):
    def convert(files, *formats):
        data = tmp_path / "data"
        for name, content in files.items():
            (data / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (data / name).write_text(text, encoding="utf-8")
        for to in formats:
            data = boxsift.convert(data, to=to, out=tmp_path / to, where="boxes > 0").out
        return data

    return convert


@pytest.mark.parametrize("formats", [["coco"], ["parquet", "coco"]])
def test_coco(subset, formats):
    image = {"id": 70, "file_name": "a.jpg", "width": 50, "height": 40, "license": 3}
    common = {"image_id": 70, "category_id": 0, "bbox": [1.1, 2.2, 10.7, 20.3], "area": 99.5}
    annotations = [
        {
            "id": 1,
            **common,
            "iscrowd": 0,
            "segmentation": [[1, 2, 3, 4, 5, 6]],
            "keypoints": [1, 2, 2],
        },
        {"id": 2, **common, "iscrowd": 1, "segmentation": {"counts": "a\\b", "size": [40, 50]}},
    ]
    expected = {
        "info": {"description": "é"},
        "licenses": [{"id": 3, "name": "CC"}],
        "categories": [{"id": 0, "name": "person", "supercategory": "x", "keypoints": ["nose"]}],
        "images": [image],
        "annotations": annotations,
    }
    content = expected | {"images": [image, {**image, "id": 71, "file_name": "b.jpg"}]}
    out = subset({"train.json": content}, *formats)
    assert json.loads((out / "annotations/instances_train.json").read_text()) == expected


def test_yolo_keypoints(subset):
    settings = {"names": ["person"], "kpt_shape": [2, 3], "flip_idx": [1, 0], "train": "images"}
    row = "0 0.5 0.5 0.25 0.5 0.45 0.4 2 0.55 0.4 1\n"
    files = {"data.yaml": settings, "labels/a.txt": row + "0 0.1 0.1 0.1 0.1\n", "labels/b.txt": ""}
    out = subset(files, "yolo")
    assert (out / "labels/train/a.txt").read_text() == row + "0 0.1 0.1 0.1 0.1 0 0 0 0 0 0\n"
    written = yaml.safe_load((out / "data.yaml").read_text())
    assert (written["kpt_shape"], written["flip_idx"]) == ([2, 3], [1, 0])


def test_bdd(subset):
    box = {"x1": 1.5, "y1": 2, "x2": 30, "y2": 40}
    car = {"id": "7", "category": "car", "box2d": box, "attributes": {"occluded": True}}
    lane = {"id": "8", "category": "lane", "poly2d": [{"vertices": [[1, 2], [3, 4]]}]}
    frame = {"name": "a.jpg", "attributes": {"weather": "clear"}, "timestamp": 10000}
    frame |= {"videoName": "clip", "frameIndex": 3, "labels": [car, lane]}
    out = subset({"det_train.json": [frame, {"name": "b.jpg"}]}, "bdd")
    assert json.loads((out / "labels/det_20/det_train.json").read_text()) == [frame]


def test_voc(subset):
    xml = """<annotation><filename>a.jpg</filename><source><database>A &amp; B</database></source>
        <size><width>50</width><height>40</height></size>
        <object><name>person</name><pose>Left</pose><difficult>1</difficult>
          <bndbox><xmin>2</xmin><ymin>3</ymin><xmax>20</xmax><ymax>30</ymax></bndbox>
          <part><name>hand</name></part><part><name>foot</name></part></object>
        <object><name>dog</name>
          <bndbox><xmin>5</xmin><ymin>5</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>
        </annotation>"""
    root = ElementTree.parse(subset({"Annotations/a.xml": xml}, "voc") / "Annotations/a.xml")
    assert root.findtext("source/database") == "A & B"
    person = root.find("object")
    assert [person.findtext(tag) for tag in ("pose", "difficult", "bndbox/xmin")] == [
        "Left",
        "1",
        "2",
    ]
    assert [name.text for name in person.findall("part/name")] == ["hand", "foot"]


def test_hf(subset):
    objects = {
        "bbox": [[1, 2, 3, 4], [5, 6, 7, 8]],
        "categories": [0, 1],
        "occluded": [True, False],
    }
    out = subset(
        {"train/metadata.jsonl": json.dumps({"file_name": "a.jpg", "objects": objects})}, "hf"
    )
    written = json.loads((out / "train/metadata.jsonl").read_text())["objects"]
    assert {key: written[key] for key in objects} == objects
