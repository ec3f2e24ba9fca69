"""A small array for each image, computed once for its contents and kept in the cache."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boxsift import storage
from boxsift.progress import progress

_IMAGES_PER_SHARD = 2048  # the most that a killed run loses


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
            for at in np.split(missing, range(_IMAGES_PER_SHARD, len(missing), _IMAGES_PER_SHARD)):
                stacks = []
                for stack in compute(first[at].tolist()):
                    stacks.append(stack)
                    advance(len(stack))
                shard = {"keys": wanted[at].view(np.uint8), "rows": np.concatenate(stacks)}
                path = storage.entry("features", store, storage.digest(wanted[at]))
                storage.write(path, save(shard))
                fill(at, shard["rows"])
    assert table is not None
    return table[place]
