"""What a lab needs from a trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Detections
from boxsift.experiments.trial import Trial

if TYPE_CHECKING:
    from boxsift.dataset.model import Dataset
    from boxsift.experiments.lab import Lab

Train = Callable[[Trial], Detections]


class Trainer(ABC):
    """It can be pickled, so that a cluster's workers can have it."""

    name: str  # as results show it
    side_by_side = True  # each trial keeps to one core; if not, a machine runs one at a time
    uses_maps = False  # it reads the lab's feature maps, which a cluster then computes first

    @abstractmethod
    def key(self) -> str:
        """A digest of all that decides its answers, other than the lab and the trial."""

    def key_on(self, dataset: "Dataset") -> str:
        """The key, with whatever it sees of the dataset besides pixels and boxes."""
        return self.key()

    @abstractmethod
    def prepared(self, lab: "Lab", rows: NDArray[np.integer]) -> AbstractContextManager[Train]:
        """Do what all trials on these images share, and yield a function that runs one.

        Its detections are in the lab's input pixels. A trainer without an affinity head gives
        plain `Detections` whether or not the trial has `sources`.
        """
