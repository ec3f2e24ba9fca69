import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift.analyses.contrasting.holding import controlled_samples
from boxsift.errors import BoxsiftError

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def dataset(shapes):
    return boxsift.load(shapes)


@pytest.fixture(scope="module")
def result(dataset):
    return boxsift.contrast(dataset)


def with_columns(dataset, *attributes, **columns):
    return replace(dataset, images=dataset.images.with_columns(**columns), attributes=attributes)


def test_night_differs_and_a_placebo_does_not(result):
    verdicts = {look.value: look.verdict for look in result.results}
    assert verdicts == {"day": "differs", "night": "differs"} | dict.fromkeys(
        ["heads", "tails"], "inconclusive"
    )
    found = result.results[0].difference
    assert found.chance < 1 < found.low < found.distance < found.high
    assert "condition = " in result.advice()[0]


def test_a_value_is_tested_the_same_whatever_else_is(dataset, result):
    night = next(look for look in result.results if look.value == "night")
    for measured in (False, True):
        again = boxsift.contrast(dataset, by="Condition=NIGHT", measured=measured).results
        assert again[0].difference == night.difference and (len(again) > 1) == measured


def test_what_only_goes_with_night_does_not_differ(dataset):
    luck = pl.Series(np.random.default_rng(0).random(150).repeat(2))
    weather = (pl.col("condition") == "night") ^ (luck < 0.25)

    def verdict(*attributes):
        data = with_columns(dataset, *attributes, clear=weather)
        return boxsift.contrast(data, by="clear=true").results[0].verdict

    assert (verdict("clear"), verdict("clear", "condition")) == ("differs", "inconclusive")


@pytest.mark.parametrize(
    "needed, held, matched, free",
    [(20, {"scene": "city", "twin": "b"}, [], []), (90, {}, ["scene"], ["twin"])],
)
def test_others_are_held_or_else_matched_or_else_free(needed, held, matched, free):
    rows = np.arange(400)
    has_value = pl.Series(rows % 4 == 0)
    others = {
        "scene": pl.Series(np.where(rows < 280, "city", "road"), dtype=pl.Enum(["road", "city"])),
        "twin": pl.Series(
            np.where((rows % 4 == 0) | (rows < 30), "b", "a"), dtype=pl.Enum(["a", "b"])
        ),
    }
    sample, controls = controlled_samples(has_value, others, rows, needed, np.random.default_rng(0))
    assert (controls.held, controls.matched, controls.free) == (held, matched, free)
    assert sample.size == (22 if held else 100)
    assert (sample.rows < 280).sum() == (44 if held else 140)


def test_without_attributes_it_tests_measured_ones_and_clusters_prove_nothing(dataset):
    result = boxsift.contrast(replace(dataset, attributes=()))
    verdicts = {(look.attribute, look.value): look.verdict for look in result.results}
    assert verdicts["brightness", "darker"] == "differs"
    assert verdicts["cluster", "1"] == "by construction"
    assert result.unmeasured["place"] == "no image has a latitude"


def test_rare_values_unknown_values_and_a_test_split(dataset):
    rare = pl.when(ROW < 6).then(pl.lit("fog")).when(ROW >= 20).then(pl.lit("clear"))
    split = pl.when(ROW >= 280).then(pl.lit("test"))
    result = boxsift.contrast(with_columns(dataset, "weather", weather=rare, split=split))
    rows = [(r["images"], r["t2"], r["p"], r["verdict"]) for r in result.to_dict()["results"]]
    assert rows == [(count, None, None, "too few images") for count in (260, 6)]
    assert [table.title for table in result.tables()] == ["Too few images"]
    assert result.advice() == [] and len(result.map.images) == 280


@pytest.mark.parametrize(
    "options, message",
    [
        ({"by": "colour"}, "condition, placebo, brightness"),
        ({"by": "season"}, "because no image has a time"),
        ({"by": "crowding=full"}, "sparser, middle and denser"),
        ({"trainer": "detector"}, "only with --relevance"),
        ({"where": "false"}, "no images"),
        ({"where": "image_id < 2"}, "too few to compare"),
    ],
)
def test_bad_options_say_what_is_allowed(dataset, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.contrast(dataset, **options)


def test_it_stands_beside_relevance_and_writes_a_page(dataset, tmp_path, monkeypatch):
    from boxsift.analyses.domains.results import Finding, Relevance, Settings

    def trained(dataset, *, by, trainer, **_):
        finding = Finding(*by.split("="), 9, "too few images")
        return Relevance(
            [finding], Settings(9, 0.3, 5, True, 0.01, 0, "net", 64, trainer), 0, 0, ()
        )

    monkeypatch.setattr("boxsift.workflows.contrast.train_and_compare", trained)
    result = boxsift.contrast(
        dataset, by="brightness=darker", relevance=True, trainer="detector", out=tmp_path
    )
    assert result.tables()[0].rows[0][-3:] == ["differs", "", "too few images"]
    saved = json.loads((tmp_path / "results.json").read_text())
    assert saved["relevance"]["settings"]["trainer"] == "detector"
    page = result.report.read_text(encoding="utf-8")
    assert "In training" in page and "Measured conditions" in page


def test_from_the_cache_the_command_loads_no_heavy_library(shapes, result):
    code = (
        "import atexit, sys; from boxsift.cli import main;"
        "heavy = {'torch', 'matplotlib', 'sklearn'};"
        "atexit.register(lambda: print(sorted(heavy & set(sys.modules)), file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "contrast", shapes, "--json"], capture_output=True, check=True
    )
    assert done.stderr.split()[-1] == b"[]"
    pairs = zip(json.loads(done.stdout)["results"], result.to_dict()["results"], strict=True)
    for theirs, ours in pairs:  # the last digits depend on the number of threads
        assert theirs == {
            k: pytest.approx(v) if isinstance(v, float) else v for k, v in ours.items()
        }
