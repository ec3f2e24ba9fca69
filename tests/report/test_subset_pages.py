"""The sections of `pick`, `compare` and `curve`, as Chromium shows them."""

import numpy as np
import pytest

from boxsift.analyses.comparing.results import VALIDATION_SETS, Compare, Entry
from boxsift.analyses.comparing.scores import scores
from boxsift.analyses.curve import Curve, Point
from boxsift.analyses.picking.check import Check
from boxsift.analyses.picking.results import Content, Pick
from boxsift.report.compare import compare_section
from boxsift.report.curve import curve_section
from boxsift.report.frame import page
from boxsift.report.pick import pick_section

LONG = "雨の夜の交差点" * 30


def subset_page(made, root, names):
    data = made.dataset(root, ["day"] * 8)
    check = Check(made.effect(3.1), 5, 404, 1210, f"val with {names[-1]}", names, "probe")
    contents = [Content(name, "boxes", 900 * (n % 7), 1400.0 + n) for n, name in enumerate(names)]
    images = data.images["image"].to_list()
    picked = Pick(images, 99, 8, "images", 80, False, names[-1], check, "", contents, (), (), data)
    points = [Point(505, 0.16, None), Point(1010, 0.2, made.effect(4))]
    curve = Curve(points, 1010, False, 0.01, 300, "val", names, "probe", ())

    base = np.random.default_rng(0).normal(0.2, 0.003, (10, 5, 8))
    sizes, sets = {"small": 10.1, "medium": 5.8, "large": 2.3}, list(VALIDATION_SETS)
    entries = [Entry("random", "random", 0.2, None, None, None, sizes, scores(sets, base, None))]
    outcomes = [(3, "beats random"), (0.1, "inconclusive"), (-2, "worse than random")] * 2
    for name, (gain, verdict) in zip(names[::-1], outcomes, strict=False):
        table = scores(sets, base + gain / 100, base)
        entries.append(
            Entry(name, name, 0.2 + gain / 100, made.effect(gain), 0.1, verdict, sizes, table)
        )
    compared = Compare(
        entries, 404, 4040, 10, names, dict.fromkeys(sets, 600), ["light"], {"light": names},
        "probe", 50, 0, (), (),
    )  # fmt: skip
    parts = zip(
        (pick_section, curve_section, compare_section), (picked, curve, compared), strict=True
    )
    return page("study", "Cars", "", root, [section(result, data) for section, result in parts])


@pytest.mark.parametrize("count", [2, 200])
def test_the_sections_fit_and_keep_text_as_text(made, visit, tmp_path, count):
    html = subset_page(made, tmp_path, [f"{LONG}{n}" for n in range(count - 1)] + [made.MARKUP])
    assert len(html.encode()) < 1_500_000
    with visit(html) as tab:
        assert tab.locator("script").count() == 0
        assert tab.locator("#pick img").count() == 6
        assert "+3.1 points (95% interval +2.6 to +3.6)" in tab.inner_text("#pick .headline")
        assert "still rising" in tab.inner_text("#curve .headline")
        assert made.MARKUP in tab.inner_text("#compare .forest")
        for width in (360, 1280):
            tab.set_viewport_size({"width": width, "height": 900})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
