"""What turns a trial into detections. Each kind of trainer is a module here."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from boxsift.errors import BoxsiftError
from boxsift.experiments.trainers.base import Trainer

# Each kind, and what follows its colon. Its module has a `named(argument)`.
TRAINERS = {
    "probe": None,
    "detector": None,
    "ultralytics": "MODEL",
    "command": "LINE",
}

TrainerChoice = str | Callable[..., Any] | Trainer | None


def trainer_named(choice: TrainerChoice) -> Trainer:
    """`KIND`, `KIND:ARGUMENT` or a function. A choice that cannot run here is refused."""
    if isinstance(choice, Trainer):
        return choice
    if callable(choice):
        from boxsift.experiments.trainers.function import FunctionTrainer

        return FunctionTrainer(choice)
    typed, _, argument = (part.strip() for part in str(choice or "probe").partition(":"))
    kind = typed.lower()
    forms = {each: f"{each}:{wanted}" if wanted else each for each, wanted in TRAINERS.items()}
    if kind not in TRAINERS:
        start = typed.partition(" ")[0]  # the rest of a command line may hold secrets
        raise BoxsiftError(f"--trainer is {start!r}; give one of {', '.join(forms.values())}.")
    if bool(argument) != bool(TRAINERS[kind]):
        fault = "takes nothing after a colon" if argument else "needs more"
        raise BoxsiftError(f"--trainer {kind} {fault}. Write it as {forms[kind]}.")
    return import_module(f"{__name__}.{kind}").named(argument)
