"""The section and the page of `compare`."""

from boxsift.analyses.comparing.results import METRICS, VALIDATION_SETS, Compare
from boxsift.dataset.model import Dataset
from boxsift.report.confirm import confirm_sections
from boxsift.report.effects import axis_for
from boxsift.report.frame import Section, page, section
from boxsift.wording import counted

_MOST_ROWS = 40


def compare_section(result: Compare, dataset: Dataset) -> Section:
    entries = result.results[:_MOST_ROWS]
    axis = axis_for([entry.effect for entry in entries if entry.effect])
    return section(
        "compare", "Samplers", dataset.root, trainer=result.trainer, result=result,
        entries=entries, axis=axis, metrics=METRICS, sets=VALIDATION_SETS,
    )  # fmt: skip


def compare_page(result: Compare, dataset: Dataset) -> str:
    counts = len(result.results), result.budget, result.folds
    facts = " · ".join(map(counted, counts, ("sampler", "image", "fold")))
    sections = [compare_section(result, dataset), *confirm_sections(result, dataset.root)]
    return page("compare", dataset.root.absolute().name, facts, dataset.root, sections)
