"""`boxsift stats`."""

from typing import Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data


def stats(
    data: Data,
    **reading: Any,
) -> Result:
    """Count the images, boxes, classes and attributes, and list what is wrong in the files."""
    return boxsift.stats(data, **reading)
