"""Puts accepted values into the images' attributes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from boxsift.analyses.auditing.findings import Relabel
from boxsift.analyses.cleaning.changes import Change
from boxsift.analyses.cleaning.decisions import Decision
from boxsift.analyses.conditions import condition_values
from boxsift.dataset.model import Dataset


def values_of(dataset: Dataset, attribute: str) -> dict[str, object]:
    """The values that an attribute can be given, by their text. A bin of numbers is not one."""
    pairs = pl.DataFrame(
        {"text": condition_values(dataset, attribute), "value": dataset.images[attribute]}
    )
    pairs = pairs.drop_nulls().unique().filter(pl.col("text").is_unique())
    return dict(pairs.sort("value").rows())


def takes_any_text(dataset: Dataset, attribute: str) -> bool:
    return dataset.images.schema[attribute] == pl.String


def relabelled(dataset: Dataset, accepted: Sequence[Decision]) -> tuple[Dataset, list[Change]]:
    """A label that is wrong, and whose right value is not known, is left empty."""
    rows = {image: row for row, image in enumerate(dataset.images["image"])}
    by_attribute: dict[str, dict[int, tuple[Relabel, str | None]]] = defaultdict(dict)
    for decision in accepted:
        if isinstance(finding := decision.finding, Relabel) and finding.image in rows:
            text = decision.choice or finding.new
            by_attribute[finding.attribute][rows[finding.image]] = finding, text
    images, changes = dataset.images, []
    for attribute, wanted in by_attribute.items():
        known, is_free = values_of(dataset, attribute), takes_any_text(dataset, attribute)
        values = images[attribute].to_list()
        for row, (finding, text) in wanted.items():
            value = text if is_free or text is None else known.get(text)
            if value != values[row]:
                values[row] = value
                old, new = (
                    f"{attribute} = {each}" if each else ""
                    for each in (finding.old, None if value is None else text)
                )
                change = "label changed" if new else "label cleared"
                changes.append(
                    Change(finding.image, change, old, new, finding.rule, finding.reason)
                )
        images = images.with_columns(pl.Series(attribute, values, images.schema[attribute]))
    return replace(dataset, images=images), changes
