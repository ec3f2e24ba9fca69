"""Spreads many small array jobs over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config
from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def on_all_cores(function: Callable[[Job], Answer], jobs: Sequence[Job]) -> Iterator[Answer]:
    """The answers in order. Each job has one core, so they do not depend on how many there are."""
    if len(jobs) < 2:
        yield from map(function, jobs)
        return
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        yield from pool.map(function, jobs)


def stretches(count: int, length: int) -> list[slice]:
    return [slice(start, min(count, start + length)) for start in range(0, count, length)]
