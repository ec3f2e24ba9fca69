"""`boxsift train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import boxsift
from boxsift.analyses.result import Result
from boxsift.cli.options import TRAINING, Data, ReplaceFile, experiment_option

_OPTIONS = {
    "epochs": experiment_option(float, "Passes over the images (12; at least 1,000 steps)."),
    "minutes": experiment_option(float, "Train for this long, in place of --epochs."),
    "batch": experiment_option(int, "Windows in a step (8 on a CPU, 32 on a GPU)."),
    "rate": experiment_option(float, "The learning rate (0.001)."),
    "loss_weights": experiment_option(
        str, "paper, or any of objectness, classes, box and affinity.", metavar="box=1,…"
    ),
    "mirror": experiment_option(bool, "Also train on mirror images.", "--mirror/--no-mirror"),
} | {name: option for name, option in TRAINING.items() if name not in ("trainer", "ray")}


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The safetensors file to write.")],
    affinity: Annotated[
        str | None,
        Option(
            metavar="ATTRIBUTE", help="What the affinity head learns (source, if there is one)."
        ),
    ] = None,
    no_affinity: Annotated[bool, Option("--no-affinity", help="Train no affinity head.")] = False,
    overwrite: ReplaceFile = False,
    **options: Annotated[Any, _OPTIONS],
) -> Result:
    """Fine-tune a detector and save it. An interrupted run goes on where it stopped."""
    head = not no_affinity and (affinity or True)
    return boxsift.train(data, out=out, affinity=head, overwrite=overwrite, **options)
