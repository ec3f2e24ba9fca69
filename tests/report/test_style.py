"""The colours, by WCAG's contrast ratio and by the simulation of Machado and others (2009)."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import boxsift
from boxsift.report.style import COLOURS, PALETTE, TOKENS

SIGHT = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def linear(colour):
    rgb = np.array(list(bytes.fromhex(COLOURS.get(colour, colour)[1:]))) / 255
    return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)


def distance(first, second, sight):
    """In CIELAB, where about 2 can just be seen."""

    def lab(colour):
        xyz = XYZ @ (SIGHT[sight] @ linear(colour)).clip(0, 1) / XYZ.sum(axis=1)
        x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
        return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])

    return np.linalg.norm(lab(first) - lab(second))


@pytest.mark.parametrize("sight", SIGHT)
def test_colours_that_mean_different_things_look_different(sight):
    assert min(distance(*pair, sight) for pair in combinations(PALETTE, 2)) > 15
    opposed = [("blue", "vermilion"), ("yellow", "sky"), ("blue-2", "orange-2")]
    assert min(distance(*pair, sight) for pair in opposed) > 35


def test_the_simulation_confuses_red_and_green():
    pair = "#d62728", "#2ca02c"
    assert distance(*pair, "deuteranopia") < 15 < 100 < distance(*pair, "usual")


def test_text_has_enough_contrast():
    pairs = [(t, b) for t in ("ink", "quiet", "blue", "vermilion") for b in ("paper", "wash")]
    pairs += [("ink", name) for name in COLOURS if name[-1].isdigit() or name == "yellow"]
    for pair in [*pairs, ("quiet", "faint")]:
        text, ground = (XYZ[1] @ linear(name) + 0.05 for name in pair)
        assert ground / text >= 4.5, pair


def test_colours_are_written_once():
    review = Path(boxsift.__file__).with_name("workflows") / "reviewing" / "static"
    for file in {*TOKENS.parent.iterdir(), *review.iterdir()} - {TOKENS}:
        text = file.read_text(encoding="utf-8")
        assert not re.search(r'[ "]#(?:[\da-fA-F]{3}){1,2}[;"]', text), file.name
