"""`boxsift study`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import RELEVANCE, Data, Out, OwnTo

_STEPS = "audit, split, contrast, relevance, affinity, curve or pick"
_OPTIONS = {
    "target": Annotated[
        Path | None, Option(metavar="DATA", help="The images that the detector must work on.")
    ],
    "budget": Annotated[str | None, Option(metavar="N", help="Images to pick: N or N% (25%).")],
    "only": Annotated[list[str] | None, Option(metavar="STEP", help=f"Only these: {_STEPS}.")],
    "skip": Annotated[list[str] | None, Option(metavar="STEP", help="All steps but these.")],
    "osm": Annotated[
        Path | None, Option(metavar="FILE.pbf", help="An OpenStreetMap extract, to check scenes.")
    ],
    "to": OwnTo,
    "images": Annotated[
        bool | None, Option("--images/--no-images", help="Copy the picked images (the default).")
    ],
} | RELEVANCE


def study(data: Data, out: Out = None, **options: Annotated[Any, _OPTIONS]) -> Result:
    """What should I train on? Measure it, and write a report and a picked set. The main job."""
    return boxsift.study(data, out=out, **options)
