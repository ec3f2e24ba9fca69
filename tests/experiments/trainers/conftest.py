"""A small dataset in which each class has a colour, and the means to run a trial on it."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import boxsift
from boxsift.experiments.lab import Lab
from boxsift.experiments.trial import Trial

# Ids with gaps and out of order, and names that a shell, a spreadsheet or YAML would act on.
CLASSES = {90: ("it's", "red"), 0: ("$(x)", "lime"), 7: ("=1+1", "blue")}


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """36 images with one box each. The first six lack the middle class."""
    folder, random = tmp_path_factory.mktemp("it's data"), np.random.default_rng(0)
    images, boxes = [], []
    for row in range(36):
        category = [90, 7][row % 2] if row < 6 else list(CLASSES)[row % 3]
        picture = Image.fromarray(random.integers(90, 160, (8, 12, 3), np.uint8)).resize((96, 64))
        x, y, name = *random.integers(2, 36, 2).tolist(), f"$(a) it's {row:02}.png"
        ImageDraw.Draw(picture).rectangle((x, y, x + 29, y + 19), CLASSES[category][1])
        picture.save(folder / name)
        images.append({"id": 500 - row, "file_name": name, "width": 96, "height": 64})
        boxes.append({"image_id": 500 - row, "category_id": category, "bbox": [x, y, 30, 20]})
    categories = [{"id": id_, "name": name} for id_, (name, _) in CLASSES.items()]
    boxes = [box | {"id": number} for number, box in enumerate(boxes, 1)]
    coco = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(coco))
    rows = [f"{image['file_name']},{'ab'[row % 2]}" for row, image in enumerate(images)]
    table = tmp_path_factory.mktemp("table") / "attributes.csv"
    table.write_text("\n".join(["image,source", *rows]))
    return boxsift.load(folder, attributes=table)


@pytest.fixture
def trial():
    return Trial(np.arange(30), np.arange(30, 36), seed=2**62 + 5)


@pytest.fixture
def run(colours, trial, empty_cache):
    """Gives the lab, and the detections of one trial."""

    def run(trainer, trial=trial, dataset=colours):
        lab = Lab(dataset, trainer=trainer, size=64, device="cpu")
        return lab, *lab.run([trial])

    return run


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty working directory, where `python` is this one and `../temp files` is temporary."""
    for name in ("it's home", "temp files"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "it's home")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp files"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return tmp_path / "it's home"


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def examples_in(project):
    """Gives the code blocks of one language on a page of the manual."""

    def blocks(page, language):
        parts = (project / "docs" / page).read_text(encoding="utf-8").split("```")[1::2]
        return [part.partition("\n")[2] for part in parts if part.startswith(f"{language}\n")]

    return blocks
