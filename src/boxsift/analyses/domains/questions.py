"""Which values to test, and which images each test may draw from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.conditions import conditions, images_by_condition
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.images import stable_order

# A large dataset has far more images than the trials use. Leaving the rest unread keeps the time
# and the cache in proportion to the sample.
_MOST_OWN, _MOST_OTHERS, _OTHERS_PER_SAMPLED = 3500, 6000, 2.4
_VALUES_LISTED = 20
NO_ATTRIBUTES = (
    "The dataset has no attributes, so there are no conditions to test. Give them in a table with "
    "--attributes FILE.csv (an image column, then one column per attribute), or take them from the "
    "file names with --name-pattern."
)


@dataclass(frozen=True)
class Question:
    attribute: str
    value: str
    images: int  # that have the value


def with_conditions(dataset: Dataset) -> dict[str, pl.Series]:
    """Each attribute's conditions, with numbers in bins."""
    if not dataset.attributes:
        raise BoxsiftError(f"{dataset.root}: {NO_ATTRIBUTES}")
    return {name: conditions(dataset, name) for name in dataset.attributes}


def questions(columns: dict[str, pl.Series], by: str | Sequence[str] | None) -> list[Question]:
    """Each `ATTRIBUTE` or `ATTRIBUTE=VALUE` of `by`; by default, every value there is."""
    asked = []
    for text in [by] if isinstance(by, str) else by or columns:
        name, _, value = (text, "", "") if text in columns else text.partition("=")
        attribute = _spelt(name, list(columns), text, "attribute")
        counts = images_by_condition(columns[attribute])
        values = [_spelt(value, list(counts), text, f"value of {attribute}")] if value else counts
        asked += [Question(attribute, each, counts[each]) for each in values]
    if not asked:
        raise BoxsiftError("No image has a value for the attributes to test.")
    return list(dict.fromkeys(asked))


def worth_reading(
    dataset: Dataset, columns: dict[str, pl.Series], asked: list[Question], sample: int
) -> pl.Series:
    """Which images any of the tests may draw from."""
    order, is_used = stable_order(dataset), np.zeros(len(dataset), bool)
    is_used[order[:_MOST_OTHERS]] = True  # so that the probe's settings hardly depend on `asked`
    for question in asked:
        is_used[candidates(columns[question.attribute], question.value, order, sample)] = True
    return pl.Series(is_used)


def candidates(
    column: pl.Series, value: str, order: NDArray[np.int64], sample: int
) -> NDArray[np.int64]:
    """The rows that a value's test draws from: the first of `order` with it, and without it.

    An image whose condition is unknown is neither.
    """
    has_value = (column == value).gather(order)
    own, others = (order[(has_value == side).fill_null(False).to_numpy()] for side in (True, False))
    most_others = max(_MOST_OTHERS, int(_OTHERS_PER_SAMPLED * sample))
    return np.union1d(own[: max(_MOST_OWN, sample)], others[:most_others])


def _spelt(typed: str, known: list[str], text: str, kind: str) -> str:
    """The known name that was meant, whatever the letter case."""
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    if typed in known or len(alike) == 1:
        return typed if typed in known else alike[0]
    listed = ", ".join(known[:_VALUES_LISTED]) + (", …" if len(known) > _VALUES_LISTED else "")
    raise BoxsiftError(f"--by {text}: there is no {kind} called {typed!r}. There are: {listed}.")
