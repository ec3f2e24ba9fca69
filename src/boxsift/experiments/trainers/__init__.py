"""What turns a trial into detections. Each kind of trainer is a module here."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from boxsift.errors import BoxsiftError
from boxsift.experiments.trainers.base import Trainer

TRAINERS = ("probe", "detector")  # the first is the default

TrainerChoice = str | Callable[..., Any] | Trainer | None


def trainer_named(choice: TrainerChoice) -> Trainer:
    """`KIND` or `KIND:ARGUMENT`. The module of that kind has a `named(argument)`."""
    if isinstance(choice, Trainer):
        return choice
    kind, _, argument = str(choice or TRAINERS[0]).strip().partition(":")
    if kind.lower() not in TRAINERS:
        raise BoxsiftError(f"--trainer is {kind!r}; it must be one of {', '.join(TRAINERS)}.")
    return import_module(f"{__name__}.{kind.lower()}").named(argument)
