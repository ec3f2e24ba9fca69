"""Made-up datasets and results, and a browser."""

import shutil
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import Image

from boxsift.analyses.domains.results import Finding, Measurement, Relevance, Settings, ThesisTest
from boxsift.analyses.stats import count
from boxsift.dataset.building import build_dataset
from boxsift.dataset.model import Problem
from boxsift.report.page import study_page
from boxsift.statistics.effects import Effect

MARKUP = '<b>x</b>"><script>alert(1)</script>{{7*7}}'


def effect(points, reach=0.5, p=0.001, ap50=0.2):
    low, middle, high = ((points + step) / 100 for step in (-reach, 0, reach))
    return Effect(middle, low, high, p, ap50 + middle, ap50)


def finding(value, verdict, own, *, attribute="light", images=400, note="", **measured):
    defaults = {
        "rest": None, "on_values": {value: own}, "classes": {"car": own, "bus": None},
        "unbalanced": {}, "balanced_only": None, "thesis": None, "thesis_rest": None,
        "pairs": 10, "training_images": 225, "scored_images": images, "strata": [attribute],
    }  # fmt: skip
    measurement = Measurement(own=own, **defaults | measured)
    corrected = min(1, 4 * own.p) if own else None
    return Finding(attribute, value, images, verdict, note, None, corrected, measurement)


def relevance(findings, problems=(), **changes):
    settings = {
        "sample": 250, "share": 0.29, "pairs": 10, "redraw": True, "margin": 0.01, "seed": 1234,
        "backbone": "resnet18.tv_in1k", "size": 640,
    }  # fmt: skip
    return Relevance(findings, Settings(**settings | changes), 80, 0, tuple(problems))


def dataset(root, values, *, classes=("car", "bus"), size=(200, 100), problems=(), **columns):
    """An image for each value: grey, with a red patch under its first box."""
    width, height = size
    patch = (width // 4, height // 2, width // 2, 9 * height // 10)
    picture = Image.new("RGB", size, "grey")
    picture.paste("red", patch)
    root.mkdir(parents=True, exist_ok=True)
    names = [f"{number}.jpg" for number in range(len(values))]
    for name in names:
        picture.save(root / name)
    boxes = [(row, classes[row % len(classes)], *patch) for row in range(len(names))]
    images = {"image": names, "width": [width] * len(names), "height": [height] * len(names)}
    return build_dataset(
        root, "coco", images | {"light": values} | columns,
        pl.DataFrame(boxes, ["image_id", "class", "x1", "y1", "x2", "y2"], orient="row"),
        classes=classes, attributes=["light"], problems=problems,
    )  # fmt: skip


def page(data, found, title="Cars", skipped=""):
    advice = [("relevance", text) for text in found.advice()] if found else []
    skipped = {"relevance": skipped} if skipped else {}
    return study_page(data, count(data), found, title=title, skipped=skipped, advice=advice)


def every_verdict(root):
    values = ["night", "fog", "flash", "day", "dusk"]
    data = dataset(root, [*values * 3, "dawn"], problems=[Problem("a.json", "2 boxes: dropped")])
    findings = [
        finding(
            "night", "helps", effect(6, 1), images=7, rest=effect(-1),
            on_values={"night": effect(6, 1), "day": effect(-2), "dusk": effect(1, 2)},
            classes={"car": effect(9, 2), "bus": effect(3, 4)},
            thesis=ThesisTest([0.05], 0.055, 0.00195), thesis_rest=ThesisTest([0], -0.012, 0.25),
            unbalanced={"bus": 0.4, "small boxes": -0.15}, balanced_only=effect(9, 2),
        ),
        finding("fog", "helps", effect(3), images=2, unbalanced={"small boxes": 0.2}),
        finding("day", "no effect", effect(0.1, p=0.7), images=3),
        finding("dusk", "inconclusive", effect(0, 100, p=1), images=3),
        finding("flash", "harms", effect(-2), images=3),
        Finding("light", "dawn", 1, "too few images", "Needs at least 35 images.", 35),
        finding("noon", "too few images", None, images=1, note="Needs boxes in 5 groups."),
    ]  # fmt: skip
    return data, relevance(findings, [*data.problems, Problem("7.jpg", "left out: damaged")])


def crowded(root):
    """More of everything than a page has room for, under awkward names."""
    odd = [MARKUP, "x" * 500, "夜間の雨" * 30, "ليل ممطر", "a\u202eb\x00"]
    classes, values = ([*odd, *(f"{kind} {n}" for n in range(195))] for kind in ("class", "value"))
    data = dataset(root, values, classes=classes)
    random = np.random.default_rng(0)

    def effects(names):
        return {name: effect(random.normal(0, 3), 4) for name in names}

    sizes = {"helps": (14, 1), "harms": (-14, 1), "no effect": (0, 0.5), "inconclusive": (1, 12)}
    findings = [
        finding(
            value, verdict, effect(*sizes[verdict]),
            images=50, note=MARKUP, classes=effects(classes), on_values=effects(values[:130]),
            unbalanced=dict.fromkeys(classes, 0.2), strata=odd * 2,
        )
        for value, verdict in zip(values[:130], cycle(sizes))
    ]  # fmt: skip
    findings += [
        Finding(odd[n % 5], f"rare {n}", 1, "too few images", "Needs at least 35 images.", 35)
        for n in range(300)
    ]
    problems = [Problem(f"{n}{'y' * 300}.jpg", MARKUP) for n in range(2000)]
    return data, relevance(findings, problems)


@pytest.fixture(scope="session")
def made():
    return SimpleNamespace(
        effect=effect, finding=finding, relevance=relevance, dataset=dataset, page=page,
        every_verdict=every_verdict, crowded=crowded, MARKUP=MARKUP,
    )  # fmt: skip


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")

    @contextmanager
    def opened(html):
        file = tmp_path_factory.mktemp("page") / "report.html"
        file.write_text(html, encoding="utf-8")
        tab, requests, errors = browser.new_page(), [], []
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda message: errors.append(message))
        tab.goto(file.as_uri())
        yield tab
        tab.close()
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert errors == []

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield opened
        browser.close()
