from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift.analyses.pooling.slicing import LEFT, TOP, Patches, slice_images
from boxsift.dataset.building import build_dataset


def sliced(size, corners, patches, seed=0):
    images = {"image": ["a.jpg"], "width": [size[0]], "height": [size[1]]}
    boxes = pl.DataFrame(corners, ["x1", "y1", "x2", "y2"], orient="row").with_row_index("number")
    boxes = boxes.with_columns(pl.lit("car").alias("class"), image_id=0)
    dataset = build_dataset(Path(), "coco", images, boxes)
    return slice_images(dataset, pl.Series([True]), patches, seed)


def test_a_hand_worked_image():
    result = sliced((1400, 500), [(550, 10, 590, 30), (590, 50, 690, 70)], Patches(600, 600))
    assert result.images[LEFT, TOP, "width", "height"].rows() == [
        (left, 0, 600, 500) for left in (0, 540, 800)
    ]
    assert result.boxes["image_id", "x1", "x2", "area", "ignore"].rows() == [
        (0, 550, 590, 800, False),
        (0, 590, 600, 200, True),  # a tenth of the car
        (1, 10, 50, 800, False),
        (1, 50, 150, 2000, False),
    ]


def test_the_seed_decides_the_size():
    def side(seed):
        return sliced((2000, 2000), [(0, 0, 9, 9)], Patches(), seed).images[0, "width"]

    assert side(1) == side(1) and len({side(seed) for seed in range(5)}) > 2


@settings(max_examples=40)
@given(st.integers(801, 3000), st.integers(20, 3000), st.integers(0, 99))
def test_patches_cover_every_pixel_and_every_object(width, height, seed):
    points = np.sort(np.random.default_rng(seed).random((20, 2, 2)), axis=1) * (width, height)
    result = sliced((width, height), points.reshape(-1, 4).tolist(), Patches(), seed)
    covered = np.zeros((height, width), bool)
    for left, top, across, down in result.images[LEFT, TOP, "width", "height"].rows():
        assert 600 <= across <= 800 and down == min(across, height)
        assert left + across <= width and top + down <= height
        covered[top : top + down, left : left + across] = True
    assert covered.all()
    assert set(result.boxes.filter(~pl.col("ignore"))["number"]) == set(range(20))
