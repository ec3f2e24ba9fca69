"""`boxsift affinity`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import SCREENING, Images, Overwrite, To, experiment_option, share
from boxsift.errors import BoxsiftError

_AFFINITY = {
    "by": experiment_option(str, "The attribute that names sources (source).", metavar="ATTRIBUTE"),
    "margin": experiment_option(float, "The AP50 that may be lost (2%: two points).", parser=share),
    "repeats": experiment_option(int, "Trainings of each set in the confirmation (5)."),
    "no_confirm": experiment_option(
        bool, "Keep sources by their shares, without testing the choice.", "--no-confirm"
    ),
    "confidence": experiment_option(
        float, "The score from which a detection is trusted without labels (0.3).", parser=share
    ),
    "sample": experiment_option(
        float, "Share of the pool to train on (all, up to about 8,000 images).", parser=share
    ),
} | SCREENING


def affinity(
    pool: Annotated[Path, Argument(metavar="POOL", help="An output of `boxsift pool`.")],
    target: Annotated[
        Path, Option(metavar="DATA", help="Images like those you will meet. Labels are optional.")
    ],
    target_where: Annotated[
        str | None, Option(metavar="CONDITION", help="Use only such images of the target.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Another detector's COCO results, to explain.")
    ] = None,
    class_ids: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose class ids that file has: target, pool or coco."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the kept sources and a report here.")
    ] = None,
    to: To = "coco",
    images: Images = True,
    overwrite: Overwrite = False,
    **options: Annotated[Any, _AFFINITY],
) -> Result:
    """Find which sources of a pool a target rests on, and which can go."""
    if options.pop("no_confirm", False) and options.setdefault("confirm", False):
        raise BoxsiftError("Give either --confirm or --no-confirm.")
    return boxsift.affinity(
        pool,
        target=target if target_where is None else boxsift.load(target, where=target_where),
        predictions=predictions,
        class_ids=class_ids,
        out=out,
        to=to,
        images=images,
        overwrite=overwrite,
        **options,
    )
