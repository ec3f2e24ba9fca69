"""`boxsift relevance`."""

from typing import Annotated, Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import RELEVANCE, Data, Out


def relevance(data: Data, out: Out = None, **options: Annotated[Any, RELEVANCE]) -> Result:
    """Measure which conditions, such as night or rain, must be in the training data."""
    return boxsift.relevance(data, out=out, **options)
