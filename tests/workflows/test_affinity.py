"""Shapes by night are outlines and by day solid, so the nights are a kind of their own."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import boxsift
from boxsift.analyses.confirming.results import Confirmation, Confirmations
from boxsift.cli import main
from boxsift.errors import BoxsiftError
from boxsift.report.affinity import affinity_page
from boxsift.statistics.effects import Effect

NIGHT, ROW = pl.col("condition") == "night", pl.int_range(pl.len())
MARKUP = '<b>x</b>"><script>alert(1)</script>'


def changed(dataset, **columns):
    attributes = tuple(dict.fromkeys([*dataset.attributes, *columns]))
    return replace(dataset, images=dataset.images.with_columns(**columns), attributes=attributes)


def resaved(dataset, folder, quality, scale=1):
    """Each image with the JPEG quality and the scale that these expressions give it."""
    images = dataset.images.with_columns(quality=quality, scale=scale)
    for name, quality, scale in images.select("image", "quality", "scale").iter_rows():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with Image.open(dataset.root / name) as image:
            image.resize([side * scale for side in image.size]).save(folder / name, quality=quality)
    boxes = dataset.boxes.join(images["image_id", "scale"], on="image_id", maintain_order="left")
    return replace(
        dataset,
        root=folder,
        images=images.with_columns(pl.col("width", "height") * pl.col("scale")),
        boxes=boxes.with_columns(pl.col("x1", "y1", "x2", "y2") * pl.col("scale")),
    )


@pytest.fixture(scope="module")
def whole(shapes):
    source = pl.when(NIGHT).then("condition").otherwise("placebo")
    return changed(boxsift.load(shapes), source=source)


@pytest.fixture(scope="module")
def pool(whole):
    return whole.filter(ROW < 200)


@pytest.fixture(scope="module")
def target(whole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("target") / "nights"
    boxsift.convert(whole.filter((ROW >= 200) & NIGHT), to="coco", out=folder)
    return boxsift.load(folder)


@pytest.fixture(scope="module")
def result(pool, target, tmp_path_factory):
    out = tmp_path_factory.mktemp("out") / "kept"
    return boxsift.affinity(pool, target=target.root, out=out, repeats=2, margin=0.2)


def test_the_target_rests_on_its_own_kind_and_needs_no_other(result, target):
    assert result.shares["night"] > 0.9
    assert sum(result.shares.values()) == pytest.approx(1)
    assert result.keep == ["night"]
    first = result.to_frame()["name", "share", "keep"].row(0)
    assert first == ("night", result.shares["night"], True)
    assert result.unfamiliar < 0.2
    confirmation = result.confirmation
    full, kept, rest, random = map(confirmation.arm, ("full", "kept", "rest", "random"))
    assert rest.ap50 + 0.1 < full.ap50
    assert rest.versus_full.high < 0
    assert kept.versus_full.value == pytest.approx(kept.ap50 - full.ap50)
    assert random.images == kept.images < full.images
    assert confirmation.versus_random.value == pytest.approx(kept.ap50 - random.ap50)
    assert confirmation.choosing_images + confirmation.confirming_images == len(target)


def test_each_object_is_explained_by_training_boxes_of_its_kind(result, pool, target):
    objects = [box for box in result.detections if box.outcome in ("found", "missed")]
    assert len(objects) == target.boxes.height
    assert {box.image for box in objects} == set(target.images["image"])
    nights = set(pool.filter(NIGHT).images["image"])
    assert {box.nearest[0].image for box in objects} <= nights


@pytest.mark.parametrize("to", ["coco", "yolo", "voc", "bdd", "hf", "parquet"])
def test_the_output_is_the_kept_dataset(result, pool, target, tmp_path, to):
    again = boxsift.affinity(pool, target=target, out=tmp_path, to=to, repeats=2, margin=0.2)
    assert (again.trials_run, again.shares) == (0, result.shares)
    kept = boxsift.load(tmp_path)
    assert kept.images["source"].to_list() == ["night"] * len(pool.filter(NIGHT))
    assert kept.boxes.height == pool.filter(NIGHT).boxes.height
    assert json.loads((tmp_path / "results.json").read_text())["keep"] == ["night"]
    assert len(json.loads((tmp_path / "explained.json").read_text())["detections"]) > len(target)


def oracle(truth, fewest_images):
    """A trainer that finds every object of `truth`, or with too few images only the first."""
    contents = dict(zip(truth.images["image_id"], map(Path.read_bytes, truth.paths()), strict=True))
    boxes = truth.boxes.select("image_id", "class", "x1", "y1", "x2", "y2").rows()

    def train(train, validation):
        names = {path.read_bytes(): path.name for path in validation.paths()}
        found = [
            {"image_id": image, "category_id": name, "bbox": [x, y, u - x, v - y], "score": 1}
            for n, name, x, y, u, v in boxes
            if (image := names.get(contents[n]))
        ]
        return found if len(train) >= fewest_images else found[:1]

    return train


def test_a_slow_trainer_that_contradicts_the_choice_decides_what_is_kept(pool, target, tmp_path):
    slow = oracle(target, fewest_images=150)
    found = boxsift.affinity(pool, target=target, confirm=slow, out=tmp_path, repeats=2, margin=0.2)
    assert (found.verdict, sorted(found.keep)) == ("fails", ["heads", "night", "tails"])
    assert found.to_dict()["confirmations"]["results"][0]["verdict"] == "contradicted"
    assert found.advice()[-1].startswith("Keep every source: the probe chose night")
    assert len(boxsift.load(tmp_path)) == len(pool)


def test_the_slow_trainer_scores_only_images_that_did_not_choose(result):
    (claim,) = result.claims
    kept, full = claim.plan().pairs[0]
    assert (claim.side, claim.bound) == ("above", -0.2)
    assert len(kept.train) == result.confirmation.arm("kept").images < len(full.train)
    assert len(kept.validation) == result.confirmation.confirming_images


@pytest.mark.parametrize(
    ("effect", "slow", "verdict", "keep", "words"),
    [
        ((0, -0.1, 0.1, 1, 0.5, 0.5), "confirmed", "holds", 1, "train on only night"),
        ((0, -0.3, 0.3, 1, 0.5, 0.5), "inconclusive", "inconclusive", 1, "leaves this open"),
        ((-0.25, -0.4, 0, 1, 0.3, 0.55), "inconclusive", "fails", 3, "Keep every source"),
        ((0, 0, 0, 1, 0.01, 0.01), "inconclusive", "inconclusive", 1, "learned too little"),
    ],
)
def test_the_slow_trainers_word(result, effect, slow, verdict, keep, words):
    effect = Effect(*effect)
    checked = Confirmation("affinity", "", "", effect, effect, -0.2, 1, slow, 5)
    found = Confirmations([checked], "detector", "probe")
    judged = replace(result, verdict="inconclusive").judged_by(found)
    assert (judged.verdict, len(judged.keep)) == (verdict, keep)
    assert words in judged.advice()[-1]


def test_the_probe_attributes_the_boxes_of_a_trainer_without_a_head(pool, target):
    trainer = oracle(target, fewest_images=1)
    few = pool.filter((pl.col("source") != "tails") | (ROW < 40))
    found = boxsift.affinity(few, target=target, trainer=trainer, confirm=False)
    assert any(note.endswith("too small a share: tails.") for note in found.notes)
    assert found.counted == target.boxes.height
    assert found.shares["night"] > 0.9


def test_the_command_explains_a_target_without_labels(shapes, target, tmp_path, capsys):
    for path in target.paths():
        shutil.copy(path, tmp_path)
    arguments = [
        "affinity",
        str(shapes),
        "--where",
        "image < 'images/clip0100'",
        "--by",
        "Condition",
    ]
    printed = []
    for more in (["--json", "--no-confirm"], []):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--target", str(tmp_path), *more])
        assert not stop.value.code
        printed.append(capsys.readouterr().out)
    found = json.loads(printed[0])
    assert (found["keep"], found["verdict"]) == (["night"], "untested")
    assert found["shares"]["night"] > 0.9
    assert "the target has no labels" in printed[1]
    assert len(list(tmp_path.iterdir())) == len(target)


def test_another_detectors_boxes_are_explained(pool, target, tmp_path):
    ids = dict(target.images.select("image_id", "coco_id").iter_rows())
    rows = target.boxes.head(30).select("image_id", "class", "x1", "y1", "x2", "y2").rows()
    boxes = [
        {"image_id": int(ids[n]), "category_id": name, "bbox": [x, y, u - x, v - y], "score": 0.9}
        for n, name, x, y, u, v in rows
    ]
    (file := tmp_path / "found.json").write_text(json.dumps(boxes))
    found = boxsift.affinity(pool, target=target, predictions=file, confirm=False)
    assert (found.counted, found.keep) == (30, ["night"])
    explained = [box.xyxy for box in found.detections if box.outcome == "found"]
    assert explained == [list(row[2:]) for row in rows]


def test_a_target_of_a_kind_that_the_pool_lacks_is_unfamiliar_though_undetected(
    pool, target, tmp_path
):
    (file := tmp_path / "nothing.json").write_text("[]")
    found = boxsift.affinity(pool.filter(~NIGHT), target=target, predictions=file, confirm=False)
    assert found.unfamiliar > 0.9
    assert found.shares == {"heads": 0, "tails": 0}
    assert sorted(found.keep) == ["heads", "tails"]
    assert found.advice()[0].startswith("Label some images")


def test_shares_follow_neither_a_sources_size_nor_its_encoding(whole, tmp_path):
    """`small` is a fifth of the days. The target's days are saved as the pool's nights are."""
    is_target, is_small = ROW >= 260, (ROW // 2) % 5 == 0
    source = pl.when(NIGHT).then("condition").when(is_small).then(pl.lit("small"))
    parted = changed(whole, source=source.otherwise(pl.lit("large")))
    odd = NIGHT | is_target
    parted = resaved(parted, tmp_path, 95 - 55 * odd, 1 + odd.cast(pl.Int32))
    days = parted.filter(is_target & ~NIGHT)
    found = boxsift.affinity(parted.filter(~is_target), target=days, confirm=False, size=192)
    assert found.shares["night"] < 0.05
    assert 0.3 < found.shares["small"] < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "source = 'night'"}, "only one source, 'night'"),
        ({"by": "camera"}, "no attribute 'camera'"),
        ({"margin": 2}, "--margin is 2"),
        ({"repeats": 1}, "--repeats is 1"),
        ({"confirm": "probe"}, "would only agree with itself"),
        ({"to": "xml"}, "Cannot write 'xml'"),
    ],
)
def test_bad_input_is_explained(pool, target, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.affinity(pool, target=target, **options)


def test_what_is_no_pool_and_an_output_in_the_target_are_refused(shapes, pool, target):
    with pytest.raises(BoxsiftError, match="boxsift pool"):
        boxsift.affinity(shapes, target=target)
    with pytest.raises(BoxsiftError, match="writes nothing inside"):
        boxsift.affinity(pool, target=target, out=target.root / "kept")


def test_the_page_draws_boxes_by_source_and_fits_a_phone(result, pool, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    more = [replace(result.sources[-1], name=f"{n}{MARKUP}{'夜間' * 40}") for n in range(20)]
    html = affinity_page(replace(result, sources=result.sources + more), pool)
    assert len(html.encode()) < 1.5e6
    (file := tmp_path / "report.html").write_text(html, encoding="utf-8")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page()
        tab.goto(file.as_uri())
        assert tab.locator("script, b:text-is('x')").count() == 0
        colours = tab.eval_on_selector_all(
            ".scenes rect", "a => a.map(r => r.getAttribute('stroke'))"
        )
        night = tab.locator(".shares .chip rect").first.get_attribute("stroke")
        assert np.mean(np.array(colours) == night) > 0.7
        assert tab.locator(".close-ups > div").count() == 8
        for width in (360, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
