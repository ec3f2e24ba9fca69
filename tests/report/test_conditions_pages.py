"""The sections of contrast and the measured conditions, from real results."""

import re

import boxsift
from boxsift.report.contrast import contrast_section
from boxsift.report.measured import measured_section
from boxsift.report.split import split_section


def test_they_show_what_was_found(shapes, made):
    dataset = boxsift.with_measured(boxsift.load(shapes))
    night = made.finding("night", "helps", made.effect(6), attribute="condition")
    contrast = boxsift.contrast(dataset, by="condition")
    html = contrast_section(contrast, dataset, made.relevance([night])).html
    row = next(row for row in html.split("<tr>") if "<bdi>night" in row)
    assert all(words in row for words in ("differs", "helps", "+6.0"))
    paths = re.findall(r'<path stroke="#\w+" d="([^"]+)"', html.split("<figcaption>")[0])
    counts = boxsift.stats(dataset).attributes["condition"].values()
    assert [path.count("M") for path in paths] == sorted(counts, reverse=True)
    shapes = {re.match(r"M\d+ \d+([^M]+)", path)[1] for path in paths}
    assert len(shapes) == 2  # so colour alone does not tell them apart

    assert (
        "2 more folds"
        in split_section(boxsift.split(dataset, folds=12, pixels=False), dataset).html
    )
    measured = measured_section(dataset, {"season": "no image has a time"}).html
    assert "no image has a time" in measured and "<img" in measured
