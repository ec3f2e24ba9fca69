import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import yaml
from PIL import Image

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses.picking import check
from boxsift.analyses.subsets import scoring
from boxsift.cli import main
from boxsift.experiments.lab import Lab
from boxsift.statistics.effects import Effect

NIGHT = pl.col("condition") == "night"


def rows_of(dataset, names):
    return dataset.images.filter(pl.col("image").is_in(names))


@pytest.fixture(scope="module")
def picked(parted):
    return boxsift.pick(parted, budget="10%")


def test_it_picks_from_train_and_checks_on_val(picked, parted):
    assert len(set(picked.images)) == 24
    assert rows_of(parted, picked.images)["split"].to_list() == ["train"] * 24
    assert (picked.check.scored_images, picked.check.training_images) == (60, 24)
    assert picked.check.effect.low < picked.check.effect.effect < picked.check.effect.high
    assert picked.boxes > 1.1 * 24 * parted.boxes.height / 300
    assert json.loads(json.dumps(picked.to_dict()))["images"] == picked.images


def test_the_labels_of_val_play_no_part(picked, parted):
    label = pl.when(pl.col("image_id") < 240).then("class").otherwise(pl.lit("disc"))
    changed = replace(parted, boxes=parted.boxes.with_columns(label.alias("class")))
    assert boxsift.pick(changed, budget=24, check=False).images == picked.images


def test_wrong_boxes_are_avoided(parted):
    """Every third clip has its boxes beside their objects, and each twice, which tempts a count."""
    is_spoilt = pl.col("image_id") // 2 % 3 == 0
    spoilt = parted.boxes.filter(is_spoilt).with_columns(
        (pl.col("x1", "x2") + 20).clip(0, 192), (pl.col("y1", "y2") * 0.5)
    )
    boxes = pl.concat([parted.boxes.filter(~is_spoilt), spoilt, spoilt]).sort("image_id")
    found = boxsift.pick(replace(parted, boxes=boxes), budget=30, check=False)
    assert rows_of(parted, found.images).filter(is_spoilt).height <= 2


@pytest.mark.parametrize(
    ("effect", "verdict", "words"),
    [
        (Effect(0.03, 0.02, 0.04, 0.001, 0.23, 0.2), "beats random", "train on the 24"),
        (Effect(-0.03, -0.04, -0.02, 0.001, 0.17, 0.2), "worse than random", "take a random"),
        (Effect(0.01, -0.01, 0.03, 0.3, 0.21, 0.2), "inconclusive", "do not count on"),
        (Effect(0.02, 0.01, 0.03, 0.001, 0.03, 0.01), "inconclusive", "next to nothing"),
    ],
)
def test_it_says_plainly_what_the_check_showed(picked, effect, verdict, words):
    result = replace(picked, check=replace(picked.check, effect=effect))
    assert result.verdict == verdict
    assert words in " ".join([*result.advice(), result.finding()])


def test_a_budget_of_boxes_is_never_passed(parted):
    found = boxsift.pick(parted, budget=101, boxes=True, check=False)
    assert (
        100 <= found.boxes == found.dataset().boxes.filter(pl.col("image_id") < 240).height <= 101
    )
    with pytest.raises(BoxsiftError, match="every image has more boxes"):
        boxsift.pick(parted, budget=1, boxes=True)


def test_a_random_rival_costs_no_more():
    costs = np.random.default_rng(0).integers(0, 9, 200)
    assert (
        costs[check.random_within(np.arange(200), costs, 77, np.random.default_rng(1))].sum() == 77
    )


def test_a_large_pool_is_reviewed_and_checked_in_part(parted, monkeypatch):
    monkeypatch.setattr(scoring, "_HALF_THE_CACHE", 80 * 192 * 128)
    mapped, maps = set(), Lab.maps
    monkeypatch.setattr(Lab, "maps", lambda lab, rows: mapped.update(rows) or maps(lab, rows))
    found = boxsift.pick(parted, budget=90)
    assert len(set(found.images)) == 90
    assert len(mapped) <= 2 * 80
    assert "samples of 10" in found.method()


def test_for_a_condition(parted):
    found = boxsift.pick(parted, budget=20, condition="Condition=NIGHT", check=False)
    assert found.aim == "condition = night"
    assert rows_of(parted, found.images).filter(NIGHT).height >= 16


