"""The probe as a trainer: cached feature maps, and a few seconds for each trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Detections
from boxsift.experiments.trial import Trial

if TYPE_CHECKING:
    from boxsift.experiments.lab import Lab

CODE = ("vision/*.py", "experiments/trainers/probe.py")


@contextmanager
def prepared(lab: "Lab", rows: NDArray[np.integer]) -> Iterator[Callable[[Trial], Detections]]:
    from boxsift.vision.probe import Probe

    truth, classes, proposals = lab.input_truth, len(lab.dataset.classes), lab.settings.proposals

    with lab.maps(rows) as maps:

        def train(trial: Trial) -> Detections:
            probe = Probe(
                maps, truth, trial.train, classes, proposals, lab.device, trial.seed, trial.effort
            )
            return probe.detect(trial.validation)

        yield train
