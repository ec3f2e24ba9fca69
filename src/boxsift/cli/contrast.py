"""`boxsift contrast`."""

from typing import Annotated, Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import RELEVANCE, TRAINING, Data, Out, experiment_option

_OPTIONS = {
    "by": RELEVANCE["by"],
    "measured": RELEVANCE["measured"],
    "relevance": experiment_option(
        bool, "Also train, to show whether each value is needed. Takes minutes.", "--relevance"
    ),
} | TRAINING


def contrast(data: Data, out: Out = None, **options: Annotated[Any, _OPTIONS]) -> Result:
    """Test which conditions look different. With --out, also draw the embedding map."""
    return boxsift.contrast(data, out=out, **options)
