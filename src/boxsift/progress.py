"""Progress, with the time left, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each number of finished steps. Quick tasks print nothing."""

    from tqdm import tqdm

    # A log file gets a line now and then; a terminal gets a live bar.
    interval = 0.2 if sys.stderr.isatty() else 15
    with tqdm(desc=task, total=total, delay=1, mininterval=interval, smoothing=0.05) as bar:
        yield bar.update


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
