import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from markupsafe import escape
from PIL import Image

from boxsift.analyses.confirming.agreement import AGREEMENT
from boxsift.dataset.model import Problem


def test_the_page_is_repeatable_and_names_its_sources(made, tmp_path):
    data, found = made.every_verdict(tmp_path)
    page = made.page(data, found)
    assert page == made.page(data, found)
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["advice", "findings", "effects", "cross", "examples", "dataset", "method"]
    for words in ["Simon Ruber", "2022", "Domain-Based Data Sampling", "<dd>1234</dd>"]:
        assert words in page
    assert f"<dt>polars</dt><dd>{pl.__version__}</dd>" in page
    assert page.count("2 boxes: dropped") == page.count("left out: damaged") == 1
    assert "1 image left out of the test" in page


def test_no_folder_of_this_machine_is_named(made, tmp_path):
    root, outside = tmp_path / "data", tmp_path / "private"
    problems = [Problem(str(outside / "a.csv"), f"not found (first: {outside / 'b.jpg'})")]
    value = str(outside / "videos" / "c.mp4")
    data = made.dataset(root, [value], problems=problems)
    found = made.relevance(
        [made.finding(value, "helps", made.effect(2))], backbone=str(outside / "weights")
    )
    pages = made.page(data, found, str(root)) + made.page(data, None, skipped=f"{root} has none.")
    assert tmp_path.name not in pages and "private" not in pages
    assert all(kept in pages for kept in ["a.csv", "b.jpg", "c.mp4", "weights", "data has none."])


@pytest.mark.parametrize("lacking", ["images", "boxes", "pixels", "sizes"])
def test_a_dataset_with_little_in_it(made, tmp_path, lacking):
    data = made.dataset(tmp_path, ["night"])
    data = {
        "images": data.filter(pl.lit(False)),
        "boxes": replace(data, boxes=data.boxes.clear()),
        "pixels": replace(data, root=tmp_path / "absent"),
        "sizes": replace(data, images=data.images.with_columns(width=pl.lit(None, pl.Int32))),
    }[lacking]
    page = made.page(data, None, title="caf\udce9", skipped="Give --attributes.")
    assert b"Give <code>--attributes</code>." in page.encode()
    assert ("<img" in page) == (lacking == "boxes")


def test_the_size_is_bounded(made, tmp_path):
    """Noise is the hardest picture to compress, and these names the longest to write."""
    noise = 255 * np.random.default_rng(0).integers(0, 2, (360, 480, 3), np.uint8)
    Image.fromarray(noise).save(photo := tmp_path / "noise.bmp")
    names = [f"{n}{'夜<' * 60}" for n in range(200)]
    results = made.everything(
        tmp_path / "data", names, [photo], images=400, boxes=100, findings=400, conditions=130
    )
    page = made.whole_page(results)
    assert page.count("<img") > 200 and len(page.encode()) < 15e6
    for words in ("And 10 more conditions", "And 100 more problems", "60 of the 130 conditions"):
        assert words in page


@pytest.mark.parametrize(
    ("trainer", "method"),
    [("probe", "frozen backbone"), ("detector", "fine-tuned"), ("yolo11n model", "its own recipe")],
)
def test_the_wording_fits_the_trainer(made, tmp_path, trainer, method):
    data, found = made.every_verdict(tmp_path)
    page = made.page(data, replace(found, settings=replace(found.settings, trainer=trainer)))
    assert method in page and f"the {trainer} was trained" in page
    is_probe = trainer == "probe"
    assert page.count(escape(AGREEMENT)) == page.count("--confirm") == is_probe
    assert ("probe" in page) == is_probe and ("resnet18" in page) == (" " not in trainer)


def test_a_page_without_effects_says_nothing_of_the_probe(made, tmp_path):
    assert "probe" not in made.page(made.every_verdict(tmp_path)[0], None)


def test_pytorch_is_not_imported():
    code = (
        "import sys, boxsift.report.page as page; assert 'torch' in page._versions();"
        "assert not {'torch', 'timm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
