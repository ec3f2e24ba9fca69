"""The section of `curve`."""

from boxsift.analyses.curve import Curve
from boxsift.dataset.model import Dataset
from boxsift.report.axis import Axis
from boxsift.report.frame import Section, section


def curve_section(result: Curve, dataset: Dataset) -> Section:
    highest = max(0.01, *(point.ap50 for point in result.points))
    return section(
        "curve",
        "More data",
        dataset.root,
        trainer=result.trainer,
        result=result,
        across=Axis(-0.3, len(result.points) - 0.7, []),  # a step is a doubling
        up=Axis.over(0, 100 * highest, steps=5, room=0),
    )
