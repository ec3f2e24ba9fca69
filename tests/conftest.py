"""Fixtures that tests of every layer use."""

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real datasets beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never touch the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder of 300 of the demo's images. Tests that change it must copy it first."""
    from boxsift.workflows.shapes import write_shapes

    folder = tmp_path_factory.mktemp("data") / "shapes"
    write_shapes(folder, 300, seed=1)
    return folder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def photo():
    """Makes a picture from a seed, with detail at every scale as in a photograph."""
    import numpy as np
    from PIL import Image

    def make(seed, size=(240, 160)):
        random, pixels = np.random.default_rng(seed), np.full((size[1], size[0], 3), 120.0)
        for scale, strength in ((40, 35), (16, 22), (6, 12)):
            noise = random.normal(128, strength, (size[1] // scale, size[0] // scale, 3))
            layer = Image.fromarray(noise.clip(0, 255).astype(np.uint8))
            pixels += np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) - 128.0
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    return make


@pytest.fixture(scope="session")
def film(photo):
    """Makes the frames of a fixed camera, with two cars in each."""
    import numpy as np
    from PIL import ImageDraw

    def make(seed, count):
        random, frames = np.random.default_rng(seed), [photo(seed) for _ in range(count)]
        for frame in frames:
            for x, y in random.integers(20, (200, 130), (2, 2)).tolist():
                ImageDraw.Draw(frame).rectangle((x, y, x + 16, y + 10), "white", "black", 2)
        return frames

    return make


@pytest.fixture
def album_of(tmp_path):
    """Makes an album of pictures, named by their place. Keywords are columns of its image table."""
    from dataclasses import replace

    import polars as pl

    import boxsift
    from boxsift.experiments.album import Album

    def make(pictures, boxes=(), **columns):
        folder = tmp_path / f"album{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        for place, picture in enumerate(pictures):
            picture.save(folder / f"{place:03}.jpg", quality=picture.info.get("quality", 85))
        dataset = boxsift.load(folder)
        images = dataset.images.with_columns(pl.Series(*column) for column in columns.items())
        rows = [(place, "car", *xyxy, False, 1.0) for place, *xyxy in boxes]
        table = pl.DataFrame(rows, dataset.boxes.schema, orient="row")
        return Album(replace(dataset, images=images, boxes=table))

    return make
