"""Spreads jobs that spend their time outside Python, in codecs or kernels, over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from boxsift.progress import progress

Job = TypeVar("Job")
Answer = TypeVar("Answer")
_MOST_FOR_FILES, _FILES_AT_ONCE = 16, 32  # more threads would only wait for Python's lock


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(
    function: Callable[[Job], Answer], jobs: Sequence[Job], most: int | None = None
) -> Iterator[Answer]:
    """The answers in order, from `most` threads at most. A lone job starts no thread."""
    threads = min(core_count(), len(jobs), most or len(jobs))
    if threads < 2:
        yield from map(function, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, jobs)


def in_chunks(function: Callable[[Job], Answer], files: Sequence[Job]) -> Iterator[list[Answer]]:
    """For a short job on each of many files: the answers for a few at a time."""
    length = max(1, min(_FILES_AT_ONCE, len(files) // (4 * _MOST_FOR_FILES)))
    chunks = [files[part] for part in stretches(len(files), length)]
    return on_all_cores(lambda chunk: list(map(function, chunk)), chunks, _MOST_FOR_FILES)


def for_each(task: str, function: Callable[[Job], Answer], files: Sequence[Job]) -> list[Answer]:
    """All the answers of `in_chunks`, with progress."""
    answers: list[Answer] = []
    with progress(task, len(files)) as advance:
        for chunk in in_chunks(function, files):
            answers += chunk
            advance(len(chunk))
    return answers


def stretches(count: int, length: int) -> list[slice]:
    return [slice(start, min(count, start + length)) for start in range(0, count, length)]
