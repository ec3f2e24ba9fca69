"""`pool`: many datasets under one label set, after section 3 of Becker and others."""

import re
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Unpack

from boxsift.analyses.arguments import check_seed, require
from boxsift.analyses.pooling.aligning import Settings, align
from boxsift.analyses.pooling.cutting import Cutter
from boxsift.analyses.pooling.label_map import inherited, settle, without_strangers
from boxsift.analyses.pooling.map_file import MapChoice, read_map
from boxsift.analyses.pooling.merging import merge
from boxsift.analyses.pooling.parting import part_sources
from boxsift.analyses.pooling.slicing import Patches
from boxsift.analyses.pooling.summary import Pool, cautions, class_outcomes, summarise_source
from boxsift.analyses.stats import count
from boxsift.dataset.model import Dataset
from boxsift.errors import BoxsiftError
from boxsift.files import atomic_folder
from boxsift.formats.loading import ReadOptions, load
from boxsift.formats.writers.exporting import check_format, export
from boxsift.wording import listed

_Choice = str | Collection[str]


def pool(
    sources: Mapping[str, Dataset | str | PathLike[str]],
    *,
    out: str | PathLike[str],
    map: MapChoice = None,
    to: str = "coco",
    slice: _Choice = "auto",
    thin: _Choice = "auto",
    every: int = 20,
    patch_size: int | tuple[int, int] = (600, 800),
    overlap: float = 0.1,
    seed: int = 0,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Pool:
    """Merge datasets into the folder `out`. The attribute `source` holds each one's name.

    `map` is `"vehicle"`, a map file or a dict; without it, classes of the same name are joined.
    `slice` says which sources are cut into patches, and `thin` which keep only one video frame
    in `every`: `"auto"`, `"all"`, `"none"`, or their names. Ignore regions are painted grey.
    The reading options of `boxsift.load` apply to every source. FLIR's two cameras, and the
    sources of an earlier pool, stay apart as `NAME-thermal` and the like.

    >>> pool({"street": "kitti", "drone": "visdrone"}, out="vehicles", map="vehicle")
    """
    _check_names(sources)
    check_seed(seed)
    require("every", every, every >= 1, "at least 1")
    sides = (patch_size, patch_size) if isinstance(patch_size, int) else patch_size
    to, patches, out = check_format(to), Patches(*sides, overlap), Path(out).expanduser()
    loaded, parents = part_sources({name: load(data, **reading) for name, data in sources.items()})
    sliced, thinned = _chosen("slice", slice, parents), _chosen("thin", thin, parents)
    met = list(dict.fromkeys(name for dataset in loaded.values() for name in dataset.classes))
    rules = inherited(without_strangers(read_map(map, _names(parents), met), loaded), parents)
    stored, classes = settle(rules, loaded)
    if not classes:
        cause = f"the map keeps none of {listed(met, 20)}" if met else "no source has labels"
        raise BoxsiftError(f"The pool would have no class: {cause}.")
    settings = Settings(stored, classes, to, every, patches, seed)
    roots = [dataset.root for dataset in loaded.values()]
    with atomic_folder(out, sources=roots, overwrite=overwrite) as folder:
        parts = [
            align(name, dataset, settings, slice=sliced[name], thin=thinned[name])
            for name, dataset in loaded.items()
        ]
        pooled = merge({part.name: part.patches for part in parts}, stored)
        written = export(pooled, to, folder, Cutter({part.name: part.whole for part in parts}))
    return Pool(
        **vars(count(written.dataset)),
        out=out,
        notes=(*cautions(written.dataset), *written.notes),
        sources=tuple(summarise_source(part, written.dataset) for part in parts),
        mapping=tuple(outcome for part in parts for outcome in class_outcomes(part)),
    )


def _check_names(sources: Mapping[str, object]) -> None:
    if not isinstance(sources, Mapping) or not sources:
        raise BoxsiftError("Give each source a name, as in {'street': DATA, 'drone': DATA}.")
    for name in sources:
        if not isinstance(name, str) or not re.fullmatch(r"\w([\w .+-]{0,58}\w)?", name):
            raise BoxsiftError(
                f"{name!r} cannot name a source: use up to 60 letters, digits and inner hyphens."
            )


def _names(parents: Mapping[str, str]) -> list[str]:
    """What an option or a rule may call a source: its own name, or that of its whole dataset."""
    return list(dict.fromkeys([*parents.values(), *parents]))


def _chosen(option: str, choice: _Choice, parents: Mapping[str, str]) -> dict[str, bool | None]:
    """Whether to do it to each source. None leaves that to what the source is like."""
    words = {"auto": None, "all": True, "none": False}
    if isinstance(choice, str) and choice in words:
        return dict.fromkeys(parents, words[choice])
    chosen = {name.strip() for name in (choice.split(",") if isinstance(choice, str) else choice)}
    names = _names(parents)
    if unknown := chosen - set(names):
        raise BoxsiftError(
            f"--{option} {min(unknown)}: give auto, all, none, or some of {', '.join(names)}."
        )
    return {name: name in chosen or parent in chosen for name, parent in parents.items()}
