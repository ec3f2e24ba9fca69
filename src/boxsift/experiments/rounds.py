"""Cuts a long list of trials into rounds whose feature maps fit in the cache and in memory."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from boxsift.experiments.trial import Trial

MAPPED_BYTES = 5.5e9  # 10,000 images of 640 x 360


def rounds(
    trials: Sequence[Trial], image_bytes: NDArray[np.integer], room: float, cores: float
) -> Iterator[list[Trial]]:
    """In order. A round keeps within `room`, and within `MAPPED_BYTES` once it can busy `cores`."""
    gathered: list[Trial] = []
    used = np.zeros(len(image_bytes), bool)
    for trial in trials:
        added = image_bytes[trial.rows[~used[trial.rows]]].sum()
        most = room if len(gathered) < cores else min(room, MAPPED_BYTES)
        if gathered and added and image_bytes[used].sum() + added > most:
            yield gathered
            gathered, used[:] = [], False
        gathered.append(trial)
        used[trial.rows] = True
    yield gathered
