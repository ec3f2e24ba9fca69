"""An attribute's values as conditions: text as it is, and numbers cut into bins."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError

MOST_NUMBERS = 8  # an attribute with more distinct numbers than this is cut into bins
BINS = 4
FEWEST_IMAGES = 35  # with a value, for its AP to mean something
_MOST_UNTESTED = 0.2  # of the images, in numbers too rare to test, before neighbours are joined


def condition_values(dataset: Dataset, attribute: str) -> pl.Series:
    """Each image's condition as text, null where it is missing.

    A few distinct numbers stay as they are. More are cut at their quartiles into bins such as
    `under 20`, `20 to under 35` and `35 and over`; so are dates and times.
    """
    return conditions(dataset, attribute).cast(pl.String)


def conditions(dataset: Dataset, attribute: str) -> pl.Series:
    """The same as an Enum, whose categories are the conditions that occur, in natural order."""
    if attribute not in dataset.attributes:
        known = ", ".join(dataset.attributes) or "none; add some with --attributes FILE.csv"
        raise BoxsiftError(f"{dataset.root}: no attribute '{attribute}'. Its attributes: {known}.")
    column = dataset.images[attribute]
    if attribute in dataset.measured:
        occur = set(column.unique())
        return column.cast(pl.Enum([name for name in dataset.measured[attribute] if name in occur]))
    column = _comparable(column)
    distinct = column.drop_nulls().unique().sort()
    if column.dtype == pl.String or len(distinct) <= MOST_NUMBERS:
        return _labelled(column, distinct, _texts(distinct))
    return _binned(column, BINS)


def conditions_to_test(dataset: Dataset, attribute: str, named: Collection[str] = ()) -> pl.Series:
    """`conditions`, with numbers in fewer bins where that gives each enough images for a test.

    They are left as they are if one of them is among the `named` values.
    """
    usual, column = conditions(dataset, attribute), _comparable(dataset.images[attribute])
    counts = images_by_condition(usual)
    untested = sum(count for count in counts.values() if count < FEWEST_IMAGES)
    is_named = any(value.strip().casefold() in counts for value in named)
    if column.dtype == pl.String or is_named or untested <= _MOST_UNTESTED * usual.count():
        return usual
    for bins in range(min(BINS, len(counts) - 1), 1, -1):
        coarser = _binned(column, bins)
        if min(images_by_condition(coarser).values()) >= FEWEST_IMAGES:
            return coarser
    return usual


def images_by_condition(column: pl.Series) -> dict[str, int]:
    """How many images have each condition that occurs, in the conditions' own order."""
    # Renamed, because an attribute may itself be called `count`.
    return dict(column.drop_nulls().rename("_").value_counts().sort("_").rows())


def _comparable(column: pl.Series) -> pl.Series:
    """Finite numbers, times, or else text."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.cast(pl.Float64)
        return column.set(column == 0, 0.0).set(~column.is_finite(), None)  # no "-0"
    is_ordered = column.dtype.is_numeric() or column.dtype.is_temporal()
    return column if is_ordered else column.cast(pl.String)


def _binned(column: pl.Series, bins: int) -> pl.Series:
    ordered = column.drop_nulls().sort()
    edges = _edges(ordered, bins)
    names = _texts(edges)
    inner = [f"{low} to under {high}" for low, high in pairwise(names)]
    labels = [f"under {names[0]}", *inner, f"{names[-1]} and over"]
    return _labelled(column, pl.concat([ordered[:1], edges]), labels)


def _labelled(column: pl.Series, starts: pl.Series, labels: list[str]) -> pl.Series:
    """Each value gets the label of the last of `starts` that it has reached."""
    places = starts.search_sorted(column, side="right").set(column.is_null(), None) - 1
    return pl.Series(column.name, labels, pl.Enum(labels)).gather(places)


def _edges(ordered: pl.Series, bins: int) -> pl.Series:
    """The values that start the second and later bins. No bin is empty."""
    distinct, ranks = ordered.unique().sort(), np.arange(1, bins) * len(ordered) // bins
    places = np.unique(distinct.search_sorted(ordered.gather(ranks)).to_numpy().clip(1))
    edges = distinct.gather(places)
    if edges.dtype.is_float():  # the shortest spelling that moves few images across an edge
        for digits in range(1, 16):
            rounded = pl.Series([float(f"{edge:.{digits}g}") for edge in edges])
            exact, moved = (
                ordered.search_sorted(e).to_numpy().astype(int) for e in (edges, rounded)
            )
            filled = np.diff([0, *moved, len(ordered)]).min() > 0
            if filled and np.abs(moved - exact).max() <= len(ordered) // 50:
                return rounded.rename(distinct.name)
    return edges


def _texts(values: pl.Series) -> list[str]:
    texts = [str(value) for value in values]
    return [text.removesuffix(".0") for text in texts] if values.dtype.is_float() else texts
