"""The probe as a trainer: cached feature maps, and a few seconds for each trial."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import call
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Boxes
from boxsift.experiments.trainers.base import Train, Trainer
from boxsift.experiments.trial import Trial

if TYPE_CHECKING:
    from boxsift.experiments.lab import Lab
    from boxsift.vision.maps import FeatureMaps
    from boxsift.vision.probe import Probe


class ProbeTrainer(Trainer):
    name, uses_maps = "probe", True

    def key(self) -> str:
        return storage.code_digest("vision/*.py", "experiments/trainers/probe.py")

    @contextmanager
    def prepared(self, lab: "Lab", rows: NDArray[np.integer]) -> Iterator[Train]:
        with lab.maps(rows) as maps:
            yield lambda trial: _trained(lab, maps, trial).detect(trial.validation)


def named(argument: str) -> Trainer:
    return ProbeTrainer()


def usual_length(lab: "Lab", images: int) -> float:
    """Steps of training on so many images, at an effort of 1."""
    from boxsift.vision.probe import usual_steps

    return usual_steps(lab.settings.proposals, images)


def attribute(lab: "Lab", trials: Sequence[Trial], boxes: Boxes) -> list[NDArray[np.float32]]:
    """For each trial, boxes x sources. `boxes` are in the pixels of their own images."""
    xyxy = (boxes.xyxy * lab.scale[boxes.image]).astype(np.float32)
    rows = np.unique(np.concatenate([boxes.image, *(trial.train for trial in trials)]))
    with lab.crew(partial(_attributing, boxes.image, xyxy), rows, uses_maps=True) as crew:
        return list(crew.map(call, trials))


@contextmanager
def _attributing(
    image: NDArray[np.int32], xyxy: NDArray[np.float32], lab: "Lab", rows: NDArray[np.integer]
) -> Iterator[Callable[[Trial], NDArray[np.float32]]]:
    with lab.maps(rows) as maps:
        yield lambda trial: _trained(lab, maps, trial).attribute(image, xyxy)


def _trained(lab: "Lab", maps: "FeatureMaps", trial: Trial) -> "Probe":
    from boxsift.vision.probe import Probe

    return Probe(
        maps, lab.input_truth, trial.train, len(lab.dataset.classes), lab.settings.proposals,
        lab.device.for_probes(), trial.seed, trial.effort, trial.sources,
    )  # fmt: skip
