"""The sections of split, contrast and the measured conditions, as Chromium shows them."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift.report.contrast import contrast_section
from boxsift.report.frame import page
from boxsift.report.measured import measured_section
from boxsift.report.split import split_section

SPILLING = """() => [...document.querySelectorAll('td, th')]
    .filter(each => !each.matches('.plot') && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.innerText)"""


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()


def test_they_fit_and_keep_names_as_text(shapes, made, tab):
    odd = [made.MARKUP, "x" * 500, "夜間の雨" * 30, "ليل ممطر"]
    names = np.array([*odd, *(f"value {n}" for n in range(196))])
    dataset = boxsift.load(shapes)
    rows = np.arange(300)
    columns = {made.MARKUP: pl.Series(names[rows // 2 % 4]), "many": pl.Series(names[rows % 200])}
    dataset = replace(
        dataset, images=dataset.images.with_columns(**columns), attributes=("condition", *columns)
    )
    dataset = boxsift.with_measured(dataset)
    split, contrast = boxsift.split(dataset, folds=12, pixels=False), boxsift.contrast(dataset)
    night = made.finding("night", "helps", made.effect(6), attribute="condition")
    sections = [
        split_section(split, dataset),
        contrast_section(contrast, dataset, made.relevance([night])),
        measured_section(dataset, {"season": "no image has a time"}),
    ]
    assert max(len(section.html) for section in sections) < 1_500_000
    tab.set_content(page("study", "Shapes", "", dataset.root, sections))

    assert tab.locator("script, b:text-is('x')").count() == 0
    assert tab.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
    row = tab.locator("#contrast .forest tr", has_text="night").inner_text()
    assert all(words in row for words in ("differs", "helps", "+6.0"))
    dots = (
        tab.locator(".maps figure")
        .first.locator("path")
        .evaluate_all("paths => paths.map(path => path.getAttribute('d').split('M').length - 1)")
    )
    assert dots == sorted(boxsift.stats(dataset).attributes["condition"].values(), reverse=True)
    assert "2 more folds" in tab.inner_text("#split")
    assert "no image has a time" in tab.inner_text("#measured")
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1280, 1000, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(SPILLING) == []
