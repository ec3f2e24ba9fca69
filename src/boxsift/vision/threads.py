"""A `map` over threads that stays a bounded way ahead of its reader, and stops when it does."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

Spread = Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]

_WAITING = 32  # answers that may wait for their reader, beyond two for each thread
_own = threading.local()


@contextmanager
def thread_pool(count: int, start: Callable[[], object]) -> Iterator[ThreadPoolExecutor]:
    """Each thread first calls `start`. Leaving the block asks the jobs under way to stop."""
    stopping = threading.Event()

    def begin() -> None:
        _own.stopping = stopping
        start()

    pool = ThreadPoolExecutor(count, "boxsift", begin)
    try:
        yield pool
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def threads(count: int, start: Callable[[], object] = lambda: None) -> Iterator[Spread]:
    """Yield a `map` whose answers come in order."""

    def spread(function: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        queued: deque[Future[Any]] = deque()
        for job in jobs:
            queued.append(pool.submit(function, job))
            if len(queued) >= 2 * count + _WAITING:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()

    with thread_pool(count, start) as pool:
        yield spread


def stop_if_asked() -> None:
    """Long jobs call this often, so that Ctrl-C need not wait for them."""
    if (stopping := getattr(_own, "stopping", None)) and stopping.is_set():
        raise CancelledError
