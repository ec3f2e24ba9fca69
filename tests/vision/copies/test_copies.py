import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import affine_transform

from boxsift.vision.copies.aligning import aligned, laid_over
from boxsift.vision.copies.filters import relief
from boxsift.vision.copies.fingerprints import fingerprints, turn_orders
from boxsift.vision.copies.poses import TURNS
from boxsift.vision.copies.thumbnails import shown, thumbnail
from boxsift.vision.copies.views import Matcher

POSE = np.array([[0.93, 0.06, 0.05], [-0.04, 0.9, -0.03], [0, 0, 1]])


def small(picture):
    return thumbnail(lambda size: np.asarray(picture.resize(size, Image.Resampling.BILINEAR)))


def seen_through(pose, pixels):
    """By SciPy, whose axes are y and x."""
    matrix = pose[1::-1, 1::-1]
    offset = 31.5 - matrix.sum(1) * 31.5 + 32 * pose[1::-1, 2]
    return affine_transform(pixels, matrix, offset, order=1, mode="nearest")


def test_laying_over_agrees_with_scipy(photo):
    pixels = small(photo(0))[0].astype(np.float32)
    seen, shared = laid_over(pixels[None], POSE[None], 1)
    assert shared.mean() > 0.9
    assert np.abs((seen - seen_through(POSE, pixels)) * shared).max() < 0.01


def test_aligning_recovers_the_pose(photo):
    pixels = small(photo(0))[0]
    maps = [relief(each[None], 32) for each in (seen_through(POSE, pixels), pixels)]
    assert aligned(*maps, np.eye(3)[None], steps=20)[0] == pytest.approx(POSE, abs=0.01)


@pytest.mark.parametrize("turn", range(8))
def test_a_turn_reorders_the_fingerprint_and_is_recovered(photo, turn):
    pixels = small(photo(0))[0]
    both = np.stack([seen_through(TURNS[turn], pixels), pixels])
    turned, upright = fingerprints(both, np.ones(2))[:, 0]
    assert turned == pytest.approx(upright[turn_orders()[turn]], abs=0.01)
    links = Matcher(both, np.ones(2)).search()
    assert links.poses[0] == pytest.approx(TURNS[turn], abs=0.01)


@pytest.mark.parametrize("size, share", [((240, 240), (1, 2 / 3)), ((480, 160), (1 / 2, 1))])
def test_bars_are_cut_off(photo, size, share):
    pixels, bars = small(ImageOps.pad(photo(0), size, color="black"))
    assert shown(bars) == pytest.approx(share, abs=0.01)
    assert np.abs(pixels.astype(int) - small(photo(0))[0]).mean() < 2


def test_a_plain_ground_is_not_bars():
    picture = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(picture).ellipse((50, 50, 150, 150), "red")
    assert not small(picture)[1].any()
