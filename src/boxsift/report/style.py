"""The one look of every plot, in Okabe and Ito's colours, which colour-blind readers tell apart.

Draw inside `styled()`, as a `with` block or a decorator, on a `new_figure`. Nothing here touches
pyplot or the user's own Matplotlib settings.
"""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from boxsift.report.paths import last_folder
from boxsift.report.text import printable

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW = "#56B4E9", "#CC79A7", "#F0E442"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW)
INK, GREY, FAINT = "#222222", "#8A8A8A", "#E4E4E4"

_SETTINGS: dict[str, Any] = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "grid.color": FAINT,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so the viewer's fonts show any script
    "svg.hashsalt": "boxsift",  # the same figure gives the same bytes
    "text.color": INK,
    "text.parse_math": False,  # a `$` in a name is a dollar
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


@contextmanager
def styled() -> Iterator[None]:
    """The settings under which figures are drawn and saved."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        warnings.filterwarnings("ignore", message="Matplotlib currently does not support")
        yield


def new_figure(width: float = 7, height: float = 3) -> Figure:
    """An empty figure of that many inches, which makes room for its own labels."""
    return Figure(figsize=(width, height), layout="constrained")


def label(text: str, length: int = 32) -> str:
    """A user's name for a plot: printable, and cut in the middle to about `length` letters."""
    # A name from the file system may hold bytes that are not UTF-8.
    text = printable(last_folder(text)).encode(errors="backslashreplace").decode()
    width = text_width(text)
    if width <= length:
        return text
    half = max(1, (length - 1) * len(text) // width // 2)
    return f"{text[:half]}…{text[-half:]}"


def text_width(text: str) -> int:
    """In letters, of which an East Asian one counts for two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


@styled()
def inline_svg(figure: Figure, description: str = "") -> str:
    """The figure as an `<svg>` element, for a page or a file. Screen readers say `description`."""
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # ids would repeat in a page
    return svg.replace("<svg", f'<svg role="img" aria-label="{escape(printable(description))}"', 1)
