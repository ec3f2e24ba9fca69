"""`boxsift pick`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import SCREENING, Data, Images, Out, Overwrite, OwnTo


def pick(
    data: Data,
    budget: Annotated[str, Option(metavar="N|N%", help="How many images, such as 500 or 25%.")],
    boxes: Annotated[bool, Option("--boxes", help="The budget counts boxes instead.")] = False,
    target: Annotated[
        Path | None, Option(metavar="DATA", help="Pick for images like these.")
    ] = None,
    condition: Annotated[
        list[str] | None,
        Option("--for", metavar="ATTRIBUTE=VALUE", help="Pick for this. May be repeated."),
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Choose which images without boxes to label next.")
    ] = False,
    labelled: Annotated[
        Path | None, Option(metavar="DATA", help="The same, with the labels so far kept here.")
    ] = None,
    check: Annotated[bool, Option(help="Check the picks against random sets.")] = True,
    out: Out = None,
    to: OwnTo = None,
    images: Images = True,
    overwrite: Overwrite = False,
    **options: Annotated[Any, SCREENING],
) -> Result:
    """Choose the best images for a budget, and check them against random ones."""
    return boxsift.pick(
        data,
        budget=budget,
        boxes=boxes,
        target=target,
        condition=condition,
        unlabelled=unlabelled,
        labelled=labelled,
        check=check,
        out=out,
        to=to,
        images=images,
        overwrite=overwrite,
        **options,
    )
