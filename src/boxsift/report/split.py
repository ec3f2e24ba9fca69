"""The section of a page that shows a split and how balanced it is."""

from boxsift.analyses.splitting.results import GROUPS_TO_BALANCE, Split
from boxsift.dataset.model import Dataset
from boxsift.report.frame import Section, section

_MOST_ROWS, _MOST_COLUMNS = 200, 10


def split_section(result: Split, dataset: Dataset) -> Section:
    dealt = [name for name, part in result.parts.items() if part.wanted]
    return section(
        "split",
        "Split",
        dataset.root,
        split=result,
        rows=result.worth_showing(_MOST_ROWS),
        columns=dealt[:_MOST_COLUMNS],
        parts_left_out=len(dealt[_MOST_COLUMNS:]),
        enough=GROUPS_TO_BALANCE,
    )
