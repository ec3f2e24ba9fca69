"""A small array for each image, computed once for its contents and kept in the cache."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.progress import progress

_IMAGES_PER_SHARD = 2048  # about the most that a killed run loses


def per_image(
    task: str,
    store: str,
    keys: Sequence[str],
    compute: Callable[[Sequence[int]], Iterable[NDArray[Any]]],
) -> NDArray[Any]:
    """A row for each of `keys`, which are digests of images. There must be at least one.

    `store` names everything else that decides the rows. `compute` gets the places in `keys` that
    the cache lacks, and yields their rows in order, in stacks of any height.
    """
    wanted, first, place = np.unique(np.array(keys, "S32"), return_index=True, return_inverse=True)
    known, table = np.zeros(len(wanted), bool), None

    def fill(at: NDArray[np.integer], rows: NDArray[Any]) -> None:
        nonlocal table
        if table is None:
            table = np.empty((len(wanted), *rows.shape[1:]), rows.dtype)
        table[at], known[at] = rows, True

    def store_shard(at: NDArray[np.integer]) -> None:
        assert table is not None
        shard = {"keys": wanted[at].view(np.uint8), "rows": table[at]}
        storage.write(storage.entry("features", store, storage.digest(wanted[at])), save(shard))

    for path in storage.entries("features", store):
        try:
            shard = load(storage.read(path))
        except SafetensorError:  # damaged or gone: its images are computed again
            continue
        names = shard["keys"].view("S32").ravel()
        at = np.searchsorted(wanted, names).clip(max=len(wanted) - 1)
        fill(at[wanted[at] == names], shard["rows"][wanted[at] == names])

    missing = np.flatnonzero(~known)
    if len(missing):
        with progress(task, len(missing)) as advance:
            saved = done = 0
            for stack in compute(first[missing].tolist()):
                fill(missing[done : done + len(stack)], stack)
                done += len(stack)
                advance(len(stack))
                if done - saved >= _IMAGES_PER_SHARD or done == len(missing):
                    store_shard(missing[saved:done])
                    saved = done
    assert table is not None and known.all()
    return table[place]
