"""Reads very many small files, which is most of the work of loading a dataset."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_BATCH = 256
_THREADS = 16
_SLOW_DISK = 200e-6  # seconds of waiting for each file


def read_start(path: str, size: int) -> bytes:
    """Up to `size` bytes, without the buffer and the three system calls that `open` adds."""
    descriptor = os.open(path, _READ_ONLY)
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def map_files(read: Callable[[str], T], paths: Sequence[str]) -> Iterator[T]:
    """`map`, in threads once the disk is what takes the time.

    Threads are many times faster on a cold or network disk, and slower on cached files.
    """
    for start in range(0, len(paths), _BATCH):
        began, worked = time.perf_counter(), time.thread_time()
        results = list(map(read, paths[start : start + _BATCH]))
        elapsed, working = time.perf_counter() - began, time.thread_time() - worked
        yield from results
        if elapsed - working > max(_SLOW_DISK * _BATCH, 6 * working):
            batches = [paths[at : at + 32] for at in range(start + _BATCH, len(paths), 32)]
            with ThreadPoolExecutor(_THREADS) as threads:
                for batch in threads.map(lambda some: list(map(read, some)), batches):
                    yield from batch
            return
