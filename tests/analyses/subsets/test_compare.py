import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import ranksums

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses.comparing import domains
from boxsift.analyses.comparing.lists import read_lists
from boxsift.analyses.comparing.scores import figures, validation_sets
from boxsift.boxes import Detections, Truth
from boxsift.experiments.lab import Lab
from boxsift.sampling.stock import Stock


def saved(path, **verdicts):
    results = [{"attribute": "placebo", "value": v, "verdict": w} for v, w in verdicts.items()]
    path.write_text(json.dumps({"format_version": 1, "relevance": {"results": results}}))
    return path


@pytest.fixture(scope="module")
def compared(parted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    days = parted.images.filter(split="train", condition="day")["image"].head(40).to_list()
    relevance = saved(folder / "results.json", heads="no effect", tails="no effect")
    options = {"lists": {"days": days}, "folds": 3, "relevance": relevance.parent}
    return boxsift.compare(parted, out=folder / "out", **options), days


def test_every_sampler_is_set_against_random(compared, parted):
    result, days = compared
    printed = json.loads(result.report.with_name("results.json").read_text())
    rows = {each["sampler"]: each for each in printed["results"]}
    assert list(rows) == ["random", "powerset", "most_instances", "iterative", "pick", "days"]
    assert (printed["budget"], printed["merged"]) == (40, {"placebo": ["heads", "tails"]})
    assert list(printed["validation"].values()) == [60, 30, 30, 30, 30]
    for row in rows.values():
        assert row["effect"] == pytest.approx(row["ap50"] - rows["random"]["ap50"])
        assert row["low"] <= row["effect"] <= row["high"]
    folds = [rows[name]["scores"]["complete"]["ap50"]["folds"] for name in ("days", "random")]
    assert rows["days"]["rank_sum_p"] == pytest.approx(ranksums(*folds).pvalue)
    assert rows["days"]["effect"] < 0  # it never saw the night
    boxes = parted.filter(pl.col("image").is_in(days)).boxes
    small = (boxes["area"] < 32**2).sum()
    assert rows["days"]["boxes_per_image"]["small"] == pytest.approx(small / 40, abs=0.15)
    assert sum(rows["days"]["boxes_per_image"].values()) == pytest.approx(boxes.height / 40)
    assert "days" in result.report.read_text(encoding="utf-8")
    assert all(len(row) == len(table.columns) for table in result.tables() for row in table.rows)


def test_numbers_that_were_judged_one_by_one_stay_apart(whole):
    altitude = pl.Series(
        "altitude", np.repeat([60, 70, 80, 90, 100, 110], [90, 90, 30, 30, 30, 30])
    )
    images = whole.images.with_columns(altitude)
    dataset = replace(whole, images=images, attributes=("altitude",))
    verdicts = {("altitude", "60"): "no effect", ("altitude", "70"): "no effect"}
    assert domains.domain_columns(dataset)["altitude"].n_unique() < 6
    _, merged = domains.merged(domains.domain_columns(dataset, verdicts), verdicts)
    assert merged == {"altitude": ["60", "70"]}


def test_only_values_without_an_effect_are_merged():
    column = pl.Series("sky", list("abcdd"), pl.Enum(list("abcd")))
    verdicts = dict(zip("abcd", ["no effect", "inconclusive", "no effect", "helps"], strict=True))
    codes, merged = domains.merged({"sky": column}, {("sky", v): w for v, w in verdicts.items()})
    assert merged == {"sky": ["a", "c"]}
    assert np.unique(codes[0], return_inverse=True)[1].tolist() == [0, 1, 0, 2, 2]


def test_relevance_is_run_without_val(parted, monkeypatch):
    rows = set()

    def stop(lab, trials):
        rows.update(*(np.append(each.train, each.validation).tolist() for each in trials))
        raise KeyboardInterrupt

    monkeypatch.setattr(Lab, "run", stop)
    with pytest.raises(KeyboardInterrupt):
        boxsift.compare(parted, budget=20)
    assert rows == set(range(240))


def test_one_validation_set_has_the_shares_of_train():
    codes = np.r_[np.arange(400) % 10 < 3, np.arange(200) % 2].astype(int)
    stock = Stock([codes], np.ones(600, int), None)
    sets = validation_sets(stock, np.arange(400), np.arange(400, 600), np.random.default_rng(0))
    shares = {name: codes[rows].mean() for name, rows in sets.items() if name != "random"}
    assert shares == {"complete": 0.5, "powerset": 0.5, "powerset_as_train": 0.3, "iterative": 0.5}


def test_ap50_and_ap_by_size():
    """A small box is found exactly, and a large one with an IoU of 0.62: at 3 of 10 thresholds."""
    image, label = np.array([0, 1], np.int32), np.zeros(2, np.int32)
    xyxy = np.array([[0, 0, 10, 10], [0, 0, 100, 100.0]])
    truth = Truth(image, label, xyxy, np.zeros(2, bool), np.array([100.0, 10_000]))
    found = Detections(image, label, xyxy * [[1] * 4, [1, 1, 1, 0.62]], np.array([0.9, 0.8]))
    both, first = figures(truth, found, [0], [np.array([True, True]), np.array([True, False])])
    expected = [1, 1, np.nan, 1, 0.3 + 0.7 * 51 / 101, 1, np.nan, 0.3]
    np.testing.assert_allclose(both, expected)
    np.testing.assert_allclose(first, [1, 1, np.nan, np.nan] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "images/clip0002-1.jpg\nimages/clip0000-0.jpg\n",
        "\ufeffMy picks\r\n\r\n'C:\\data\\images\\CLIP0002-1.JPG'\r\n"
        "# good\r\n./clip0000-0\r\nclip0002-1",
        "Picks;\nscore;File name\n0,9;clip0002-1.jpg\n;\n0,8;clip0000-0.jpg\n",
        "1,clip0002-1.jpg\n2,clip0000-0.jpg\n",
        "image,,\nclip0002-1.jpg,,\nimage,,\nclip0000-0.jpg,,\n",
        '{"images": ["images/clip0002-1.jpg", "images/clip0000-0.jpg"], "boxes": 9}',
    ],
)
def test_lists_as_people_save_them(whole, tmp_path, text):
    (tmp_path / "pick.txt").write_bytes(text.encode())
    found = read_lists(whole, tmp_path / "pick.txt", taken=["pick"])
    assert {name: ids.to_list() for name, ids in found.items()} == {"pick (list)": [5, 0]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lists": {"a": ["clip0000-0", "gone.jpg"]}}, "line 2: 'gone.jpg' is not in"),
        ({"lists": {"a": ["gone.jpg", "clip0000-0"]}}, "line 1: 'gone.jpg' is not in"),
        ({"lists": {"a": []}}, "nothing in it names an image"),
        ({"lists": {"a": ["clip0149-0"]}}, "of val or test"),
        ({"lists": {"a": ["clip0000-0"]}, "budget": 2}, "Give --budget 1"),
        ({"samplers": "a4"}, "--sampler a4"),
        ({"samplers": "random"}, "Nothing to compare"),
        ({"folds": 1}, "--folds"),
        ({"relevance": __file__}, "does not hold the results"),
    ],
)
def test_bad_options(parted, options, words):
    with pytest.raises(BoxsiftError, match=words):
        boxsift.compare(parted, **options)


def test_newer_results_are_refused(whole, tmp_path):
    (tmp_path / "results.json").write_text('{"format_version": 2, "results": []}')
    with pytest.raises(BoxsiftError, match="newer boxsift"):
        domains.given_verdicts(tmp_path, whole)
