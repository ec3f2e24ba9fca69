import polars as pl
import pytest
from PIL import Image

from boxsift.dataset.building import build_dataset


@pytest.fixture
def street(tmp_path):
    """Five 80 by 60 images with most of what makes an export awkward."""
    root = tmp_path / "street"
    names = ["day/0.jpg", "night/0.jpg", "straße [1] & 車.PNG", "test_1.jpg", "empty.jpg"]
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60), "teal").save(root / name)
    images = {
        "image": names,
        "width": [80] * 5,
        "height": [60] * 5,
        "split": ["train", "train", "val", "test", "train"],
        "group": ["a", "a", "b", None, None],
        "unlabelled": [[], [], ["bus"], [], []],
        "weather": ["clear", "rainy", "clear", "snowy", None],
    }
    rows = [
        (0, "car", 10.0, 20.0, 30.0, 50.0, False),
        (0, "car", 40.0, 0.0, 80.0, 30.0, True),
        (1, "no", 0.0, 0.0, 80.0, 60.0, False),
        (1, None, 1.0, 2.0, 11.0, 12.0, True),
        (2, "车 <&>", 8.5, 6.0, 16.5, 18.0, False),
        (3, "bus", 4.0, 6.0, 44.0, 36.0, False),
    ]
    boxes = pl.DataFrame(
        rows, ["image_id", "class", "x1", "y1", "x2", "y2", "ignore"], orient="row"
    )
    classes = ["car", "no", "unused", "车 <&>", "bus"]
    return build_dataset(root, "csv", images, boxes, classes=classes, attributes=["weather"])
