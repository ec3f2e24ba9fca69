"""Progress, with the time left, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(task: str, total: int, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each number of finished steps. Quick tasks print nothing."""
    from tqdm import tqdm

    # A log file gets a line now and then; a terminal or a notebook gets a live bar.
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15
    # Jobs finish in bursts, so the time left comes from the mean speed and not the latest.
    with tqdm(
        desc=task, total=total, initial=done, delay=1, mininterval=interval, miniters=1, smoothing=0
    ) as bar:
        yield bar.update


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
