"""The fine-tuned detector as a trainer: minutes for each trial, where the probe takes seconds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Attributed, Detections
from boxsift.experiments.trainers.base import Train, Trainer
from boxsift.experiments.trial import Trial
from boxsift.vision.detector.settings import CPU_BATCH, Schedule
from boxsift.vision.settings import most_detections

if TYPE_CHECKING:
    from boxsift.experiments.lab import Lab
    from boxsift.vision.detector.crops import Examples

_CODE = "vision/*.py", "vision/detector/*.py", "experiments/trainers/detector.py"
EPOCHS, FEWEST_STEPS = 2, 400  # of a trial with an effort of one
_DECODED_BYTES = 1e9  # of images kept in memory


def examples_of(lab: "Lab") -> "Examples":
    """All the lab's images, of which the latest stay decoded."""
    from boxsift.vision.detector.crops import Examples

    kept = int(_DECODED_BYTES / (3 * lab.input_sizes_wh.prod(axis=1).max()))
    read, rows = lru_cache(kept)(lab.read_input), np.arange(len(lab.album))
    return Examples(read, lab.input_sizes_wh, lab.input_truth, rows, len(lab.dataset.classes))


def checkpoint_of(lab: "Lab", *training: object) -> Path:
    """`training` is all that decides the weights, other than the lab."""
    key = storage.digest("checkpoint", lab.key, lab.device.place.type, *training)
    return storage.entry("trials", key)


class DetectorTrainer(Trainer):
    name = "detector"

    def key(self) -> str:
        return storage.code_digest(*_CODE)

    @contextmanager
    def prepared(self, lab: "Lab", rows: NDArray[np.integer]) -> Iterator[Train]:
        from boxsift.vision.detector.inference import Detector, Found
        from boxsift.vision.detector.training import Training
        from boxsift.vision.trunk import Trunk

        trunk, everything = Trunk(lab.settings.backbone), examples_of(lab)
        # Trainings side by side would fight over a GPU's memory.
        turn = threading.Lock() if lab.device.is_gpu else nullcontext()

        def train(trial: Trial) -> Detections:
            if trial.is_futile(lab.truth):
                return _nothing(trial)
            examples = replace(everything, rows=trial.train, sources=trial.sources)
            steps = max(1, round(trial.effort * FEWEST_STEPS))
            # One batch size everywhere, or a GPU's trials would be no match for a CPU's.
            schedule = Schedule(trial.effort * EPOCHS, None, steps, CPU_BATCH, seed=trial.seed)
            checkpoint = checkpoint_of(lab, *vars(trial).values())
            with turn:
                network = Training(trunk, examples, schedule, lab.device, checkpoint).run()
                detector = Detector(network, lab.device, most_detections(lab.settings.proposals))
                batches = detector.batches(trial.validation, lab.input_sizes_wh)
                found = Found.joined(
                    [detector.detect(some, list(map(examples.read, some))) for some in batches]
                )
            checkpoint.unlink(missing_ok=True)
            plain = found.image, found.label, found.xyxy, found.score
            return (
                Detections(*plain) if trial.sources is None else Attributed(*plain, found.affinity)
            )

        yield train


def named(argument: str) -> Trainer:
    return DetectorTrainer()


def _nothing(trial: Trial) -> Detections:
    if trial.sources is None:
        return Detections.none()
    affinity = np.empty((0, trial.sources.max() + 1), np.float32)
    return Attributed(**vars(Detections.none()), affinity=affinity)
