"""Which values to test, and which images each test may draw from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.arguments import check_seed
from boxsift.analyses.conditions import conditions_to_test, images_by_condition
from boxsift.analyses.measured import MEASURES, measure, name_for
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError, TooLittleError
from boxsift.experiments.images import stable_order
from boxsift.wording import listed

# A large dataset has far more images than the trials use. Leaving the rest unread keeps the time
# and the cache in proportion to the sample.
_MOST_OWN, _MOST_OTHERS, _OTHERS_PER_SAMPLED = 3500, 6000, 2.4
_VALUES_LISTED = 20
_NO_ATTRIBUTES = (
    "The dataset has no attributes, so there are no conditions to test. Give them in a table with "
    "--attributes FILE.csv (an image column, then one column per attribute), or take them from the "
    "file names with --name-pattern."
)


@dataclass(frozen=True)
class Question:
    attribute: str
    value: str
    images: int  # that have the value


@dataclass(frozen=True, eq=False)
class Agenda:
    """What is to be tested, on the images that may be used, with any measured attributes added."""

    dataset: Dataset
    columns: dict[str, pl.Series]  # each attribute's conditions, with numbers in bins
    questions: list[Question]
    unmeasured: dict[str, str]  # the measures that were left out, and why

    @property
    def attributes(self) -> list[str]:
        """Those that are asked about."""
        return list(dict.fromkeys(question.attribute for question in self.questions))

    @property
    def meanings(self) -> dict[str, dict[str, str]]:
        measured = self.dataset.measured
        return {name: dict(measured[name]) for name in self.attributes if name in measured}

    def others_than(self, attribute: str) -> list[str]:
        """The attributes to keep alike while one is tested: the dataset's own.

        A measured one may be the very way in which a value differs, as brightness is for night.
        """
        return [n for n in self.columns if n != attribute and n not in self.dataset.measured]

    def columns_of(self, subset: Dataset) -> dict[str, pl.Series]:
        kept = self.dataset.images["image_id"].is_in(subset.images["image_id"].implode())
        return {name: column.filter(kept) for name, column in self.columns.items()}


def agenda_for(
    dataset: Dataset, by: str | Sequence[str] | None, measured: bool, split: str | None, *,
    backbone: str | None, device: str | None, ray: str | None, seed: int,
) -> Agenda:  # fmt: skip
    """From the options of `relevance` and `contrast`. A test split is used only if it is named."""
    check_seed(seed)
    if split is None:
        dataset = _without_test_split(dataset)
    if not len(dataset):
        raise BoxsiftError(f"With these options, {dataset.root} has no images to test.")
    texts = [by] if isinstance(by, str) else list(by or ())
    kinds = {name_for(dataset, kind): kind for kind in MEASURES}
    known = list(dict.fromkeys([*dataset.attributes, *kinds]))
    named = [_parted(text, known)[0] for text in texts]
    wanted = kinds if measured or not (texts or dataset.attributes) else named
    dataset, left_out = measure(
        dataset, [kinds[name] for name in kinds if name in wanted],
        backbone=backbone, device=device, ray=ray, seed=seed,
    )  # fmt: skip
    for text, name in zip(texts, named, strict=True):
        if name in left_out:
            raise BoxsiftError(f"--by {text}: it cannot be measured, because {left_out[name]}.")
    if not dataset.attributes:
        reasons = "; ".join(dict.fromkeys(left_out.values()))
        raise TooLittleError(f"{dataset.root}: {_NO_ATTRIBUTES} None could be measured: {reasons}.")
    columns = columns_for(dataset, texts)
    asked = questions(columns, [*texts, *dataset.measured] if texts and measured else texts)
    return Agenda(dataset, columns, asked, left_out)


def columns_for(dataset: Dataset, texts: Sequence[str]) -> dict[str, pl.Series]:
    """Each attribute's conditions. A number that `texts` name, as `A=VALUE`, stays a condition."""
    named = [_parted(text, list(dataset.attributes)) for text in texts]
    return {
        name: conditions_to_test(dataset, name, [value for each, value in named if each == name])
        for name in dataset.attributes
    }


def questions(columns: dict[str, pl.Series], by: str | Sequence[str] | None) -> list[Question]:
    """Each `ATTRIBUTE` or `ATTRIBUTE=VALUE` of `by`; by default, every value there is."""
    asked = []
    for text in [by] if isinstance(by, str) else by or columns:
        attribute, value = _parted(text, list(columns))
        counts = images_by_condition(columns[attribute])
        values = [_spelt(value, list(counts), text, f"value of {attribute}")] if value else counts
        asked += [Question(attribute, each, counts[each]) for each in values]
    if not asked:
        raise TooLittleError("No image has a value for the attributes to test.")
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


def _without_test_split(dataset: Dataset) -> Dataset:
    usable = dataset.filter(pl.Series(dataset.outside_test))
    if len(dataset) and not len(usable):
        raise BoxsiftError(
            f"{dataset.root} holds only a test split, which is never trained on unless you ask. "
            "To ask, give --split test."
        )
    return usable


def _parted(text: str, attributes: list[str]) -> tuple[str, str]:
    """The attribute and the value, if any, of `ATTRIBUTE=VALUE`."""
    name, _, value = (text, "", "") if text in attributes else text.partition("=")
    return _spelt(name, attributes, text, "attribute"), value


def _spelt(typed: str, known: list[str], text: str, kind: str) -> str:
    """The known name that was meant, whatever the letter case."""
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    if typed in known or len(alike) == 1:
        return typed if typed in known else alike[0]
    there = listed(known, _VALUES_LISTED)
    raise BoxsiftError(f"--by {text}: there is no {kind} called {typed!r}. There are: {there}.")
