"""The contrast test on a page: distances, the table beside relevance, and the embedding map."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from boxsift.analyses.conditions import images_by_condition
from boxsift.analyses.contrasting.results import Contrast, Map, by_distance
from boxsift.analyses.domains.results import Relevance
from boxsift.dataset.model import Dataset
from boxsift.report.advice import confirmation_of
from boxsift.report.axis import Axis
from boxsift.report.effects import MOST_ROWS
from boxsift.report.frame import Section, page, section
from boxsift.report.measured import measured_section
from boxsift.report.style import COLOURS, PALETTE
from boxsift.wording import counted

_MOST_MAPS, _MAP_WH, _MARGIN = 12, (800, 600), 12
# Each value has a shape as well as a colour. These are strokes from a dot's centre.
_DOT = "h1"
_SHAPES = (
    "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",  # a disc
    "m-6 0h12m-6-6v12",  # a plus
    "m0-5 5 9h-10z",  # a triangle
    "m-5-5 10 10m0-10-10 10",  # a cross
    "m-5-5h10v10h-10z",  # a square
    "m0-7 7 7-7 7-7-7z",  # a diamond
)


@dataclass(frozen=True)
class _Dots:
    name: str
    colour: str
    shape: str
    path: str


def contrast_page(result: Contrast, dataset: Dataset) -> str:
    """The page of `boxsift contrast`. `dataset` has any measured attributes."""
    sections = [contrast_section(result, dataset)]
    if result.measured:
        sections.append(measured_section(dataset, result.unmeasured))
    facts = f"{counted(len(dataset), 'image')} · {counted(len(result.results), 'condition')}"
    return page("contrast", dataset.root.absolute().name, facts, dataset.root, sections)


def contrast_section(
    result: Contrast, dataset: Dataset, relevance: Relevance | None = None
) -> Section:
    """With `relevance`, each value's two verdicts stand side by side (the thesis's Table 12)."""
    relevance = relevance or result.relevance
    tested = [(look, finding) for look, finding in result.beside(relevance) if look.difference]
    helpful = [look for look, finding in tested if finding and finding.verdict == "helps"]
    ranked = sorted(range(len(tested)), key=lambda at: by_distance(tested[at][0]))
    rows = [tested[at] for at in sorted(ranked[:MOST_ROWS])]
    reach = max([1.0, *(look.difference.high for look, _ in rows if look.difference)])
    return section(
        "contrast",
        "Appearance",
        dataset.root,
        trainer=relevance.settings.trainer if relevance else None,
        contrast=result,
        tested=len(tested),
        rows=rows,
        untested=[look for look in result.results if not look.difference],
        confirmation_of=partial(confirmation_of, relevance),
        beside=relevance is not None,
        differing=sum(look.verdict == "differs" for look, _ in tested),
        helpful=Counter(look.verdict == "differs" for look in helpful),
        axis=Axis.over(0, reach, room=0.03),
        maps={name: _dots(result.map, name) for name in list(result.map.values)[:_MOST_MAPS]},
        map_wh=_MAP_WH,
    )


def _dots(embedded: Map, attribute: str) -> list[_Dots]:
    """In the order of drawing: what has no colour of its own, then the commonest value first."""
    xy = embedded.xy * (1, -1)  # a page's y runs down
    xy = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0).clip(1e-12)
    xy = (xy * (np.array(_MAP_WH) - 2 * _MARGIN) + _MARGIN).round().astype(int)
    column = embedded.values[attribute]
    named = Counter(images_by_condition(column)).most_common(len(_SHAPES))
    marks = {name: (column == name).fill_null(False).to_numpy() for name, _ in named}
    rest = ~np.any([np.zeros(len(xy), bool), *marks.values()], axis=0)
    sets = [
        ("other or none", COLOURS["grey"], _DOT, rest),
        *zip(marks, PALETTE, _SHAPES, marks.values(), strict=False),
    ]
    return [
        _Dots(name, colour, shape, "".join(f"M{x} {y}{shape}" for x, y in xy[which].tolist()))
        for name, colour, shape, which in sets
        if which.any()
    ]
