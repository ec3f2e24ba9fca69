import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import boxsift
from boxsift.dataset.building import build_dataset
from boxsift.formats.writers.job import IMAGE_FOLDERS


def messages(result):
    return " ".join(f"{problem.file}: {problem.message}" for problem in result.problems)


@pytest.mark.parametrize("to", IMAGE_FOLDERS)
def test_nothing_leaves_the_folder(street, tmp_path, to):
    names = ["../../up.jpg", f"{tmp_path}/root.jpg", "..\\..\\back.jpg", "C:x.jpg", ".."]
    renamed = replace(street, images=street.images.with_columns(image=pl.Series(names)))
    Image.new("L", (80, 60)).save(tmp_path / "root.jpg")
    before, out = set(tmp_path.rglob("*")), tmp_path / "out"
    assert boxsift.convert(renamed, to=to, out=out).images == 5
    assert all(path.is_relative_to(out) for path in set(tmp_path.rglob("*")) - before)


def test_images_are_copies_not_links(street, tmp_path):
    boxsift.convert(street, to="yolo", out=tmp_path / "out")
    original, copy = street.root / "empty.jpg", tmp_path / "out/images/train/empty.jpg"
    assert copy.read_bytes() == original.read_bytes() and not copy.samefile(original)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_rotated_image_is_upright_whether_or_not_the_trainer_reads_exif(street, tmp_path, suffix):
    stored = np.zeros((80, 60, 3), np.uint8)
    stored[:40] = 255  # Orientation 6 turns it clockwise, so the top becomes the right.
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(stored).save(street.root / f"turned.{suffix}", exif=exif)
    images = street.images.with_columns(pl.col("image").replace("empty.jpg", f"turned.{suffix}"))
    boxsift.convert(replace(street, images=images), to="coco", out=tmp_path / "out")
    with Image.open(next((tmp_path / "out").rglob("turned.*"))) as written:
        assert written.size == (80, 60) and 274 not in written.getexif()
        assert written.getpixel((5, 30))[0] < 10 and written.getpixel((75, 30))[0] > 245


def test_a_thermal_frame_keeps_its_contrast(street, tmp_path):
    ramp = np.linspace(7000, 7200, 80 * 60).reshape(60, 80).astype(np.uint16)
    Image.fromarray(ramp).save(street.root / "heat.tiff")
    images = street.images.with_columns(pl.col("image").replace("empty.jpg", "heat.tiff"))
    result = boxsift.convert(replace(street, images=images), to="yolo", out=tmp_path / "out")
    with Image.open(tmp_path / "out/images/train/heat.png") as written:
        assert written.convert("L").getextrema() == (0, 255)
    assert "1 image rescaled to 8 bits." in result.notes


def test_a_bad_or_missing_image_is_left_out_and_listed(street, tmp_path):
    (street.root / "day/0.jpg").write_bytes(b"not an image")
    (street.root / "test_1.jpg").unlink()
    result = boxsift.convert(street, to="coco", out=tmp_path / "out")
    assert (result.images, result.boxes) == (3, 2) == (len(boxsift.load(result.out)), 2)
    assert "day/0.jpg: cannot read" in messages(result) and "test_1.jpg: 1 image" in messages(
        result
    )


def test_losses_are_said(street, tmp_path):
    boxes = street.boxes.with_columns(extra=pl.lit('{"segmentation":[[1,2]],"keypoints":[]}'))
    said = messages(
        boxsift.convert(
            replace(street, format="coco", boxes=boxes), to="yolo", out=tmp_path / "out"
        )
    )
    assert "yolo cannot hold ignore regions or crowds (2)" in said
    assert "a class is unlabelled in 1 image" in said
    assert said.endswith("these coco fields: segmentation")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "kitti"}, "Choose one of: coco"),
        ({"to": "coco", "where": "false"}, "no images to write"),
        ({"to": "yolo"}, "needs the size"),
    ],
)
def test_a_refusal_leaves_nothing(street, tmp_path, options, message):
    unsized = replace(street, images=street.images.with_columns(width=pl.lit(None, pl.Int32)))
    with pytest.raises(boxsift.BoxsiftError, match=message):
        boxsift.convert(unsized, out=tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == [street.root]


def test_edits_to_an_export_win_over_its_side_file(street, tmp_path):
    out = tmp_path / "out"
    boxsift.convert(street, to="bdd", out=out, images=False)
    file = out / "labels/det_20/det_train.json"
    frames = json.loads(file.read_text())
    frames[0]["attributes"]["weather"] = "foggy"
    file.write_text(json.dumps([frames[0], {**frames[2], "name": "new.jpg"}]))
    train = boxsift.load(out, split="train").images
    assert train["image", "weather", "group", "unlabelled"].rows() == [
        ("day_0.jpg", "foggy", "a", []),
        ("new.jpg", None, None, []),
    ]


@pytest.mark.parametrize(("size", "held"), [(1, 6), (3, 6), (20, 20), (60, 6)])
def test_yolo_without_val_holds_out_whole_groups(tmp_path, size, held):
    images = {
        "image": [f"{number}.jpg" for number in range(60)],
        "group": [f"clip {number // size}" for number in range(60)],
        **dict.fromkeys(("width", "height"), [50] * 60),
    }
    box = {"image_id": [0], "class": ["car"], "x1": [1], "y1": [1], "x2": [9], "y2": [9]}
    dataset = build_dataset(tmp_path / "in", "csv", images, box)
    result = boxsift.convert(dataset, to="yolo", out=tmp_path / "out", images=False)
    back = boxsift.load(result.out)
    group_of = dict(back.images.select("./" + pl.col("image"), "group").iter_rows())
    train, val = (
        (result.out / name).read_text().split() for name in ("train-rest.txt", "train-held-out.txt")
    )
    assert len(val) == held and sorted(train + val) == sorted(group_of)
    assert {group_of[name] for name in train}.isdisjoint(map(group_of.get, val)) == (size < 60)
    assert f"holds out {held} training images" in result.notes[-1]
    assert back.images["split"].null_count() == 60


@pytest.mark.parametrize("to", IMAGE_FOLDERS)
def test_a_folder_round_an_export_loses_nothing(street, tmp_path, to):
    result = boxsift.convert(street, to=to, out=tmp_path / "unzipped/export")
    back = boxsift.stats(tmp_path / "unzipped")
    assert (back.boxes, back.ignored, back.attributes) == (4, 2, result.attributes)
