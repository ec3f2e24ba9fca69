"""`boxsift stats`."""

from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data, Out, Overwrite


def stats(
    data: Data,
    sql: Annotated[
        str | None, Option(metavar="QUERY", help="A SELECT over the tables images and boxes.")
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> Result:
    """Count what is in a dataset, and list what is wrong in its files.

    With --out, also write the label database and plots of the distributions.
    """
    return boxsift.stats(data, sql=sql, out=out, overwrite=overwrite, **reading)
