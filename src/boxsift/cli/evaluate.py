"""`boxsift evaluate`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
    with _hidden("scipy.linalg"):  # Numba would take a tenth of the time to load it, for nothing.
        return boxsift.evaluate(data, predictions, by=by, class_ids=class_ids, **reading)


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Importing the module fails meanwhile, as if it were not installed, unless it is loaded."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(module, None)
    try:
        yield
    finally:
        if modules[module] is None:
            del modules[module]
