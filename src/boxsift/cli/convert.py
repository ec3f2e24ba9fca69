"""`boxsift convert`."""

from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data, Overwrite, RequiredOut, To


def convert(
    data: Data,
    to: To,
    out: RequiredOut,
    images: Annotated[bool, Option(help="Copy the images, or write only the labels.")] = True,
    overwrite: Overwrite = False,
    **reading: Any,
) -> Result:
    """Write a dataset in the format that your trainer reads."""
    return boxsift.convert(data, to=to, out=out, images=images, overwrite=overwrite, **reading)
