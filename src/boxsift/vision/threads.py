"""Jobs side by side: answers in order, only so many of them waiting, and a quick stop."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

MOST_WORKERS = 16  # in one process; beyond this, threads only wait for Python's lock
_WAITING = 32  # answers that may wait for their reader, beyond two for each thread
_own = threading.local()

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Kit = Callable[[], AbstractContextManager[Any]]  # sets up a tool for many jobs, once in a process


@dataclass(frozen=True)
class Crew:
    """Workers that each have the tool of one `Kit`, in this process or on a cluster.

    Kits, functions, jobs and answers must be fit to pickle.
    """

    size: int  # how many jobs run at once
    spread: Spread  # a `map` in this process, with a thread for each of those
    do: Callable[[Callable[[Any, Any], Any], Any], Any]  # waits for one `function(tool, job)`

    def map(self, function: Callable[[Any, Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        return self.spread(partial(self.do, function), jobs)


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
