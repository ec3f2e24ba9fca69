"""`boxsift review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Images, Overwrite, OwnTo

_ACCEPT = (
    "Accept the open leaks, duplicates, relabels, boxes or all, and open no page. A rule that "
    "guesses counts only if it is named itself. May be repeated."
)


def review(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of an audit or a study.")],
    accept: Annotated[list[str] | None, Option(metavar="KIND,...", help=_ACCEPT)] = None,
    export: Annotated[
        Path | None,
        Option("--export", "--out", metavar="OUT", help="Write a cleaned copy, and open no page."),
    ] = None,
    to: OwnTo = None,
    images: Images = True,
    overwrite: Overwrite = False,
    data: Annotated[
        Path | None, Option(metavar="PATH", help="Where the dataset is, if it has moved.")
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The page's port; 0 is any free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page, or only print its address.")] = True,
) -> Result:
    """Accept or reject an audit's findings in a local page, and export a cleaned copy."""
    return boxsift.review(
        folder,
        accept=accept,
        export=export,
        to=to,
        images=images,
        overwrite=overwrite,
        data=data,
        port=port,
        browser=browser,
    )
