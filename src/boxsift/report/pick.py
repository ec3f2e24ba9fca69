"""The section of `pick`."""

from boxsift.analyses.picking.results import Pick
from boxsift.dataset.model import Dataset
from boxsift.report.frame import Section, section
from boxsift.report.gallery import ACROSS, first_examples

_MOST_ROWS, _PICTURED = 120, 2 * ACROSS
_LONGEST_BAR = 4  # times what a random set holds


def pick_section(result: Pick, dataset: Dataset) -> Section:
    export = result.dataset()
    rows = [export.images["image"].index_of(image) for image in result.images[:_PICTURED]]
    contents = [each for each in result.worth_showing(_MOST_ROWS) if each.at_random]
    return section(
        "pick",
        "Picks",
        dataset.root,
        trainer=result.check.trainer if result.check else None,
        result=result,
        examples=first_examples(export, [row for row in rows if row is not None], _PICTURED),
        contents=contents,
        longest=min(max([2.0, *(each.picked / each.at_random for each in contents)]), _LONGEST_BAR),
    )
