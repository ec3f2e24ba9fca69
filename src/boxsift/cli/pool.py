"""`boxsift pool`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Overwrite, RequiredOut, Seed, To
from boxsift.errors import BoxsiftError

_WHICH = "auto, all, none, or names with commas between."


def pool(
    sources: Annotated[list[str], Argument(metavar="NAME=DATA", help="The datasets to merge.")],
    out: RequiredOut,
    map: Annotated[
        str | None,
        Option(
            metavar="vehicle|FILE",
            help="What each class becomes. Without it, classes of one name are joined.",
        ),
    ] = None,
    to: To = "coco",
    slice: Annotated[str, Option(metavar="WHICH", help=f"Sources to slice: {_WHICH}")] = "auto",
    thin: Annotated[str, Option(metavar="WHICH", help=f"Video to thin: {_WHICH}")] = "auto",
    every: Annotated[int, Option(min=1, help="Keep one video frame in this many.")] = 20,
    patch_size: Annotated[str, Option(metavar="MIN-MAX", help="In pixels.")] = "600-800",
    overlap: Annotated[float, Option(help="The share by which patches overlap.")] = 0.1,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> Result:
    """Merge datasets under one label set, each image keeping its source."""
    if not (sizes := re.fullmatch(r"([0-9]{1,6})(?:[-–,:]([0-9]{1,6}))?", patch_size.strip())):
        raise BoxsiftError(f"--patch-size {patch_size}: give pixels, such as 640 or 600-800.")
    return boxsift.pool(
        _by_name(sources),
        out=out,
        map=map,
        to=to,
        slice=slice,
        thin=thin,
        every=every,
        patch_size=(int(sizes[1]), int(sizes[2] or sizes[1])),
        overlap=overlap,
        seed=seed,
        overwrite=overwrite,
        **reading,
    )


def _by_name(sources: list[str]) -> dict[str, str]:
    """A bare path is named after its last part."""
    named: dict[str, str] = {}
    for source in sources:
        name, equals, data = source.partition("=")
        if not equals:
            name, data = Path(source).resolve().name, source
        if not data:
            raise BoxsiftError(f"{source!r} names no dataset. Give NAME=DATA, without spaces.")
        if name in named:
            raise BoxsiftError(f"Two sources are called {name!r}. Give each its own NAME=DATA.")
        named[name] = data
    return named
