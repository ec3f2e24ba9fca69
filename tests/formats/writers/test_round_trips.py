import tempfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from PIL import Image

import boxsift
from boxsift.dataset.building import build_dataset
from boxsift.formats.writers.job import IMAGE_FOLDERS
from boxsift.formats.writers.naming import file_stems

FORMATS = list(IMAGE_FOLDERS)
CLASSES = ["car", "Car", "traffic light", "person", "no", "007", "1", 'a"b\\', "<&>", "車🚗", "%{}"]
STEMS = [
    "a",
    "A",
    "a.b",
    "train",
    "classes",
    "val_1",
    ".hidden",
    "con",
    "x y",
    "é",
    "e\u0301",
    "&<'",
    "車",
]
PATHS = st.tuples(
    st.sampled_from(["", "images/", "test/", "a/b/"]),
    st.sampled_from(STEMS),
    st.sampled_from([".jpg", ".PNG"]),
).map("".join)


@st.composite
def tables(draw):
    classes = draw(st.lists(st.sampled_from(CLASSES), min_size=1, max_size=4, unique=True))
    images, boxes = [], []
    for number, path in enumerate(draw(st.lists(PATHS, min_size=1, max_size=4, unique=True))):
        width, height = draw(st.integers(10, 200)), draw(st.integers(10, 200))
        images.append(
            {
                "image": path,
                "width": width,
                "height": height,
                "split": draw(st.sampled_from([None, "train", "val", "test"])),
                "group": draw(st.sampled_from([None, "g", "h"])),
                "unlabelled": draw(st.lists(st.sampled_from(classes), max_size=1)),
                "name": draw(st.sampled_from([None, "clear", "2020-01-01", "=1,\n2", "1"])),
                "part": draw(st.sampled_from([None, 0.5, 60.0])),
                "time": draw(st.sampled_from([None, datetime(2020, 1, 2, 3, 4, tzinfo=UTC)])),
            }
        )
        for _ in range(draw(st.integers(0, 3))):
            x, y = draw(st.floats(0, width - 2)), draw(st.floats(0, height - 2))
            right, bottom = draw(st.floats(x + 1, width)), draw(st.floats(y + 1, height))
            name = draw(st.sampled_from([*classes, None]))
            boxes.append((number, name, x, y, right, bottom, name is None or draw(st.booleans())))
    types = {"name": pl.String, "part": pl.Float64, "time": pl.Datetime("us", "UTC")}
    columns = ["image_id", "class", "x1", "y1", "x2", "y2", "ignore"]
    table = pl.DataFrame(images, schema_overrides=types)
    return table, pl.DataFrame(boxes, columns, orient="row"), classes


def contents(dataset, key):
    """Everything that must survive, by the image's first path."""
    kept = ["width", "height", "split", "group", "unlabelled", "name", "part", "time"]
    found = {}
    for image in dataset.images.iter_rows(named=True):
        boxes = dataset.boxes.filter(image_id=image["image_id"])
        boxes = boxes.sort("ignore", pl.col("class").is_null(), maintain_order=True)
        corners = boxes.select("x1", "y1", "x2", "y2").to_numpy().ravel().tolist()
        found[image[key]] = [image[name] for name in kept], boxes["class", "ignore"].rows(), corners
    return found


@pytest.mark.parametrize("to", FORMATS)
@settings(max_examples=20, phases=[Phase.generate])
@given(tables(), st.booleans())
def test_everything_survives(to, drawn, with_images):
    images, boxes, classes = drawn
    if to == "yolo" and not with_images:
        assume(boxes.height and not boxes["ignore"].all())  # empty text files alone are no dataset
    with tempfile.TemporaryDirectory() as folder:
        root, out = Path(folder, "data"), Path(folder, "out")
        for name, width, height in images["image", "width", "height"].rows() * with_images:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (width, height)).save(root / name)
        dataset = build_dataset(
            root, "csv", images, boxes, classes=classes, attributes=["name", "part"]
        )
        result = boxsift.convert(dataset, to=to, out=out, images=with_images)
        back = boxsift.load(out)
        assert all(path.is_file() == with_images for path in back.paths())
    assert (back.format, back.classes, back.attributes) == (to, dataset.classes, dataset.attributes)
    before, after = contents(dataset, "image"), contents(back, "original_image")
    assert after.keys() == before.keys()
    for name, (columns, kinds, corners) in before.items():
        assert after[name] == (columns, kinds, pytest.approx(corners, abs=0.006))
    again = boxsift.stats(back)
    for key in ("images", "boxes", "ignored", "classes", "splits", "attributes"):
        assert getattr(result, key) == getattr(again, key)


@given(st.lists(st.text("aA./\\:*\n\0 é-2", max_size=8) | st.text(max_size=300), min_size=1))
def test_any_names_become_distinct_plain_names(names):
    stems = file_stems(pl.Series(names)).to_list()
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert not set(stem) & set('/\\:*?"<>|\n\0') and stem[0] != "." and stem == stem.strip()
        assert len(stem.encode()) < 240


def test_names_change_only_where_they_must():
    names = ["x/frame.01.jpg", "day/0.jpg", "night/0.jpg", "b.jpg", "b.png", "../../nul.jpg"]
    assert file_stems(pl.Series(names)).to_list() == [
        *("frame.01", "day_0", "night_0", "b", "b-2", "nul_")
    ]
