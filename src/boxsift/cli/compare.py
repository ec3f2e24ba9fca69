"""`boxsift compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import SCREENING, Data, Out

_SAMPLERS = "powerset (A1), most_instances (A2), iterative (A3) or pick. May be repeated (all)."


def compare(
    data: Data,
    budget: Annotated[
        str | None, Option(metavar="N|N%", help="Images in each sample (50%, or as the lists).")
    ] = None,
    samplers: Annotated[
        list[str] | None, Option("--sampler", metavar="NAME", help=_SAMPLERS)
    ] = None,
    lists: Annotated[
        list[Path] | None,
        Option("--list", metavar="FILE", help="Your own list of images. May be repeated."),
    ] = None,
    folds: Annotated[int, Option(metavar="K", help="Trainings for each sampler.")] = 10,
    relevance: Annotated[
        Path | None, Option(metavar="FILE", help="The results.json of relevance or study.")
    ] = None,
    merge: Annotated[
        bool, Option(help="Merge the values that have no effect, running relevance if need be.")
    ] = True,
    out: Out = None,
    **options: Annotated[Any, SCREENING],
) -> Result:
    """Measure which way of sampling a training set trains the best detector."""
    return boxsift.compare(
        data,
        budget=budget,
        samplers=samplers or None,
        lists=lists or (),
        folds=folds,
        relevance=relevance,
        merge=merge,
        out=out,
        **options,
    )
