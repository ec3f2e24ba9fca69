"""`boxsift audit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import TRAINING, Data
from boxsift.errors import BoxsiftError

_OUT = "Where the findings and your decisions are kept (boxsift-NAME)."
_CHECKS = "Only these: duplicates, time-of-day, scene, attributes, boxes."
_FAIL_ON = (
    "Exit with 1 on leaks, duplicates, relabels, boxes or problems, unless rejected in a review. "
    "Runs only the checks that this needs. May be repeated."
)


def audit(
    data: Data,
    osm: Annotated[
        Path | None, Option(metavar="FILE", help="An OpenStreetMap extract, to check the scene.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Your own detector's, to check the boxes.")
    ] = None,
    checks: Annotated[list[str] | None, Option(metavar="NAME,...", help=_CHECKS)] = None,
    fail_on: Annotated[list[str] | None, Option(metavar="KIND", help=_FAIL_ON)] = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Change a rule for duplicates. May be repeated."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT)] = None,
    **options: Annotated[Any, TRAINING],
) -> Result:
    """Find duplicates, leaks between splits, and wrong labels and boxes."""
    return boxsift.audit(
        data,
        osm=osm,
        predictions=predictions,
        checks=checks,
        fail_on=fail_on,
        thresholds=dict(map(_threshold, threshold or ())),
        out=out,
        **options,
    )


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise BoxsiftError(
            f"--threshold {text!r} is not a name and a number, such as ride_seconds=90.5."
        ) from None
