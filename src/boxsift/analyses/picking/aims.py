"""What the picks are for: the dataset as a whole, a condition in it, or a target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from boxsift.analyses.domains.questions import columns_for, questions
from boxsift.analyses.subsets.sides import Mask, Rows, groups_with_boxes
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album
from boxsift.experiments.comparison import FEWEST_GROUPS
from boxsift.sampling.folds import group_folds


@dataclass(frozen=True)
class Condition:
    name: str
    image_ids: pl.Series


def condition_named(dataset: Dataset, texts: str | Sequence[str]) -> Condition:
    """The images with, for each attribute that `texts` name, one of its named values."""
    texts = [texts] if isinstance(texts, str) else texts
    for text in texts:
        if not text.partition("=")[2].strip():
            raise BoxsiftError(f"--for {text}: give ATTRIBUTE=VALUE, such as timeofday=night.")
        if not dataset.attributes:
            raise BoxsiftError(
                f"--for {text}: {dataset.root} has no attributes. Add some with --attributes."
            )
    try:
        columns = columns_for(dataset, texts)
        named = questions(columns, texts)
    except BoxsiftError as error:
        raise BoxsiftError(str(error).replace("--by", "--for", 1)) from None
    values: dict[str, list[str]] = {}
    for asked in named:
        values.setdefault(asked.attribute, []).append(asked.value)
    meets = np.all([columns[n].is_in(v).fill_null(False).to_numpy() for n, v in values.items()], 0)
    name = " and ".join(f"{name} = {' or '.join(each)}" for name, each in values.items())
    return Condition(name, dataset.images["image_id"].filter(pl.Series(meets)))


def guide_and_judge(album: Album, is_target: Mask, pool: Rows, seed: int) -> tuple[Rows, Rows]:
    """The target's rows that steer the picks, and those, of other groups, that check them.

    A target too small to halve only steers.
    """
    rows, groups = np.flatnonzero(is_target), album.groups
    if not len(rows):
        raise BoxsiftError("None of the target's images can be read.")
    is_apart, random = ~np.isin(groups[rows], groups[pool]), np.random.default_rng(seed)
    fold = group_folds(groups[rows], is_apart, np.zeros_like(rows), 2, random)
    judges = is_apart & (fold == 0)
    if groups_with_boxes(album, rows[judges]) < FEWEST_GROUPS:
        return rows, rows[:0]
    return rows[~judges], rows[judges]
