"""`boxsift curve`."""

from typing import Annotated, Any

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import SCREENING, Data, Out, experiment_option, share

_OPTIONS = {
    "most": experiment_option(int, "The most images to train on (5,000).", metavar="N"),
    "margin": experiment_option(
        float, "A gain surely under this is 'levelled off' (1%: one point).", parser=share
    ),
} | SCREENING


def curve(data: Data, out: Out = None, **options: Annotated[Any, _OPTIONS]) -> Result:
    """Measure whether more data would help: AP50 at several training sizes."""
    return boxsift.curve(data, out=out, **options)
