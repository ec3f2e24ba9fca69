import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw

from boxsift.dataset.building import build_dataset


@pytest.fixture
def source(tmp_path):
    """Makes a dataset from a list of `(class, x1, y1, x2, y2[, ignore])` for each image.

    Its images are black, with each object drawn in white.
    """

    def make(name, images, size=(100, 80), format="coco", suffix="png", draw=True, **columns):
        root, rows = tmp_path / name, []
        root.mkdir()
        names = [f"{number:04}.{suffix}" for number in range(len(images))]
        for number, boxes in enumerate(images):
            rows += [(number, *box, False)[:7] for box in boxes]
            if draw:
                picture = Image.fromarray(np.zeros((*size[::-1], 3), np.uint8))
                for _, x1, y1, x2, y2 in (box for box in boxes if len(box) == 5):
                    ImageDraw.Draw(picture).rectangle((x1, y1, x2 - 1, y2 - 1), "white")
                picture.save(root / names[number])
        table = pl.DataFrame({"image": names, "width": size[0], "height": size[1], **columns})
        boxes = pl.DataFrame(
            rows, ["image_id", "class", "x1", "y1", "x2", "y2", "ignore"], orient="row"
        )
        attributes = [each for each in columns if each in ("source", "altitude")]
        return build_dataset(root, format, table, boxes, attributes=attributes)

    return make
