"""Parts a dataset that holds several sources: FLIR's two cameras, or an earlier pool."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from boxsift.analyses.pooling.merging import SOURCE
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.formats.readers.flir import CAMERAS


def part_sources(given: Mapping[str, Dataset]) -> tuple[dict[str, Dataset], dict[str, str]]:
    """The pool's sources, and for each the name in `given` that it is, or is a part of."""
    sources: dict[str, Dataset] = {}
    parents: dict[str, str] = {}
    for parent, dataset in given.items():
        for name, part in _parts(parent, dataset).items():
            if parents.setdefault(name, parent) != parent:
                raise BoxsiftError(
                    f"{parents[name]} and {parent} both give a source {name!r}. Rename one."
                )
            sources[name] = part
    return sources, parents


def _parts(name: str, dataset: Dataset) -> dict[str, Dataset]:
    if SOURCE not in dataset.attributes:
        return {name: dataset}
    values = dataset.images[SOURCE].unique(maintain_order=True).to_list()
    # Any other `source`, such as the farm that a photo is from, is an attribute like the rest.
    if len(values) < 2 or (dataset.label_map is None and not set(values) <= set(CAMERAS)):
        return {name: dataset}
    return {
        name if value is None else f"{name}-{value}": replace(
            dataset.filter(pl.col(SOURCE).eq_missing(value)),
            problems=() if number else dataset.problems,
        )
        for number, value in enumerate(values)
    }
