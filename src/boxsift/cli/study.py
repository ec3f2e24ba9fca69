"""`boxsift study`."""

from typing import Annotated, Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import RELEVANCE, Data, Out


def study(data: Data, out: Out = None, **options: Annotated[Any, RELEVANCE]) -> Result:
    """What should I train on? Measure it, and write a report. The main job."""
    return boxsift.study(data, out=out, **options)
