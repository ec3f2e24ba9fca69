"""Ways to draw a training set. Each is a module here with two names.

`TITLE` is what people read. `sample(stock, candidates, size, random)` gives exactly `size`
different rows of `candidates`, which number at least that.
"""

from importlib import import_module
from types import ModuleType

# The first is the one that the others are measured against.
SAMPLERS = (
    "random",
    "powerset",
    "most_instances",
    "iterative",
    "pick",
)


def sampler_named(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
