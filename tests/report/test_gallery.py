import base64
import io
from dataclasses import replace

import polars as pl
import pytest
from PIL import Image

from boxsift.report.gallery import MOST_BOXES, gallery


@pytest.fixture
def shown(made):
    def names(data, *values, seed=0):
        findings = [made.finding(value, "helps", made.effect(2)) for value in values]
        return [
            [each.picture.image for each in strip.examples]
            for strip in gallery(data, findings, seed)
        ]

    return names


def test_only_readable_images_of_the_value_outside_the_test_split(made, shown, tmp_path):
    split = ["test", "train", None, "val", "train", "train"]
    data = made.dataset(tmp_path, ["night"] * 5 + ["day"], split=split)
    (tmp_path / "3.jpg").write_text("damaged")
    (tmp_path / "4.jpg").unlink()
    assert [sorted(strip) for strip in shown(data, "night", "day")] == [
        ["1.jpg", "2.jpg"],
        ["5.jpg"],
    ]
    assert shown(data.filter(pl.col("split") == "test"), "night") == []


def test_the_seed_decides_and_groups_are_not_repeated(made, shown, tmp_path):
    data = made.dataset(tmp_path, ["night"] * 30, group=["a"] * 28 + ["b", "c"])
    assert shown(data, "night") == shown(data, "night") != shown(data, "night", seed=1)
    assert {"28.jpg", "29.jpg"} < set(shown(data, "night")[0])


def test_numbers_are_binned_without_the_test_split(made, shown, tmp_path):
    data = made.dataset(tmp_path, list(range(24)), split=["train"] * 12 + ["test"] * 12)
    assert sorted(shown(data, "9 and over")[0]) == ["10.jpg", "11.jpg", "9.jpg"]


@pytest.mark.parametrize("size", [(40, 20), (1600, 900), (300, 2000)])
def test_a_box_sits_on_its_object(made, tmp_path, size):
    [example] = gallery(made.dataset(tmp_path, ["night"], size=size), [], 0)[0].examples
    picture = Image.open(io.BytesIO(base64.b64decode(example.picture.jpeg)))
    assert picture.width <= min(size[0], 480) and picture.height <= min(size[1], 360)
    red = picture.getchannel("R").point(lambda level: 255 * (level > 190)).getbbox()
    scale = picture.width / example.frame_wh[0]
    x, y, width, height = (side * scale for side in example.boxes[0].xywh)
    assert red == pytest.approx((x, y, x + width, y + height), abs=2)
    assert [tag.name for tag in example.tags] == ["car"]


def test_a_crowded_image_is_counted_in_full(made, tmp_path):
    data = made.dataset(tmp_path, ["night"])
    [example] = gallery(replace(data, boxes=pl.concat([data.boxes] * 500)), [], 0)[0].examples
    assert (len(example.boxes), example.counts) == (MOST_BOXES, [("car", 500)])
