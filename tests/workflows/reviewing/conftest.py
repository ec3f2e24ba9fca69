"""A small dataset with faults of every kind, and an audit that states them."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import boxsift
from boxsift.analyses.auditing.findings import Checked, Duplicate, Leak, Relabel, WrongBox
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.cleaning.stored import store_audit
from boxsift.storage import file_digest

MARKUP = '<img src=x onerror=alert(1)><b>x</b>"車'
CAR = (40.0, 30.0, 60.0, 45.0)


def write_dataset(root):
    """BDD's layout. Image 1 is a copy of 0 in train, and 8 a copy of 2 in val."""
    random = np.random.default_rng(0)
    (root / "labels/det_20").mkdir(parents=True)
    for split, numbers in (("train", range(8)), ("val", range(8, 12))):
        (folder := root / "images/100k" / split).mkdir(parents=True)
        frames = []
        for number in numbers:
            pixels = Image.fromarray(random.integers(0, 255, (9, 12, 3), np.uint8))
            pixels.resize((320, 240), Image.Resampling.BICUBIC).save(folder / f"{number:02}.jpg")
            corners = {"x1": 40, "y1": 30, "x2": 59, "y2": 44}
            label = {"id": "0", "category": MARKUP if number == 7 else "car", "box2d": corners}
            weather = {3: "foggy", 7: MARKUP}.get(number, "clear")
            name = f"{number:02}.jpg"
            frames.append({"name": name, "attributes": {"weather": weather}, "labels": [label]})
        (root / f"labels/det_20/det_{split}.json").write_text(json.dumps(frames))
    for first, second in ((0, 1), (2, 8)):
        shutil.copyfile(root / image(first), root / image(second))


def image(number):
    return f"images/100k/{'train' if number < 8 else 'val'}/{number:02}.jpg"


def findings():
    def said(rule, confidence=0.9):
        return {"rule": rule, "reason": f"Because of {MARKUP}.", "confidence": confidence}

    moved = {"old": CAR, "old_class": "car", "new": (42, 30, 66, 47), "new_class": "car"}
    return [
        Leak(images=(image(2), image(8)), splits=("train", "val"), **said("identical file")),
        Duplicate(images=(image(0), image(1)), **said("identical file")),
        Relabel(image=image(4), attribute="weather", old="clear", new="foggy", **said("look")),
        Relabel(image=image(7), attribute="weather", old=MARKUP, new=None, **said(MARKUP, 0.5)),
        WrongBox(image=image(5), fault="misplaced", **moved, **said("maybe misplaced")),
    ]


@pytest.fixture
def made(tmp_path, monkeypatch):
    """`store` puts an audit with some findings into `folder`."""
    root, folder = tmp_path / "project" / "data", tmp_path / "project" / "audit"
    write_dataset(root)
    monkeypatch.chdir(tmp_path)
    dataset = boxsift.load(root)

    def audit(found):
        digests = {name: file_digest(root / name) for name in dataset.images["image"]}
        checks = {"duplicates": Checked(found, {"all": MARKUP}, {MARKUP: MARKUP})}
        return Audit(len(dataset), checks, digests=digests)

    def store(found):
        return store_audit(audit(found), dataset, folder, root)

    store(findings())
    return SimpleNamespace(
        root=root, folder=folder, dataset=dataset, findings=findings(), audit=audit, store=store,
        image=image, MARKUP=MARKUP,
    )  # fmt: skip
