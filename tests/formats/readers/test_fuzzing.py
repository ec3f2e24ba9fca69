"""Whatever is done to a label file, the result is a valid dataset or a `BoxsiftError`."""

import json
import os
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift import BoxsiftError, load
from boxsift.dataset.model import BOX_SCHEMA, IMAGE_SCHEMA

EXAMPLES = int(os.environ.get("BOXSIFT_FUZZ_EXAMPLES", "25"))
BOX2D = {"x1": 1, "y1": 2, "x2": 30, "y2": 40}
REGION = {"x": 5, "y": 5, "width": 20, "height": 20, "rotation": 10, "rectanglelabels": ["car"]}
XML_BOX = '<box left="1" top="2" width="30" height="40"/>'
SEEDS = {
    "coco": {"labels.json": {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48, "video_id": 1},
                   {"id": 2, "file_name": "b.jpg", "width": 64, "height": 48, "frame_id": 2}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 3, "bbox": [1, 2, 30, 40],
                         "area": 5, "iscrowd": 0, "segmentation": [[1, 2, 3, 4, 5, 6]]}],
        "categories": [{"id": 3, "name": "car"}], "videos": [{"id": 1, "name": "v"}]}},
    "bdd": {
        "det.json": {"config": {"categories": [{"name": "car"}]}, "frames": [
            {"name": "a.jpg", "timestamp": 10, "attributes": {"weather": "fog", "lux": 1},
             "size": {"width": 64, "height": 48}, "frameIndex": 0,
             "labels": [{"id": "1", "category": "car", "box2d": BOX2D,
                         "attributes": {"crowd": 0}}]}]},
        "info/a.json": {"rideID": "r", "startTime": 15e11, "gps": [{"timestamp": 1, "speed": 2}]}},
    "yolo": {
        "data.yaml": "path: .\ntrain: images\nval: [val.txt]\nnames: {0: car}\nkpt_shape: [1, 3]\n",
        "val.txt": "images/b.jpg\n",
        "labels/a.txt": "0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.5 0.1 0.5 0.5\n"},
    "voc": {"a.xml": "<annotation><filename>a.jpg</filename><size><width>64</width><height>48"
            "</height></size><object><name>car</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30"
            "</xmax><ymax>40</ymax></bndbox></object></annotation>"},
    "kitti": {"label_2/a.txt": "Car 0 0 1 1.0 2.0 30.0 40.0 1 1 1 1 1 1 1\n" * 2},
    "visdrone": {"annotations/a.txt": "1,2,30,40,1,4,0,0\n1,2,30,40,0,0,0,0\n"},
    "uavdt": {"M0101_gt_whole.txt": "1,1,1,2,30,40,1,1,1\n2,1,1,2,30,40,1,1,2\n",
              "M0101_gt_ignore.txt": "1,1,1,2,30,40,1,-1,-1\n",
              "M0101_attr.txt": "1,0,0,1,0,0,1,0,0,0"},
    "detrac": {"v.xml": f'<sequence name="v"><sequence_attribute sence_weather="sun"/>'
               f'<ignored_region>{XML_BOX}</ignored_region><frame num="1"><target_list>'
               f'<target id="1">{XML_BOX}</target></target_list></frame></sequence>'},
    "cvat": {"annotations.xml": '<annotations><version>1.1</version><image id="0" name="a.jpg" '
             'width="64" height="48"><box label="car" xtl="1" ytl="2" xbr="30" ybr="40" '
             'rotation="5"/><polygon label="car" points="1,2;3,9;8,4"/></image><track id="1" '
             'label="car"><box frame="1" xtl="1" ytl="2" xbr="3" ybr="4"/></track></annotations>'},
    "label_studio": {"export.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [
        {"id": "r", "from_name": "l", "original_width": 64, "original_height": 48, "value": REGION},
        {"from_name": "sky", "type": "choices", "value": {"choices": ["blue"]}}]}]}]},
    "labelme": {"a.json": {"imagePath": "a.jpg", "imageWidth": 64, "imageHeight": 48, "flags": {},
                "shapes": [{"label": "car", "points": [[1, 2], [9, 9]], "shape_type": "circle"}]}},
    "open_images": {"boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n"
                    "a,/m/1,0.1,0.5,0.1,0.5,0\n", "classes.csv": "/m/1,Car\n"},
    "csv": {"boxes.csv": "image,class,xmin,ymin,xmax,ymax,time,lux\n"
            'a.jpg,car,1,2,30,40,2024-01-31 10:00,"1,5"\nb.jpg,car,1,2,30,40,,2\n'},
    "hf": {"metadata.jsonl": {"file_name": "a.jpg", "sky": "blue", "width": 64, "height": 48,
           "objects": {"bbox": [[1, 2, 30, 40]], "categories": [0], "names": ["car"]}}},
}  # fmt: skip
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    0.5,
    "",
    "x",
    "../..",
    "^a$",
    "\0",
    [],
    [[]],
    {},
    {"a": 1},
]
ODD_TEXTS = [
    "",
    "-1",
    "0",
    "9" * 25,
    "1e999",
    "nan",
    "é",
    "\0",
    "\n",
    '"',
    ",",
    "[",
    "{a}",
    "<",
    "*",
    "../",
]


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutated(draw, content):
    """JSON mostly stays JSON, so that the readers behind the parser are reached."""
    if not isinstance(content, str) and draw(st.integers(0, 5)):
        content = json.loads(json.dumps(content))
        holder, key = draw(st.sampled_from(list(places(content)) or [([0], 0)]))
        if draw(st.integers(0, 4)):
            holder[key] = draw(st.sampled_from(ODD_VALUES))
        else:
            del holder[key]
        return content
    tokens = re.findall(
        r"(?s)[\w.]+|.", content if isinstance(content, str) else json.dumps(content)
    )
    start = draw(st.integers(0, len(tokens)))
    tokens[start : start + draw(st.sampled_from([1, 1, 1, 0, 3, 999]))] = [
        draw(st.sampled_from(ODD_TEXTS))
    ]
    return "".join(tokens)


