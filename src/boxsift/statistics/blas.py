"""Keeps matrix products from starting threads of their own."""

from collections.abc import Callable, Iterator, Sequence

from threadpoolctl import threadpool_limits

from boxsift.cores import Answer, Job, on_all_cores


def one_core_each(function: Callable[[Job], Answer], jobs: Sequence[Job]) -> Iterator[Answer]:
    """As `on_all_cores`, for jobs whose answers must not depend on how many cores there are."""
    if len(jobs) < 2:  # finding the libraries takes longer than such a job
        yield from map(function, jobs)
        return
    with threadpool_limits(1, "blas"):
        yield from on_all_cores(function, jobs)
