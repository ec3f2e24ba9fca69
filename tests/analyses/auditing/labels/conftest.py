"""Albums of tiny generated images, with groups as stated and embeddings that need no network."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

from boxsift.analyses.auditing import attributes, time_of_day
from boxsift.dataset.building import build_dataset
from boxsift.experiments.album import Album

_BOOKKEEPING = {"time", "latitude", "longitude", "split", "group", "sequence", "unlabelled"}


@pytest.fixture
def make_album(tmp_path, monkeypatch):
    """`greys` are the images' tones, `looks` shift their embeddings, and the rest are columns."""

    def make(greys, looks=None, boxes=None, **columns):
        random, names = np.random.default_rng(0), [f"{row}.png" for row in range(len(greys))]
        for name, grey in zip(names, greys, strict=True):
            pixels = (grey + random.integers(-4, 5, (8, 8, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / name)
        vectors = random.normal(size=(len(greys), 16)).astype(np.float32)
        if looks is not None:
            vectors[:, :8] += 3 * np.array(looks, float).reshape(len(greys), -1)
        for module in (attributes, time_of_day):
            monkeypatch.setattr(module, "embeddings", lambda *_, **__: vectors)
        images = pl.DataFrame({"image": names, **columns}).with_columns(width=400, height=300)
        named = [n for n in columns if n not in _BOOKKEEPING and not n.startswith("route")]
        album = Album(build_dataset(tmp_path, "coco", images, boxes, attributes=named))
        album.groups = album.dataset.group_codes()
        return album

    return make


@pytest.fixture
def relabels():
    return lambda checked: {int(f.image[:-4]): (f.old, f.new) for f in checked.findings}
