"""Label maps: which pooled class each class of a source becomes.

A map is a dict from a class's `key` to a pooled class, or to None for a class that is dropped.
`SOURCE:key` holds for one source only, and `*` for every class that is not listed.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike

import polars as pl

from boxsift.analyses.pooling.vehicles import VAGUE, VEHICLES
from boxsift.dataset.model import Dataset, Problem
from boxsift.errors import BoxsiftError
from boxsift.formats.loading import load
from boxsift.wording import counted

LabelMap = dict[str, str | None]
ANY = "*"  # as a class: all that are not listed; as a pooled class: keep the name


def key(name: str) -> str:
    """`OtherVehicle`, `other vehicle` and `other_vehicle` are one class."""
    return re.sub(r"[\s_:-]+", "", unicodedata.normalize("NFC", name).casefold()) or name


def rule_key(name: str, source: str | None = None) -> str:
    """The entry of a map for a class, in one source or in all."""
    return f"{source}:{key(name)}" if source else key(name)


def vehicle_map() -> LabelMap:
    """The built-in map."""
    return dict.fromkeys(map(key, VEHICLES), "vehicle")


def without_strangers(rules: LabelMap, sources: Mapping[str, Dataset]) -> LabelMap:
    """Under the built-in map, `other` is a vehicle only in a source that is mostly of vehicles."""
    if rules != vehicle_map():
        return rules
    rules = dict(rules)
    for source, dataset in sources.items():
        named = [key(name) for name in dataset.classes if key(name) not in VAGUE]
        if sum(name in rules for name in named) * 2 <= len(named):
            rules |= {rule_key(name, source): None for name in VAGUE}
    return rules


def inherited(rules: LabelMap, parents: Mapping[str, str]) -> LabelMap:
    """A rule for a whole dataset also holds for each source that is a part of it."""
    rules = dict(rules)
    for entry, pooled in list(rules.items()):
        whole, _, name = entry.partition(":")
        for source, parent in parents.items():
            if name and parent == whole:
                rules.setdefault(f"{source}:{name}", pooled)
    return rules


def outcomes(rules: Mapping[str, str | None], names: Iterable[str], source: str = "") -> LabelMap:
    """What becomes of each class name. One that no rule covers stays if it is a pooled class."""
    pooled = {key(name): name for name in rules.values() if name not in (None, ANY) and name}

    def outcome(name: str) -> str | None:
        for entry in (rule_key(name, source), key(name)):
            if entry in rules:
                return name if rules[entry] == ANY else rules[entry]
        rest = pooled.get(key(name)) or rules.get(rule_key(ANY, source), rules.get(ANY))
        return name if rest == ANY else rest

    return {name: outcome(name) for name in names}


def settle(rules: LabelMap, sources: Mapping[str, Dataset]) -> tuple[LabelMap, list[str]]:
    """The map to store with a pool of these sources, and the pool's classes.

    Each pooled class gets one spelling, the first. The map then names every class that was met,
    so that a later target is treated as the sources were.
    """
    spellings: dict[str, str] = {}
    for name in rules.values():
        if name and name != ANY:
            spellings.setdefault(key(name), name)
    stored: LabelMap = {}
    used = set()
    for source, dataset in sources.items():
        for name, pooled in outcomes(rules, dataset.classes, source).items():
            pooled = pooled and spellings.setdefault(key(pooled), pooled)
            used.add(pooled)
            general = rules.get(key(name), stored.get(key(name), pooled))
            stored[key(name)] = general = name if general == ANY else general
            if (general and key(general)) != (pooled and key(pooled)):
                stored[rule_key(name, source)] = pooled
    for source, dataset in sources.items():
        # What an earlier pool made of a class goes on to what becomes of that.
        becomes = outcomes(rules, dataset.classes, source)
        for entry, earlier in (dataset.label_map or {}).items():
            if earlier and ":" not in entry and entry not in rules:
                stored.setdefault(entry, becomes.get(earlier))
    classes = [name for name in spellings.values() if name in used]
    kept = {key(name): name for name in classes}
    settled = {
        entry: pooled and kept.get(key(pooled)) for entry, pooled in (rules | stored).items()
    }
    return settled, classes


def relabel(dataset: Dataset, becomes: LabelMap, classes: Sequence[str]) -> Dataset:
    """The dataset with each class replaced by what it `becomes`, one of `classes` or nothing.

    A pooled class of which the dataset has no box is unlabelled in all its images: nobody looked
    for it there, whatever its list of classes says.
    """
    kept = {name: pooled for name, pooled in becomes.items() if pooled}
    pooled = pl.col("class").replace_strict(kept, default=None, return_dtype=pl.String)
    boxes = dataset.boxes.filter(pl.col("class").is_null() | pooled.is_not_null())
    boxes = boxes.with_columns(pooled).drop("extra", strict=False)
    found = set(boxes["class"].unique())
    never = [name for name in classes if name not in found]
    earlier = pl.element().replace_strict(kept, default=None, return_dtype=pl.String).drop_nulls()
    unlabelled = pl.concat_list(
        pl.col("unlabelled").list.eval(earlier), pl.lit(never, pl.List(pl.String))
    ).list.unique(maintain_order=True)
    return replace(
        dataset,
        images=dataset.images.with_columns(unlabelled),
        boxes=boxes,
        classes=tuple(classes),
        class_ids=tuple(range(1, len(classes) + 1)),
        extra={},
    )


def matched_classes(dataset: Dataset, pooled: Dataset) -> LabelMap:
    """The class of `pooled` for each of `dataset`: by its map or, if it has none, by name."""
    if pooled.label_map is None:
        by_key = {key(name): name for name in pooled.classes}
        return {n: n if n in pooled.classes else by_key.get(key(n)) for n in dataset.classes}
    already = dataset.label_map == pooled.label_map
    becomes = outcomes({ANY: ANY} if already else pooled.label_map, dataset.classes)
    return {name: new if new in pooled.classes else None for name, new in becomes.items()}


def apply_pool_map(
    data: Dataset | str | PathLike[str], pool: Dataset | str | PathLike[str]
) -> Dataset:
    """`data` under the classes of `pool`, by the map that the pool was made with.

    Classes that the map does not cover are dropped, and listed in `problems`.

    >>> target = apply_pool_map("my-street-images", "vehicle-pool")
    """
    dataset, pooled = load(data), load(pool)
    if pooled.label_map is None:
        raise BoxsiftError(f"{pooled.root} has no label map. Make it with `boxsift pool`.")
    becomes = matched_classes(dataset, pooled)
    counts = dict(dataset.boxes["class"].value_counts().iter_rows())
    dropped = [
        Problem(".", f"{counted(counts[name], 'box')} of {name!r}, not in the pool's map: dropped")
        for name in dataset.classes
        if not becomes[name] and name in counts
    ]
    return replace(
        relabel(dataset, becomes, pooled.classes),
        class_ids=pooled.class_ids,
        label_map=pooled.label_map,
        problems=(*dropped, *dataset.problems),
    )
