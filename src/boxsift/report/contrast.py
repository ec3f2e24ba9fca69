"""The contrast test on a page: distances, the table beside relevance, and the embedding map."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from boxsift.analyses.conditions import images_by_condition
from boxsift.analyses.contrasting.results import Contrast, Map, by_distance
from boxsift.analyses.domains.results import Relevance
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.report import style
from boxsift.report.effects import MOST_ROWS, Axis
from boxsift.report.frame import Section, page, section
from boxsift.report.measured import measured_section

_MOST_MAPS, _MAP_WH, _MARGIN = 12, (800, 600), 12
_COLOURS = style.PALETTE[:6]  # yellow dots would hardly show


@dataclass(frozen=True)
class _Dots:
    name: str
    colour: str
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
    ranked = sorted(range(len(tested)), key=lambda at: by_distance(tested[at][0]))
    rows = [tested[at] for at in sorted(ranked[:MOST_ROWS])]
    reach = max([1.0, *(look.difference.high for look, _ in rows if look.difference)])
    ticks = [
        float(tick)
        for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, reach)
        if tick <= reach
    ]
    return section(
        "contrast",
        "What looks different",
        dataset.root,
        contrast=result,
        tested=len(tested),
        rows=rows,
        untested=[look for look in result.results if not look.difference],
        beside=relevance is not None,
        verdicts=Counter((look.verdict, finding.verdict) for look, finding in tested if finding),
        axis=Axis(-0.03 * reach, 1.03 * reach, ticks),
        maps={name: _dots(result.map, name) for name in list(result.map.values)[:_MOST_MAPS]},
        map_wh=_MAP_WH,
    )


def _dots(embedded: Map, attribute: str) -> list[_Dots]:
    """In the order of drawing: what has no colour of its own, then the commonest value first."""
    xy = embedded.xy * (1, -1)  # a page's y runs down
    xy = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0).clip(1e-12)
    xy = (xy * (np.array(_MAP_WH) - 2 * _MARGIN) + _MARGIN).round().astype(int)
    column = embedded.values[attribute]
    named = Counter(images_by_condition(column)).most_common(len(_COLOURS))
    marks = {name: (column == name).fill_null(False).to_numpy() for name, _ in named}
    rest = ~np.any([np.zeros(len(xy), bool), *marks.values()], axis=0)
    sets = [("other or none", "#BBBBBB", rest), *zip(marks, _COLOURS, marks.values(), strict=False)]
    return [
        _Dots(name, colour, "".join(f"M{x} {y}h0" for x, y in xy[which].tolist()))
        for name, colour, which in sets
        if which.any()
    ]
