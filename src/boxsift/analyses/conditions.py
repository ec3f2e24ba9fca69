"""An attribute's values as conditions: text as it is, and numbers cut into bins."""

from itertools import pairwise

import numpy as np
import polars as pl

from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError

MOST_NUMBERS = 8  # an attribute with more distinct numbers than this is cut into bins
BINS = 4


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
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.cast(pl.Float64)
        column = column.set(column == 0, 0.0).set(~column.is_finite(), None)  # no "-0"
    elif not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = column.cast(pl.String)
    distinct = column.drop_nulls().unique().sort()
    if column.dtype == pl.String or len(distinct) <= MOST_NUMBERS:
        starts, labels = distinct, _texts(distinct)
    else:
        edges = _edges(column.drop_nulls().sort(), distinct)
        starts, names = pl.concat([distinct[:1], edges]), _texts(edges)
        inner = [f"{low} to under {high}" for low, high in pairwise(names)]
        labels = [f"under {names[0]}", *inner, f"{names[-1]} and over"]
    places = starts.search_sorted(column, side="right").set(column.is_null(), None) - 1
    return pl.Series(attribute, labels, pl.Enum(labels)).gather(places)


def images_by_condition(column: pl.Series) -> dict[str, int]:
    """How many images have each condition that occurs, in the conditions' own order."""
    # Renamed, because an attribute may itself be called `count`.
    return dict(column.drop_nulls().rename("_").value_counts().sort("_").rows())


def _edges(ordered: pl.Series, distinct: pl.Series) -> pl.Series:
    """The values that start the second and later bins. No bin is empty."""
    ranks = np.arange(1, BINS) * len(ordered) // BINS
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
