"""Recognises times of day and scenes under users' own names, and answers in their spelling."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boxsift.analyses.conditions import conditions
from boxsift.dataset.model import Dataset
from boxsift.formats.spreadsheet import column_key

UNDEFINED = "undefined"
DAY, NIGHT, TWILIGHT = "day", "night", "twilight"
HIGHWAY, RESIDENTIAL, CITY = "highway", "residential", "city street"
TUNNEL, GAS_STATION, PARKING = "tunnel", "gas station", "parking lot"


def _words(lists: Mapping[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in lists.items() for word in words.split()}


_NO_ANSWER = _words(
    {
        UNDEFINED: "undefined unknown unspecified unlabeled unlabelled unclear unsure uncertain "
        "other others misc na nan null missing notset notapplicable tbd"
    }
)
_TIMES = _words(
    {
        DAY: "day daytime daylight days noon midday afternoon",
        NIGHT: "night nighttime nights nite midnight",
        TWILIGHT: "dawndusk duskdawn dawnordusk dawnanddusk twilight dawn dusk sunrise sunset "
        "sunrisesunset",
    }
)
_SCENES = _words(
    {
        HIGHWAY: "highway highways motorway freeway expressway interstate autobahn",
        RESIDENTIAL: "residential residentialstreet residentialarea residentialroad",
        CITY: "citystreet citystreets city urban downtown street",
        TUNNEL: "tunnel tunnels",
        GAS_STATION: "gasstation gasstations petrolstation fuelstation fillingstation fuel",
        PARKING: "parkinglot parkinglots parking carpark parkingarea parkinggarage",
    }
)
_TOO_EXACT = {"noon", "midday", "afternoon", "midnight"}  # read, but never suggested
_SCENE_NAMES = {"scene", "scenes", "scenetype", "road", "roadtype", "street", "streettype"}
_YES, _NO = {"1", "true", "yes", "y"}, {"0", "false", "no", "n"}


@dataclass(frozen=True, eq=False)
class Labels:
    """One attribute: each image's value as text, and what the values that are recognised mean."""

    attribute: str
    values: list[str | None]
    meaning_of: dict[str, str]

    @cached_property
    def meanings(self) -> NDArray[np.str_]:
        """For each image; empty where its value is missing or not recognised."""
        return np.array([self.meaning_of.get(value or "", "") for value in self.values])

    @cached_property
    def _spellings(self) -> dict[str, str]:
        counts = Counter(value for value in self.values if value in self.meaning_of)
        rarest_first = sorted(map(str, counts), key=lambda value: (counts[value], value))
        return {self.meaning_of[v]: v for v in rarest_first if column_key(v) not in _TOO_EXACT}

    def has(self, meaning: str) -> bool:
        return meaning in self.meaning_of.values()

    def spelt(self, meaning: str) -> str | None:
        """The dataset's commonest word for it; if it has none, a plain one in the same case."""
        if self.has(meaning):
            return self._spellings.get(meaning)
        for style in (str.lower, str.upper, str.capitalize):
            if all(style(value) == value for value in self._spellings.values()):
                return style(meaning)
        return meaning


def is_no_answer(value: str) -> bool:
    return column_key(value) in _NO_ANSWER or value.strip() in ("", "?", "-")


def times_of_day(dataset: Dataset) -> list[Labels]:
    """The attributes with a word for day or night, and those like `is_night` of yes and no."""
    found = []
    for name in dataset.attributes:
        labels = _read(dataset, name, _TIMES)
        named = _TIMES.get(column_key(name).removeprefix("is"))
        if named in (DAY, NIGHT) and not labels.has(DAY) and not labels.has(NIGHT):
            opposite = DAY if named == NIGHT else NIGHT
            labels = _read(dataset, name, dict.fromkeys(_YES, named) | dict.fromkeys(_NO, opposite))
            if labels.has(DAY) and labels.has(NIGHT):
                found.append(labels)
        elif labels.has(DAY) or labels.has(NIGHT):
            # `rain`, `fog` and `night` are kinds of trouble, and `day` is not one of them.
            known = np.count_nonzero(labels.meanings)
            if (labels.has(DAY) and labels.has(NIGHT)) or known == dataset.images[name].count():
                found.append(labels)
    return found


def scenes(dataset: Dataset) -> list[Labels]:
    """The attributes with words for two scenes, or for one if they are named like `scene`."""
    found = []
    for name in dataset.attributes:
        labels = _read(dataset, name, _SCENES)
        is_named = column_key(name) in _SCENE_NAMES
        kinds = set(labels.meaning_of.values())
        if (is_named and kinds) or len(kinds - {UNDEFINED}) > 1:
            found.append(labels)
    return found


def _read(dataset: Dataset, name: str, words: Mapping[str, str]) -> Labels:
    column = conditions(dataset, name).cast(pl.String)
    meaning_of = {}
    for value in column.drop_nulls().unique():
        if meaning := UNDEFINED if is_no_answer(value) else words.get(column_key(value)):
            meaning_of[value] = meaning
    return Labels(name, column.to_list(), meaning_of)
