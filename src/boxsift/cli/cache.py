"""`boxsift cache`."""

from typing import Annotated

from typer import Argument

import boxsift
from boxsift.analyses.result import Result


def cache(
    action: Annotated[str | None, Argument(metavar="[clear]", help="Empty the cache.")] = None,
) -> Result:
    """Show what is cached and how large it is, or clear it."""
    return boxsift.cache(action)
