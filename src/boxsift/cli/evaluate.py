"""`boxsift evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data


def evaluate(
    data: Data,
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="COCO results, or Scalabel frames with scores.")
    ],
    by: Annotated[
        list[str] | None,
        Option(metavar="ATTRIBUTE", help="Score by this attribute, not by all. May be repeated."),
    ] = None,
    class_ids: Annotated[
        str | None,
        Option(
            metavar="NUMBERING",
            help="How the detections number the classes: "
            "dataset, from-0, from-1, one-lower, one-higher or coco.",
        ),
    ] = None,
    **reading: Any,
) -> Result:
    """Score detections as COCO does: overall, and by class, size and attribute."""
    return boxsift.evaluate(data, predictions, by=by, class_ids=class_ids, **reading)
