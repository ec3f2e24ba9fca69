import struct
import time
import zlib
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from boxsift import BoxsiftError
from boxsift.dataset.headers import Header, read_headers
from boxsift.dataset.pixels import read_pixels
from boxsift.dataset.small_files import map_files


def picture(width=48, height=32):
    """Red grows to the right, and green downwards."""
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return Image.fromarray(np.dstack([x, y, 0 * x]).astype(np.uint8))


def header_of(path):
    return next(read_headers([str(path)]))


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_agrees_with_pillows(tmp_path, suffix, orientation):
    stored, exif = picture(), Image.Exif()
    exif[274] = orientation
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif)
    stored.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(stored)
    assert header_of(path)[:2] == upright.size
    assert difference(read_pixels(path), upright) < 3
    assert difference(read_pixels(path, (12, 10)), upright.resize((12, 10))) < 6


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", "jpg"),
        ("P", "png"),
        ("P", "gif"),
        ("CMYK", "jpg"),
        ("RGBA", "png"),
        ("LA", "png"),
        ("RGB", "bmp"),
    ],
)
def test_modes_give_their_colours(tmp_path, mode, suffix):
    image = picture().convert(mode)
    image.save(path := tmp_path / f"a.{suffix}")
    assert difference(read_pixels(path), image.convert("RGB")) < 4
    assert header_of(path) == Header(48, 32)


def test_transparency_is_white(tmp_path):
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert read_pixels(tmp_path / "a.png").min() == 255


@pytest.mark.parametrize(
    ("dtype", "suffix"),
    [("uint16", "png"), (">u2", "tiff"), ("int32", "tiff"), ("float32", "tiff")],
)
def test_deep_images_are_stretched(tmp_path, dtype, suffix):
    values = np.tile(np.linspace(7000, 7510, 100), (100, 1)).astype(dtype)
    values[0, 0] = np.nan if dtype == "float32" else 65535
    Image.fromarray(values).save(path := tmp_path / f"a.{suffix}")
    assert difference(read_pixels(path)[50, :, 1], np.linspace(0, 255, 100)) < 1


def test_draft_decoding_keeps_the_geometry(tmp_path):
    stripes = np.zeros((403, 803), np.uint8)  # not a multiple of 8, so the draft is padded
    stripes[:, 700:] = 255
    Image.fromarray(stripes).save(tmp_path / "a.jpg", quality=95)
    edge = (read_pixels(tmp_path / "a.jpg", (100, 50))[25, :, 0] / 255).sum()
    assert edge == pytest.approx(103 / 8.03, abs=0.15)


def test_bad_files_are_named(tmp_path):
    picture(400, 400).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "script.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    for name, cause in {
        "cut": "truncated",
        "empty": "empty",
        "script": "not an image",
        "absent": "No such",
    }.items():
        with pytest.raises(BoxsiftError, match=rf"{name}\.jpg: cannot read the image: .*{cause}"):
            read_pixels(tmp_path / f"{name}.jpg")


def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    picture().save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    assert "limit of 1,000,000,000 pixels" in header_of(path)
    with pytest.raises(BoxsiftError, match="limit of 1,000,000,000 pixels"):
        read_pixels(path)


def test_headers_that_begin_alike_are_told_apart(tmp_path):
    sizes = [(48, 32), (48, 32), (32, 48), (48, 33), (48, 32)]
    paths = []
    for suffix, options in (
        ("jpg", {}),
        ("jpg", {"progressive": True, "icc_profile": bytes(300_000)}),
        ("png", {}),
    ):
        for size in sizes:
            paths.append(str(tmp_path / f"{len(paths)}.{suffix}"))
            picture(*size).save(paths[-1], **options)
    assert [header[:2] for header in read_headers(paths)] == sizes * 3


@pytest.mark.parametrize(
    ("zone", "gps_clock", "hour"),
    [
        ({0x9011: "-04:00"}, {}, 16),
        ({}, {7: (18.0, 30.0, 0.0), 29: "2020:06:01"}, 18),
        ({}, {}, 17),
    ],
)
def test_exif_time_and_place(tmp_path, zone, gps_clock, hour):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: "2020:06:01 12:30:00", **zone}
    exif[0x8825] = {1: "N", 2: (40.0, 30.0, 0.0), 3: "W", 4: (73.0, 45.0, 0.0), **gps_clock}
    picture().save(tmp_path / "a.jpg", exif=exif)
    found = header_of(tmp_path / "a.jpg").exif
    assert found[1:] == (datetime(2020, 6, 1, hour, 30, tzinfo=UTC), 40.5, -73.75, hour == 17)


@settings(max_examples=200)
@given(
    st.sampled_from(["jpg", "png"]), st.integers(0, 250), st.binary(max_size=3), st.integers(0, 3)
)
def test_damaged_headers_agree_with_the_pixels(tmp_path_factory, suffix, start, new, length):
    exif = Image.Exif()
    exif[274] = 6
    picture().save(path := tmp_path_factory.getbasetemp() / f"damaged.{suffix}", exif=exif)
    data = path.read_bytes()
    path.write_bytes(data[:start] + new + data[start + length :])
    header = header_of(path)
    if isinstance(header, Header) and header.width * header.height > 1e6:
        return
    try:
        height, width, _ = read_pixels(path).shape
    except BoxsiftError:
        return
    assert header[:2] == (width, height)


def test_a_slow_disk_is_read_in_order():
    def slowly(name):
        time.sleep(0.0005)
        return name

    names = list(map(str, range(700)))
    assert list(map_files(slowly, names)) == names