@pytest.mark.parametrize("has_labels", [True, False])
def test_for_a_target(parted, has_labels):
    target = parted.filter(NIGHT & (pl.col("split") == "val"))
    pool = parted.filter(pl.col("split") == "train")
    target = target if has_labels else replace(target, boxes=target.boxes.clear())
    found = boxsift.pick(pool, budget=20, target=target)
    assert rows_of(pool, found.images).filter(NIGHT).height >= 15
    if has_labels:  # half steers the picks, and the other half checks them
        assert abs(found.check.scored_images - len(target) / 2) <= 1
    else:
        assert found.verdict == "not checked"


def test_without_any_labels_no_copy_is_picked_while_others_remain(whole, tmp_path):
    for number, path in enumerate(whole.paths()[:24:2]):
        shutil.copy(path, tmp_path / f"{number}-a.jpg")
        shutil.copy(path, tmp_path / f"{number}-b.jpg")
        Image.open(path).save(tmp_path / f"{number}-c.jpg", quality=80)
    found = boxsift.pick(tmp_path, budget=12)
    assert found.to_label and found.verdict == "not checked"
    assert len({name.partition("-")[0] for name in found.images}) == 12


def test_with_some_labels_it_passes_over_images_with_nothing_to_label(whole, tmp_path):
    for number, path in enumerate(whole.paths()[200:240:2]):
        shutil.copy(path, tmp_path / f"shapes{number}.jpg")
        Image.open(path).resize((3, 2)).resize((192, 128)).save(tmp_path / f"bare{number}.jpg")
    found = boxsift.pick(tmp_path, budget=10, labelled=whole.filter(pl.col("image_id") < 100))
    assert [name[:6] for name in found.images] == ["shapes"] * 10
    assert len(found.dataset()) == 10


def test_unlabelled_images_beside_labelled_ones(whole):
    partly = replace(whole, boxes=whole.boxes.filter(pl.col("image_id") < 100))
    found = boxsift.pick(partly, budget="10%", unlabelled=True)
    assert rows_of(whole, found.images).filter(pl.col("image_id") >= 100).height == 20


def test_the_export_trains_on_every_pick(shapes, whole, tmp_path, capsys):
    out = tmp_path / "out"
    with pytest.raises(SystemExit) as ended:
        main(
            [
                *map(str, ["pick", shapes, "--out", out]),
                *["--budget", "15", "--to", "yolo", "--no-check", "--json"],
            ]
        )
    assert ended.value.code == 0
    printed, config = (
        json.loads(capsys.readouterr().out),
        yaml.safe_load((out / "data.yaml").read_text()),
    )
    trained = {path.name for path in (out / config["train"]).iterdir()}
    assert trained == {name.rpartition("/")[2] for name in printed["images"]}
    assert len(trained) == 15 and len(list((out / config["val"]).iterdir())) == 60
    train, val = (set(rows_of(whole, printed[key])["group"]) for key in ("images", "val"))
    assert not train & val


@pytest.mark.parametrize("images", [1, 2, 9])
def test_tiny_datasets_are_picked_but_not_checked(whole, images):
    found = boxsift.pick(whole.filter(pl.col("image_id") < images), budget=1)
    assert (len(found.images), found.verdict, found.advice()) == (1, "not checked", [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": 241}, "only 240 training images"),
        ({"condition": "condition"}, "ATTRIBUTE=VALUE"),
        ({"condition": "condition=fog"}, "--for condition=fog"),
        ({"unlabelled": True}, "has boxes already"),
        ({"unlabelled": True, "boxes": True}, "--boxes needs labels"),
        ({"to": "yolo"}, "--out"),
        ({"trainer": "yolo"}, "--trainer"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_bad_options(parted, options, words):
    with pytest.raises(BoxsiftError, match=words):
        boxsift.pick(parted, **{"budget": 5} | options)


def test_without_labels_for_a_target(parted, tmp_path):
    for path in parted.paths()[:120]:
        shutil.copy(path, tmp_path)
    target = parted.filter(NIGHT & (pl.col("split") == "val"))
    found = boxsift.pick(tmp_path, budget=12, target=target, out=tmp_path.with_name("to-label"))
    nights = {name.rpartition("/")[2] for name in parted.images.filter(NIGHT)["image"]}
    assert len(nights & set(found.images)) >= 9
    assert len(boxsift.load(found.out)) == 12
