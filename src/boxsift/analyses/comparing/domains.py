"""The attribute values that the stratified samplers keep in proportion."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from boxsift.analyses.conditions import images_by_condition
from boxsift.analyses.domains.questions import columns_for
from boxsift.analyses.domains.results import Relevance
from boxsift.analyses.relevance import relevance
from boxsift.analyses.saving import FORMAT_VERSION, RESULTS_FILE
from boxsift.analyses.subsets.sides import Rows
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.lab import Lab, LabOptions
from boxsift.formats.texts import read_text

Verdicts = dict[tuple[str, str], str]  # by attribute and value
_MOST_VALUES = 100  # an attribute with more, such as a ride's name, is no condition
_MOST_CLASSES = 30


class _Finding(msgspec.Struct):
    attribute: str
    value: str
    verdict: str


class _Saved(msgspec.Struct):
    """What `relevance` saves; `study` saves the same under `relevance`."""

    format_version: int = FORMAT_VERSION
    results: list[_Finding] | None = None
    relevance: "_Saved | None" = None


def domain_columns(
    dataset: Dataset, judged: Iterable[tuple[str, str]] = ()
) -> dict[str, pl.Series]:
    """A number that has been `judged` by itself is not joined with its neighbours."""
    named = [f"{name}={value}" for name, value in judged if name in dataset.attributes]
    columns = columns_for(dataset, named)
    return {name: c for name, c in columns.items() if 1 < c.n_unique() <= _MOST_VALUES}


def given_verdicts(given: Relevance | str | PathLike[str], dataset: Dataset) -> Verdicts:
    """From a result, its `results.json`, or the folder that holds that."""
    if isinstance(given, Relevance):
        source, verdicts = "The relevance result", _verdicts(given)
    else:
        path = Path(given).expanduser()
        path = path / RESULTS_FILE if path.is_dir() else path
        source, wrong = str(path), f"{path} does not hold the results of relevance or study"
        try:
            saved = msgspec.json.decode(read_text(path), type=_Saved)
        except msgspec.DecodeError as error:
            raise BoxsiftError(f"{wrong}: {error}.") from error
        if saved.format_version > FORMAT_VERSION:
            raise BoxsiftError(f"{path} holds the results of a newer boxsift.")
        if (results := (saved.relevance or saved).results) is None:
            raise BoxsiftError(f"{wrong}.")
        verdicts = {(each.attribute, each.value): each.verdict for each in results}
    if not {attribute for attribute, _ in verdicts} & set(dataset.attributes):
        raise BoxsiftError(f"{source} is about none of the attributes of {dataset.root}.")
    return verdicts


def measured_verdicts(
    lab: Lab, columns: dict[str, pl.Series], pool: Rows, seed: int, options: LabOptions
) -> Verdicts:
    """`relevance` on the pool, by the probe. Other images lose their values, and play no part."""
    others = pl.Series(~np.isin(np.arange(len(lab.album)), pool))
    hidden = [column.cast(pl.String).set(others, None) for column in columns.values()]
    split = pl.col("split").replace("test", None) if _pool_is_test(lab, pool) else pl.col("split")
    images = lab.dataset.images.with_columns(*hidden, split)
    dataset = replace(lab.dataset, images=images, attributes=tuple(columns))
    return _verdicts(relevance(dataset, seed=seed, **options | {"trainer": "probe"}))


def merged(
    columns: dict[str, pl.Series], verdicts: Verdicts
) -> tuple[list[Rows], dict[str, list[str]]]:
    """Each attribute's values as numbers, and those that became one for having no effect.

    A value that is undecided, or too rare to test, stays apart, as in the thesis.
    """
    codes, joined = [], {}
    for name, column in columns.items():
        alike = [v for v in images_by_condition(column) if verdicts.get((name, v)) == "no effect"]
        text = column.cast(pl.String)
        if len(alike) > 1:
            joined[name], text = alike, text.replace(alike, alike[0])
        codes.append(text.rank("dense").fill_null(0).to_numpy().astype(np.int64))
    return sorted(codes, key=lambda each: len(np.unique(each))), joined


def classes_held(lab: Lab) -> list[Rows]:
    """In place of attributes: for each of the commonest classes, whether an image has any."""
    objects, rows = lab.truth.take(~lab.truth.ignore), np.arange(len(lab.album))
    commonest = np.argsort(-np.bincount(objects.label), kind="stable")[:_MOST_CLASSES]
    return [np.isin(rows, objects.image[objects.label == c]).astype(np.int64) for c in commonest]


def _verdicts(found: Relevance) -> Verdicts:
    return {(each.attribute, each.value): each.verdict for each in found.results}


def _pool_is_test(lab: Lab, pool: Rows) -> bool:
    return lab.dataset.images["split"].gather(pool).eq_missing("test").any()
