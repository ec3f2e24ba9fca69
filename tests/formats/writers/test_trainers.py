"""Exports load, as they are, in the libraries that they are written for."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import boxsift


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """The libraries keep their settings and caches in a scratch folder, and call nobody."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("YOLO_CONFIG_DIR", "HF_DATASETS_CACHE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("library")))
        for name in ("YOLO_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            patch.setenv(name, "true")
        patch.setenv("YOLO_AUTOINSTALL", "false")
        yield patch


@pytest.fixture(scope="module")
def ultralytics_labels(offline):
    from PIL import Image

    offline.setattr(Image, "open", Image.open)  # Ultralytics replaces it on import
    from ultralytics import settings
    from ultralytics.data import YOLODataset, utils

    settings.update(sync=False)
    offline.setattr(utils, "check_font", lambda *_: None)  # it would download one

    def load(folder, split, task="detect"):
        data = utils.check_det_dataset(str(folder / "data.yaml"), autodownload=False)
        return data, YOLODataset(data[split], data=data, task=task, augment=False).labels

    return load


@pytest.fixture
def hugging_face(offline, tmp_path):
    import datasets

    offline.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    cache = str(tmp_path / "cache")
    return lambda out: datasets.load_dataset("imagefolder", data_dir=str(out), cache_dir=cache)


def test_pycocotools_scores_it_and_spares_what_is_unlabelled(street, tmp_path):
    out = tmp_path / "out"
    boxsift.convert(street, to="coco", out=out)
    assert (out / "annotations/instances_val.json").read_bytes().isascii()
    truth = COCO(out / "annotations/instances_train.json")
    assert all((out / "images/train" / i["file_name"]).is_file() for i in truth.imgs.values())
    assert [c["name"] for c in truth.cats.values()] == list(street.classes)
    found = [
        {"image_id": 2, "category_id": 1, "bbox": [2, 3, 5, 5], "score": 0.9},  # in the region
        {"image_id": 1, "category_id": 1, "bbox": [50, 5, 9, 9], "score": 0.8},  # in the crowd
        {"image_id": 1, "category_id": 1, "bbox": [10, 20, 20, 30], "score": 0.7},
        {"image_id": 2, "category_id": 2, "bbox": [0, 0, 80, 60], "score": 0.6},
    ]
    scorer = COCOeval(truth, truth.loadRes(found), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)
    crowds = [a for a in COCO(out / "annotations/instances_val.json").anns.values() if a["iscrowd"]]
    assert [(a["category_id"], a["bbox"]) for a in crowds] == [(5, [0, 0, 80, 60])]


def test_ultralytics_loads_it_after_a_move(street, tmp_path, ultralytics_labels):
    boxsift.convert(street, to="yolo", out=tmp_path / "out")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    data, train = ultralytics_labels(moved, "train")
    assert list(data["names"].values()) == list(street.classes)
    assert [label["cls"].ravel().tolist() for label in train] == [[0], [], [1]]
    assert train[0]["bboxes"][0] == pytest.approx([20 / 80, 35 / 60, 20 / 80, 30 / 60])
    assert [label["cls"].item() for label in ultralytics_labels(moved, "val")[1]] == [3]


def test_ultralytics_never_gets_the_test_split_as_another(street, tmp_path, ultralytics_labels):
    result = boxsift.convert(street, to="yolo", out=tmp_path / "out", split="train,test")
    found = {
        split: [Path(label["im_file"]).stem for label in ultralytics_labels(result.out, split)[1]]
        for split in ("train", "val", "test")
    }
    assert found == {"train": ["day_0", "night_0"], "val": ["empty"], "test": ["test_1"]}
    assert boxsift.stats(result.out).splits == {"train": 3, "test": 1}
    assert any("no val split" in note for note in result.notes)


def test_ultralytics_keeps_polygons_that_came_among_boxes(street, tmp_path, ultralytics_labels):
    triangle = json.dumps({"fields": "0.125 0.3333 0.375 0.3333 0.25 1.2"})
    boxes = street.boxes.with_columns(
        extra=pl.Series([triangle] + [None] * 5), ignore=pl.col("class").is_null()
    )
    mixed = replace(street, format="yolo", boxes=boxes, extra={"download": "exit()"})
    boxsift.convert(mixed, to="yolo", out=tmp_path / "out")
    data, labels = ultralytics_labels(tmp_path / "out", "train", "segment")
    assert [len(polygon) for polygon in labels[0]["segments"]] == [3, 4]
    assert "download" not in data


def test_datasets_loads_it(street, tmp_path, hugging_face):
    boxsift.convert(street, to="hf", out=tmp_path / "out")
    assert (tmp_path / "out/train/metadata.jsonl").is_file()
    loaded = hugging_face(tmp_path / "out")
    assert loaded.num_rows == {"train": 3, "validation": 1, "test": 1}
    row = loaded["validation"][0]
    assert row["image"].size == (80, 60) and row["weather"] == "clear"
    assert row["objects"] == {"bbox": [[8.5, 6, 8, 12]], "categories": [3], "names": ["车 <&>"]}


@pytest.mark.parametrize(
    "change",
    [
        pl.Series("split", ["train"] * 4 + ["val"]),  # a split without boxes
        pl.Series("weather", ["a", "b", None, "c", "d"]),  # or without values
        pl.Series("weather", ["a", "b", "2020-01-01", "c", "d"]),
    ],
)
def test_datasets_loads_splits_whose_types_differ_in_json(street, tmp_path, hugging_face, change):
    changed = replace(street, images=street.images.with_columns(change))
    boxsift.convert(changed, to="hf", out=tmp_path / "out")
    assert sum(hugging_face(tmp_path / "out").num_rows.values()) == 5


def test_voc_and_bdd_count_pixels_as_their_makers_do(street, tmp_path):
    boxsift.convert(street, to="voc", out=tmp_path / "voc")
    box = ElementTree.parse(tmp_path / "voc/Annotations/day_0.xml").find("object/bndbox")
    assert [edge.text for edge in box] == ["11", "21", "30", "50"]
    assert (tmp_path / "voc/ImageSets/Main/train.txt").read_text() == "day_0\nnight_0\nempty\n"

    boxsift.convert(street, to="bdd", out=tmp_path / "bdd")
    frames = json.loads((tmp_path / "bdd/labels/det_20/det_train.json").read_text())
    car, crowd = frames[0]["labels"]
    assert car["box2d"] == {"x1": 10, "y1": 20, "x2": 29, "y2": 49}
    assert crowd["attributes"] == {"crowd": True}
    assert [frame["attributes"] for frame in frames] == [
        {"weather": "clear"},
        {"weather": "rainy"},
        {},
    ]