def assert_valid(dataset):
    images, boxes = dataset.images, dataset.boxes
    assert (
        IMAGE_SCHEMA.items() <= images.schema.items() and BOX_SCHEMA.items() <= boxes.schema.items()
    )
    assert images["image"].is_unique().all() and boxes["image_id"].is_sorted()
    assert set(boxes["class"].drop_nulls()) <= set(dataset.classes)
    assert len(set(dataset.classes)) == len(set(dataset.class_ids)) == len(dataset.classes)
    assert set(dataset.attributes) <= set(images.columns)
    x1, y1, x2, y2, width, height = map(pl.col, ("x1", "y1", "x2", "y2", "width", "height"))
    inside = (
        (x1 >= 0)
        & (x1 < x2)
        & (y1 >= 0)
        & (y1 < y2)
        & ((x2 <= width) & (y2 <= height)).fill_null(True)
    )
    assert boxes.join(images, on="image_id").filter(inside).height == boxes.height


@pytest.mark.parametrize("format", SEEDS)
def test_seeds_are_recognised(make_files, format):
    dataset = load(make_files(SEEDS[format] | {"images/a.jpg": (64, 48)}))
    assert dataset.format == format and dataset.boxes.height
    assert_valid(dataset)


@pytest.mark.parametrize("format", SEEDS)
@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_damaged_labels(make_files, format, data):
    files = dict(SEEDS[format])
    for name in data.draw(st.lists(st.sampled_from(list(files)), min_size=1, max_size=3)):
        files[name] = mutated(data.draw, files[name])
    root = make_files(files | {"images/a.jpg": (64, 48)})
    try:
        dataset = load(root, format=data.draw(st.sampled_from([None, format])))
    except BoxsiftError as error:
        assert str(root) in str(error)
    else:
        assert_valid(dataset)
