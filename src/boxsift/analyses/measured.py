"""Conditions for datasets that have none, measured from their images, boxes, times and places."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from boxsift.analyses.conditions import FEWEST_IMAGES, conditions_to_test, images_by_condition
from boxsift.analyses.measuring import kinds, scales
from boxsift.analyses.measuring.subject import NotMeasurableError, Subject
from boxsift.dataset.model import Dataset

MEASURES = {
    "brightness": scales.brightness,
    "blur": scales.blur,
    "crowding": scales.crowding,
    "object_size": scales.object_size,
    "season": kinds.season,
    "place": kinds.place,
    "cluster": kinds.cluster,
}
FROM_BOXES = ("crowding", "object_size")
_PREFIX = "measured_"  # for a name that the dataset has taken


def with_measured(
    dataset: Dataset, *, backbone: str | None = None, device: str | None = None, seed: int = 0
) -> Dataset:
    """The dataset with an attribute for each of `MEASURES` that varies enough to be tested.

    The result's `measured` says what each new value means. A name that the dataset already uses
    gets `measured_` before it. A test split is given values, but has no say in their limits.

    >>> with_measured(load("aerial-cars")).measured["crowding"].keys()  # doctest: +SKIP
    dict_keys(['sparser', 'denser'])
    """
    return measure(dataset, MEASURES, backbone=backbone, device=device, seed=seed)[0]


def measure(
    dataset: Dataset,
    wanted: Iterable[str],
    *,
    backbone: str | None,
    device: str | None,
    seed: int,
    ray: str | None = None,
) -> tuple[Dataset, dict[str, str]]:
    """The same for some of `MEASURES`. It also says, for each that was left out, why."""
    subject, left_out = Subject(dataset, backbone, device, seed, ray), {}
    for kind in wanted:
        name = name_for(dataset, kind)
        if name in dataset.attributes:
            continue
        try:
            found = MEASURES[kind](subject)
        except NotMeasurableError as error:
            left_out[name] = str(error)
            continue
        column = pl.Series(name, [None, *found.values], pl.String).gather(found.codes + 1)
        dataset = replace(
            dataset,
            images=dataset.images.with_columns(column),
            attributes=(*dataset.attributes, name),
            measured={**dataset.measured, name: found.values},
        )
    return dataset, left_out


def name_for(dataset: Dataset, kind: str) -> str:
    """What one of `MEASURES` is called in this dataset, or would be."""
    taken = {name.casefold() for name in dataset.images.columns if name not in dataset.measured}
    while kind in taken:
        kind = _PREFIX + kind
    return kind


def kind_of(dataset: Dataset, attribute: str) -> str | None:
    """Which of `MEASURES` an attribute is; None for one of the dataset's own."""
    return attribute.rpartition(_PREFIX)[2] if attribute in dataset.measured else None


def worth_testing(dataset: Dataset, most: int) -> Sequence[str]:
    """At most `most` values as `ATTRIBUTE=VALUE`, for the `by` of a test whose time is limited.

    The dataset's own come first. Measured ones take turns, one value of each and then another,
    and none is a `middle`, which images on both sides of it can stand in for.
    """
    dataset = dataset.filter(pl.Series(dataset.outside_test))
    ranked = []
    for name in dataset.attributes:
        counts = images_by_condition(conditions_to_test(dataset, name))
        values = [value for value, count in counts.items() if count >= FEWEST_IMAGES]
        if is_measured := name in dataset.measured:
            values = [value for value in values if value != "middle"]
        values.sort(key=lambda value: counts[value] if is_measured else -counts[value])
        if len(counts) > 1:
            ranked += [(is_measured, turn, f"{name}={value}") for turn, value in enumerate(values)]
    return [text for *_, text in sorted(ranked, key=lambda each: each[:2])[:most]]
