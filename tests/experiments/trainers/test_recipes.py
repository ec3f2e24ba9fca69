"""Runs the commands of docs/recipes.md on miniatures of the official downloads."""

import json
import os
import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw

import boxsift
from boxsift.cli import main
from boxsift.experiments.trainers import ultralytics

BOX = (20, 16, 24, 20)  # left, top, width and height of the one vehicle in every picture
SMALL, WIDE = (96, 64), (840, 96)


@pytest.fixture
def documented(examples_in, capsys):
    """Runs the page's line for a command. Later options win, so `smaller` scales it down."""
    text = "".join(examples_in("recipes.md", "sh")).replace("\\\n", " ")
    lines = {words[1]: words[1:] for words in map(shlex.split, text.splitlines())}
    assert lines.keys() == {"relevance", "compare", "pool", "affinity"}

    def run(command, *smaller):
        words = lines[command]
        if "--trainer" in words:
            words[words.index("--trainer") + 1] += " epochs=1 imgsz=128 conf=1e-6 max_det=5"
        with pytest.raises(SystemExit) as exit_:
            main([*words, *smaller, "--json"])
        output = capsys.readouterr()
        assert not exit_.value.code, output.err
        return json.loads(output.out)

    return run


def write(name, contents):
    """A pair is the size of a picture, and a list or dict is JSON."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, tuple):
        patches = np.random.default_rng(list(name.encode())).integers(0, 200, (6, 9, 3), np.uint8)
        picture, (x, y, width, height) = Image.fromarray(patches).resize(contents), BOX
        ImageDraw.Draw(picture).rectangle((x, y, x + width, y + height), "white")
        picture.save(path)
    else:
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))


def assert_laid_out(listing):
    for line in listing.split():
        parts = [part.split(",") for part in re.split("[{}]", line)]
        for pattern in map("".join, product(*parts)):
            assert any(Path().glob(pattern)), pattern


def write_bdd():
    x, y, width, height = BOX
    label = {"category": "car", "box2d": {"x1": x, "y1": y, "x2": x + width, "y2": y + height}}
    for first, split, count in ((0, "train", 110), (500, "val", 20)):
        frames = []
        for number in range(first, first + count):
            name, time = f"{number:08x}-00000000.jpg", "daytime" if number % 3 else "night"
            write(f"bdd100k/images/100k/{split}/{name}", SMALL)
            frames.append({"name": name, "attributes": {"timeofday": time}, "labels": [label]})
        write(f"bdd100k/labels/det_20/det_{split}.json", frames)


def files_under(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_thesis(documented, examples_in, home, project, monkeypatch, empty_cache):
    """Ultralytics trains in the first trial, or with BOXSIFT_SLOW_TESTS=1 in all."""
    write_bdd()
    assert_laid_out(examples_in("recipes.md", "text")[0])
    shutil.copytree(project / "examples", home / "examples")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(home / "global settings"))
    before, jobs, used, really_run = files_under(home), [], [], ultralytics._run_script

    def run_script(job, folder):
        jobs.append(job)
        if len(jobs) == 1 or os.environ.get("BOXSIFT_SLOW_TESTS"):
            really_run(job, folder)
            used.append(yaml.safe_load((folder / "run/args.yaml").read_bytes()))
            saved = json.loads((folder / "settings/Ultralytics/settings.json").read_bytes())
            assert not any(value is True for value in saved.values())
            assert not list((folder / "validation").rglob("*.cache"))  # never opened as a `val`
        else:
            found = {"category_id": 0, "bbox": BOX, "score": 0.9}
            write(job["out"], [found | {"file_name": image} for image in job["images"]])

    monkeypatch.setattr(ultralytics, "_run_script", run_script)
    relevance = documented("relevance", "--pairs=5")
    assert relevance["trials"]["run"] == 10 and relevance["results"][0]["pairs"] == 5
    assert relevance["settings"]["trainer"] == "yolov5s-p6 model"
    compared = documented("compare", "--folds=3", "--budget=20")
    assert len(compared["results"]) == 4 and len(jobs) == 22
    table15 = {"batch": 16, "lrf": 0.5892, "optimizer": "SGD", "pretrained": False}
    assert used[0].items() >= (table15 | {"close_mosaic": 0, "val": False}).items()
    assert jobs[-1]["settings"].items() >= (table15 | {"batch": 32, "lrf": 0.2674}).items()
    assert used[0]["seed"] == jobs[0]["settings"]["seed"]
    after = files_under(home)
    assert before == {p: time for p, time in after.items() if not p.is_relative_to(home / "night")}


def write_coco(file, folder, prefix, classes):
    images = [{"id": n, "file_name": f"{prefix}{n:012}.jpg"} for n in range(1, 7)]
    for image in images:
        write(f"{folder}/{image['file_name']}", SMALL)
        image["width"], image["height"] = SMALL
    boxes = [{"id": n, "image_id": n, "category_id": n % 3 + 1, "bbox": BOX} for n in range(1, 7)]
    categories = [{"id": id_, "name": name} for id_, name in enumerate(classes, 1)]
    write(file, {"images": images, "annotations": boxes, "categories": categories})
    return images


def write_six_sources():
    labels = "coco/annotations/{}_train2017.json".format
    images = write_coco(labels("instances"), "coco/train2017", "", ["person", "bus", "car"])
    captions = [{"id": 1, "image_id": 1, "caption": "A car."}]
    write(labels("captions"), {"images": images, "annotations": captions})
    person = {"id": 3, "image_id": 3, "category_id": 1, "bbox": BOX, "keypoints": [0] * 51}
    people = {"annotations": [person], "categories": [{"id": 1, "name": "person"}]}
    write(labels("person_keypoints"), people | {"images": images})
    for camera in ("thermal", "rgb"):
        folder = f"flir/images_{camera}_train"
        write_coco(f"{folder}/coco.json", folder, f"data/{camera}", ["light", "motor", "car"])

    box, frames = ",".join(map(str, BOX)), range(1, 22)
    target = '<box left="{}" top="{}" width="{}" height="{}"/>'.format(*BOX)
    target = f'<target_list><target id="1">{target}<attribute vehicle_type="van"/></target>'
    body = "".join(f'<frame num="{frame}">{target}</target_list></frame>' for frame in frames)
    xml = f'<sequence name="MVI_20011"><sequence_attribute sence_weather="sunny"/>{body}</sequence>'
    write("detrac/DETRAC-Train-Annotations-XML/MVI_20011.xml", xml)
    for frame in frames:
        write(f"detrac/Insight-MVT_Annotation_Train/MVI_20011/img{frame:05}.jpg", WIDE)
    for split, clip in (("train", "M0101"), ("test", "M0203")):
        truth = f"uavdt/UAV-benchmark-MOTD_v1.0/GT/{clip}_gt"
        write(f"{truth}_whole.txt", "".join(f"{frame},1,{box},1,1,2\n" for frame in frames))
        write(f"{truth}_ignore.txt", "1,9,60,4,20,20,1,-1,-1\n")
        write(f"uavdt/M_attr/{split}/{clip}_attr.txt", "1,0,0,1,0,0,1,0,0,0")
        for frame in frames:
            write(f"uavdt/UAV-benchmark-M/{clip}/img{frame:06}.jpg", WIDE)
    for number in range(3):
        folder, stem = "visdrone/VisDrone2019-DET-train", f"000000{number}_00000_d_0000001"
        write(f"{folder}/images/{stem}.jpg", WIDE)
        write(f"{folder}/annotations/{stem}.txt", f"{box},1,7,0,0\n60,4,9,20,1,1,0,0\n")


def test_the_affinity_paper(documented, examples_in, home):
    write_six_sources()
    assert_laid_out(examples_in("recipes.md", "text")[1])
    write_coco("my-images/labels.json", "my-images", "", ["car", "truck", "van"])
    pooled = documented("pool")
    sources = {"coco", "detrac", "uavdt", "visdrone", "flir-thermal", "flir-visible"}
    assert (
        pooled["classes"].keys() == {"vehicle"} and pooled["attributes"]["source"].keys() == sources
    )
    pool = boxsift.load("vehicles")
    assert pool.images["width"].max() <= 800
    frames = pool.images.filter(source="detrac")["original_image"].unique()
    assert sorted(Path(frame).name for frame in frames) == ["img00001.jpg", "img00021.jpg"]
    assert set(pool.images.filter(split="test")["source"]) == {"uavdt"}
    assert documented("affinity", "--size=64", "--no-confirm")["shares"].keys() == sources
