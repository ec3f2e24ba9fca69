"""Plots of what a dataset holds, after section 4.1 of Ruber's thesis (2022).

Each is SVG that fills the width it is given, on a page or in a file of its own.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from boxsift.analyses.conditions import condition_values
from boxsift.analyses.stats import Stats
from boxsift.dataset.database import SIZES
from boxsift.dataset.model import Dataset
from boxsift.report.axis import Axis
from boxsift.report.frame import environment
from boxsift.wording import counted, listed

_CLASSES, _VALUES, _COMBINATIONS, _ATTRIBUTES, _AREAS = 30, 15, 20, 12, 3
_COMBINED, _COLUMNS = 4, 100  # the most attributes in a combination, and columns in a histogram
_AREA_DEGREES, _AREA_SIDE = 1.5, 240  # how far an area reaches from its centre, and its pixels
_TOP, _ROW = 46, 24  # pixels above a plot's body, and for each bar


@dataclass(frozen=True)
class Plot:
    """What the macro of the same `kind` in `charts.html` needs."""

    kind: str
    title: str  # the names follow it
    note: str
    height: int
    values: dict[str, Any]
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    """Plots that belong together, under a name that is safe for a file."""

    name: str
    plots: list[Plot]

    def svg(self) -> str:
        """A whole SVG file."""
        return environment(Path("/")).get_template("chart.svg").render(plots=self.plots)


@dataclass(frozen=True)
class _Bar:
    names: Sequence[str]  # several for a combination
    figures: str
    lengths: Sequence[float]  # of its parts, as shares of the plot's width


def distributions(dataset: Dataset, stats: Stats) -> list[Chart]:
    """Every chart that the dataset has the data for. `stats` is `count(dataset)`."""
    charts = [_classes(stats), _objects_per_image(dataset)] if stats.boxes else []
    filled = [name for name, values in stats.attributes.items() if values]
    for number, name in enumerate(filled[:_ATTRIBUTES], 1):
        charts.append(Chart(f"attribute-{number}", [_attribute(name, stats)]))
    # One value, or a value for nearly every image, says nothing about combinations.
    varied = [name for name in filled if 1 < len(stats.attributes[name]) <= _VALUES]
    if len(varied) > 1:
        charts.append(_combinations(dataset, varied[:_COMBINED]))
    if {"latitude", "longitude"} <= set(dataset.images.columns):
        places = dataset.images["latitude", "longitude"].filter(
            pl.all_horizontal(pl.all().is_finite())
        )
        charts += [_locations(places)] if places.height else []
    return charts


def _classes(stats: Stats) -> Chart:
    rows = [([name], count) for name, count in Counter(stats.classes).most_common()]
    totals = _counts("Boxes by class", rows, _CLASSES, stats.boxes, "class", "box")
    bars = []
    for (name,), count in rows[:_CLASSES]:
        shares = [stats.sizes[name][size] / max(count, 1) for size in SIZES]
        bars.append(_Bar([name], " · ".join(f"{100 * share:.0f}" for share in shares), shares))
    sizes = _bars("COCO sizes by class", f"Percent {listed(SIZES)}, from light to dark", bars)
    return Chart("classes", [totals, sizes])


def _objects_per_image(dataset: Dataset) -> Chart:
    found = dataset.boxes["image_id"].filter(~dataset.boxes["ignore"]).unique_counts().to_numpy()
    counts = np.pad(found, (0, len(dataset) - len(found))).astype(np.int64)
    # A few crowded images must not squeeze all the others into one column.
    shown = counts[counts <= 2 * np.percentile(counts, 99) + 10]
    step, median = math.ceil((shown.max() + 1) / _COLUMNS), float(np.median(counts))
    heights = np.bincount(shown // step).tolist()
    note = f"Median {median:,g}, mean {counts.mean():,.1f}, most {counts.max():,}"
    if beyond := len(counts) - len(shown):
        note += f"; {beyond:,} off the plot"
    values = {
        "heights": heights,
        "median": median,
        "across": Axis.over(-0.5, len(heights) * step - 0.5, room=0, finest=1),
        "up": Axis.over(0, max(heights), steps=4, room=0, finest=1),
    }
    return Chart("objects-per-image", [Plot("histogram", "Objects per image", note, 250, values)])


def _attribute(name: str, stats: Stats) -> Plot:
    rows = [([value], count) for value, count in stats.attributes[name].items()]
    return replace(
        _counts("Images by", rows, _VALUES, stats.images, "value", "image"), names=[name]
    )


def _combinations(dataset: Dataset, attributes: list[str]) -> Chart:
    """The label powerset of the attributes: a few combinations usually hold most images."""
    columns = [condition_values(dataset, name).fill_null("(no value)") for name in attributes]
    tally = Counter(zip(*(column.to_list() for column in columns), strict=True))
    rows = sorted(tally.items(), key=lambda row: (-row[1], row[0]))
    plot = _counts("Images by", rows, _COMBINATIONS, len(dataset), "combination", "image")
    return Chart("combinations", [replace(plot, names=attributes)])


def _locations(places: pl.DataFrame) -> Chart:
    """One plot for each of the main recording areas, which a world map would show as dots."""
    plots: list[Plot] = []
    rest = places
    while rest.height and len(plots) < _AREAS:
        cells = rest.group_by(pl.all().round()).len()
        latitude, longitude, _ = cells.sort("len", "latitude", "longitude").row(-1)
        is_near = ((pl.col("latitude") - latitude).abs() <= _AREA_DEGREES) & (
            (pl.col("longitude") - longitude).abs() <= _AREA_DEGREES
        )
        plots.append(_area(len(plots) + 1, rest.filter(is_near), places.height))
        rest = rest.filter(~is_near)
    return Chart("locations", plots)


def _area(number: int, area: pl.DataFrame, located: int) -> Plot:
    """A square on the ground. Images on the same spot of the plot are one dot."""
    latitudes, longitudes = area.to_numpy().T
    shrinking = max(math.cos(math.radians(latitudes[0])), 0.1)  # of a degree of longitude
    reach = max(np.ptp(latitudes), shrinking * np.ptp(longitudes), 0.001) / 2

    def axis(degrees: Any, reach: float) -> Axis:
        middle = (degrees.min() + degrees.max()) / 2
        return Axis.over(middle - reach, middle + reach, steps=4)

    across, up = axis(longitudes, reach / shrinking), axis(latitudes, reach)
    x = np.interp(longitudes, (across.low, across.high), (0, _AREA_SIDE))
    y = np.interp(latitudes, (up.low, up.high), (_AREA_SIDE, 0))
    spots = sorted(set(zip(*(np.array([x, y], int) // 2 * 2).tolist(), strict=True)))
    values = {"across": across, "up": up, "side": _AREA_SIDE, "spots": spots}
    note = f"{area.height:,} of {counted(located, 'image')} with a position"
    return Plot("area", f"Recording area {number}", note, _TOP + _AREA_SIDE + 40, values)


def _counts(
    title: str, rows: Sequence[tuple[Sequence[str], int]], most: int, whole: int, thing: str,
    unit: str,
) -> Plot:  # fmt: skip
    """Bars for the first `most` rows, with their figures, so that a tiny one can still be read."""
    largest = max(count for _, count in rows[:most])
    bars = [
        _Bar(names, f"{count:,}  ({count / whole:.1%})", [count / largest])
        for names, count in rows[:most]
    ]
    note = counted(len(rows), thing)
    if rest := [count for _, count in rows[most:]]:
        note = f"{most} of {note}; the rest: {counted(sum(rest), unit)}"
    return _bars(title, note, bars)


def _bars(title: str, note: str, bars: list[_Bar]) -> Plot:
    return Plot("bars", title, note, _TOP + _ROW * len(bars), {"bars": bars, "row": _ROW})
