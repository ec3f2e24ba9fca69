"""The section and the page of `compare`."""

from matplotlib.ticker import MaxNLocator

from boxsift.analyses.comparing.results import METRICS, VALIDATION_SETS, Compare
from boxsift.dataset.model import Dataset
from boxsift.dataset.problems import counted
from boxsift.report.effects import Axis
from boxsift.report.frame import Section, page, section

_MOST_ROWS = 40


def compare_section(result: Compare, dataset: Dataset) -> Section:
    entries = result.results[:_MOST_ROWS]
    ends = [end for e in entries if e.effect for end in (e.effect.low, e.effect.high)]
    low, high = min([-0.005, *ends]), max([0.005, *ends])
    ticks, room = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high), (high - low) / 20
    axis = Axis(low - room, high + room, [float(tick) for tick in ticks if low <= tick <= high])
    return section(
        "compare", "Samplers", dataset.root, result=result, entries=entries, axis=axis,
        metrics=METRICS, sets=VALIDATION_SETS,
    )  # fmt: skip


def compare_page(result: Compare, dataset: Dataset) -> str:
    counts = len(result.results), result.budget, result.folds
    facts = " · ".join(map(counted, counts, ("sampler", "image", "fold")))
    sections = [compare_section(result, dataset)]
    return page("compare", dataset.root.resolve().name, facts, dataset.root, sections)
