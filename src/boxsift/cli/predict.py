"""`boxsift predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import Data, Device, ReplaceFile, Size

_OPTIONS = {
    "min_score": Annotated[float | None, Option(help="Leave out lower scores (0.003).")],
    "most": Annotated[int | None, Option(help="Detections in one image (100).")],
    "size": Size,
    "device": Device,
}


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `boxsift train` wrote.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The COCO results file to write.")],
    overwrite: ReplaceFile = False,
    **options: Annotated[Any, _OPTIONS],
) -> Result:
    """Write a trained detector's boxes as COCO results."""
    return boxsift.predict(model, data, out=out, overwrite=overwrite, **options)
