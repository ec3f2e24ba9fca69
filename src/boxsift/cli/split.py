"""`boxsift split`."""

from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data, Images, Out, Overwrite, OwnTo, Seed


def split(
    data: Data,
    ratios: Annotated[
        str | None, Option(metavar="TRAIN/VAL[/TEST]", help="Such as 70/20/10 (80/20).")
    ] = None,
    folds: Annotated[int | None, Option(metavar="K", help="Make this many folds instead.")] = None,
    out: Out = None,
    to: OwnTo = None,
    images: Images = True,
    resplit_test: Annotated[
        bool, Option("--resplit-test", help="Split an existing test split too.")
    ] = False,
    pixels: Annotated[
        bool, Option(help="Find copies and videos in the images, or trust the named groups.")
    ] = True,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> Result:
    """Split a dataset fairly: no group on two sides, and each part with its share of everything."""
    return boxsift.split(
        data,
        ratios=ratios,
        folds=folds,
        resplit_test=resplit_test,
        pixels=pixels,
        seed=seed,
        out=out,
        to=to,
        images=images,
        overwrite=overwrite,
        **reading,
    )
