"""What turns a trial into detections. Each trainer is a module here with two names.

`CODE` lists the source files that decide its answers. `prepared(lab, rows)` does what all trials
on those images share, and yields a function from a trial to its detections in the lab's input
pixels, which threads may call at once.
"""

from importlib import import_module
from types import ModuleType

from boxsift.errors import BoxsiftError

TRAINERS = ("probe", "detector")  # the first is the default


def trainer_named(name: str | None) -> ModuleType:
    name = (name or TRAINERS[0]).strip().lower()
    if name not in TRAINERS:
        raise BoxsiftError(f"--trainer is {name!r}; it must be one of {', '.join(TRAINERS)}.")
    return import_module(f"{__name__}.{name}")
