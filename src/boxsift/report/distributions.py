"""Plots of what a dataset holds, after section 4.1 of Ruber's thesis (2022)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from boxsift.analyses.conditions import condition_values
from boxsift.analyses.stats import Stats
from boxsift.dataset.database import SIZES, objects
from boxsift.dataset.model import Dataset
from boxsift.report.style import BLUE, INK, ORANGE, SKY, inline_svg, label, new_figure, styled

_CLASSES, _VALUES, _COMBINATIONS, _ATTRIBUTES, _AREAS = 30, 15, 20, 12, 3
_SIZE_COLOURS = (ORANGE, SKY, BLUE)
_NARROW, _WIDE = 5, 9  # inches: half of a page's width, and all of it


@dataclass(frozen=True)
class Chart:
    """A figure, with a name that is safe for a file and a sentence that says what it shows."""

    name: str
    caption: str
    figure: Figure

    def svg(self) -> str:
        """The chart as an `<svg>` element."""
        return inline_svg(self.figure, self.caption)

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > _NARROW


@styled()
def distributions(dataset: Dataset, stats: Stats) -> list[Chart]:
    """Every chart that the dataset has the data for. `stats` is `count(dataset)`."""
    charts = [_objects_per_image(dataset), _classes(stats)] if stats.boxes else []
    filled = [name for name, values in stats.attributes.items() if values]
    for number, name in enumerate(filled[:_ATTRIBUTES], 1):
        charts.append(_attribute(f"attribute-{number}", name, stats))
    # One value, or a value for nearly every image, says nothing about combinations.
    varied = [name for name in filled if 1 < len(stats.attributes[name]) <= _VALUES]
    if len(varied) > 1:
        charts.append(_combinations(dataset, varied[:4]))
    if {"latitude", "longitude"} <= set(dataset.images.columns):
        places = dataset.images.select("latitude", "longitude").drop_nulls()
        charts += [_locations(places)] if places.height else []
    return charts


def _objects_per_image(dataset: Dataset) -> Chart:
    found = objects(dataset).group_by("image_id").len()["len"].to_numpy()
    counts = np.pad(found, (0, len(dataset) - len(found))).astype(np.int64)
    # A few crowded images must not squeeze all the others into one bar.
    shown = counts[counts <= 2 * np.percentile(counts, 99) + 10]
    step, median = math.ceil((shown.max() + 1) / 100), float(np.median(counts))
    heights = np.bincount(shown // step)
    beyond = f" ({len(counts) - len(shown):,} images have more, up to {counts.max():,})"
    figure = new_figure(_NARROW, 2.4)
    axes = figure.subplots()
    axes.stairs(heights, np.arange(len(heights) + 1) * step - 0.5, fill=True, color=BLUE)
    axes.axvline(median, color=ORANGE, label=f"median {median:g}")
    axes.set(title="Objects per image", ylabel="images")
    axes.set_xlabel("objects" + (beyond if len(shown) < len(counts) else ""))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    caption = (
        f"Objects per image: median {median:g}, mean {counts.mean():.1f}, most {counts.max():,}."
    )
    return Chart("objects-per-image", caption, figure)


def _classes(stats: Stats) -> Chart:
    names = sorted(stats.classes, key=lambda name: -stats.classes[name])[:_CLASSES]
    figure = _bar_figure(len(names), width=_WIDE, margin=1.2)
    totals, shares = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    _bars(totals, list(map(label, names)), [stats.classes[name] for name in names], stats.boxes)
    totals.set_title("Boxes per class")
    totals.set_xlabel(_rest(list(stats.classes.values()), len(names), "classes", "boxes"))
    left = np.zeros(len(names))
    for size, colour in zip(SIZES, _SIZE_COLOURS, strict=True):
        part = [100 * stats.sizes[name][size] / max(stats.classes[name], 1) for name in names]
        shares.barh(range(len(names)), part, left=left, height=0.7, color=colour, label=size)
        left += part
    shares.set(title="COCO size", xlim=(0, 100), xticks=(0, 50, 100))
    shares.xaxis.set_major_formatter(StrMethodFormatter("{x:.0f}%"))
    shares.tick_params(left=False)
    figure.legend(loc="outside lower right", ncols=len(SIZES))
    return Chart("classes", "Boxes per class, and their share of each COCO size.", figure)


def _attribute(file_name: str, name: str, stats: Stats) -> Chart:
    values, counts = list(stats.attributes[name]), list(stats.attributes[name].values())
    figure = _bar_figure(min(len(values), _VALUES))
    axes = figure.subplots()
    _bars(axes, list(map(label, values[:_VALUES])), counts[:_VALUES], stats.images)
    axes.set(title=f"Images by {label(name)}", xlabel=_rest(counts, _VALUES, "values", "images"))
    return Chart(file_name, f"Images for each value of {label(name)}.", figure)


def _combinations(dataset: Dataset, attributes: list[str]) -> Chart:
    """The label powerset of the attributes: a few combinations usually hold most images."""
    values = [condition_values(dataset, name).fill_null("(no value)") for name in attributes]
    tally = pl.select(values=pl.concat_list(values))["values"].value_counts()
    rows = sorted(tally.iter_rows(), key=lambda row: (-row[1], row[0]))
    counts = [count for _, count in rows]
    names = [
        " · ".join(label(value, 60 // len(attributes)) for value in combination)
        for combination, _ in rows[:_COMBINATIONS]
    ]
    figure = _bar_figure(len(names), width=_WIDE)
    axes = figure.subplots()
    _bars(axes, names, counts[:_COMBINATIONS], len(dataset))
    axes.set_title("Images by combination")
    axes.set_xlabel(_rest(counts, _COMBINATIONS, "combinations", "images"))
    caption = f"The {len(rows):,} combinations of {', '.join(map(label, attributes))} that occur."
    return Chart("combinations", caption, figure)


def _locations(places: pl.DataFrame) -> Chart:
    """One panel for each of the main recording areas, which a world map would show as dots."""
    areas: list[pl.DataFrame] = []
    rest = places
    while rest.height and len(areas) < _AREAS:
        cells = rest.group_by(pl.all().round()).len()
        latitude, longitude, _ = cells.sort("len", "latitude", "longitude").row(-1)
        near = ((pl.col("latitude") - latitude).abs() <= 1.5) & (
            (pl.col("longitude") - longitude).abs() <= 1.5
        )
        areas.append(rest.filter(near))
        rest = rest.filter(~near)
    figure = new_figure(1 + 2.6 * len(areas), 3.2)
    for axes, area in zip(figure.subplots(1, len(areas), squeeze=False)[0], areas, strict=True):
        latitudes, longitudes = area.to_numpy().T
        axes.scatter(longitudes, latitudes, s=8, alpha=0.6, linewidths=0, rasterized=True)
        axes.set_aspect(1 / max(math.cos(math.radians(latitudes[0])), 0.1), adjustable="datalim")
        axes.set(title=f"{area.height:,} images", xlabel="longitude")
        axes.locator_params(nbins=3)
        axes.ticklabel_format(useOffset=False)
    figure.axes[0].set_ylabel("latitude")
    caption = f"The main recording areas; {rest.height:,} located images lie elsewhere."
    return Chart("locations", caption, figure)


def _bar_figure(bars: int, width: float = _NARROW, margin: float = 0.7) -> Figure:
    return new_figure(width, margin + 0.24 * bars)


def _bars(axes: Axes, names: Sequence[str], counts: Sequence[int], whole: int) -> None:
    """Bars with their figures beside them, so that a tiny one can still be read."""
    bars = axes.barh(range(len(names)), counts, height=0.7, color=BLUE)
    figures = [f"{count:,}  ({count / whole:.1%})" for count in counts]
    axes.bar_label(bars, figures, padding=4, color=INK)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1.5 * max(counts)), ylim=(len(names) - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(left=False)


def _rest(counts: Sequence[int], shown: int, things: str, unit: str) -> str:
    rest = sorted(counts, reverse=True)[shown:]
    return f"and {len(rest):,} rarer {things}, with {sum(rest):,} {unit} in all" if rest else ""
