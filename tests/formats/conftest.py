"""Small datasets, written from a mapping of paths to contents."""

import io
import json
from itertools import count

import pytest
from PIL import Image


def image_bytes(name, width, height, orientation=None):
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    kind = Image.registered_extensions()["." + name.rpartition(".")[2].lower()]
    Image.new("RGB", (width, height)).save(stream := io.BytesIO(), kind, exif=exif)
    return stream.getvalue()


@pytest.fixture(scope="session")
def make_files(tmp_path_factory):
    """A tuple is an image's stored width, height and orientation; a list or dict is JSON."""
    parent, numbers = tmp_path_factory.mktemp("made"), count()

    def make(files, root=None):
        root = root or parent / str(next(numbers))
        root.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if isinstance(content, tuple):
                content = image_bytes(name, *content)
            elif isinstance(content, list | dict):
                content = json.dumps(content)
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return make


@pytest.fixture(scope="session")
def boxes_of():
    """Each box as its image, class and corners, and then `ignore` if it is a region."""

    def rows(dataset):
        names = dict(dataset.images.select("image_id", "image").iter_rows())
        columns = dataset.boxes.select("image_id", "class", "x1", "y1", "x2", "y2", "ignore")
        return [
            (names[id_], name, *(round(edge, 2) for edge in edges), *["ignore"] * ignore)
            for id_, name, *edges, ignore in columns.iter_rows()
        ]

    return rows


@pytest.fixture(scope="session")
def problems_of():
    return lambda dataset: "\n".join(f"{p.file}: {p.message}" for p in dataset.problems)
