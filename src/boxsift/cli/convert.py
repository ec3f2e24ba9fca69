"""`boxsift convert`."""

from typing import Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data, Images, Overwrite, RequiredOut, To


def convert(
    data: Data,
    to: To,
    out: RequiredOut,
    images: Images = True,
    overwrite: Overwrite = False,
    **reading: Any,
) -> Result:
    """Write a dataset in the format that your trainer reads."""
    return boxsift.convert(data, to=to, out=out, images=images, overwrite=overwrite, **reading)
