"""The command line: thin calls to the public functions.

Each command is the function of its own name in the module of its own name. Those modules are all
imported for `--help`, so they import nothing heavy: they reach the library as `boxsift.NAME`.
"""

from collections.abc import Sequence

from boxsift.cli.frame import build_app, run

# In the order that `--help` lists them.
COMMANDS = [
    "demo",
    "study",
    "stats",
    "audit",
    "review",
    "split",
    "contrast",
    "relevance",
    "curve",
    "pick",
    "compare",
    "pool",
    "affinity",
    "train",
    "predict",
    "evaluate",
    "convert",
    "cache",
]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Always ends by raising `SystemExit`."""
    run(build_app(COMMANDS), arguments)
