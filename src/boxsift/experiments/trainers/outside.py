"""What trainers that are not boxsift's own share: copies go in, and COCO results come out."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Detections
from boxsift.dataset.model import Dataset
from boxsift.errors import TrialFailedError
from boxsift.experiments.trainers import handover
from boxsift.experiments.trainers.base import Train, Trainer
from boxsift.experiments.trainers.workspace import with_log, workspace
from boxsift.experiments.trial import Trial
from boxsift.progress import say

if TYPE_CHECKING:
    from boxsift.experiments.lab import Lab

_CODE = ("experiments/trainers/outside.py", "experiments/trainers/handover.py")
_SEEDS = 2**31  # every library takes these


@dataclass(frozen=True)
class Assignment:
    """One trial, as an outside trainer meets it. All its files are in `folder`."""

    train: Dataset
    validation: Dataset
    seed: int
    effort: float
    size: int  # the longer side, in pixels, that suits the data or that the user chose
    device: str
    folder: Path

    @property
    def out(self) -> Path:
        return self.folder / "results.json"

    @property
    def scratch(self) -> Path:
        """An empty folder for the trainer's own files."""
        return self.folder / "scratch"


class OutsideTrainer(Trainer):
    side_by_side = False
    format = "coco"  # of the two sets

    @abstractmethod
    def carry_out(self, assignment: Assignment) -> None:
        """Train, and write COCO results to `assignment.out`, or raise `TrialFailedError`."""

    def key_on(self, dataset: Dataset) -> str:
        shown = handover.shown_key(dataset)
        return storage.digest(self.key(), self.format, shown, storage.code_digest(*_CODE))

    @contextmanager
    def prepared(self, lab: "Lab", rows: NDArray[np.integer]) -> Iterator[Train]:
        has_warned = False

        def train(trial: Trial) -> Detections:
            nonlocal has_warned
            if trial.is_futile(lab.truth):
                return Detections.none()
            with workspace() as folder:
                assignment = self._assign(lab, trial, folder)
                if assignment.train.problems and not has_warned:
                    has_warned = True
                    say(f"For the {self.name}: {assignment.train.problems[0].message}.")
                found = self._detections(assignment, lab.dataset, trial)
            return replace(found, xyxy=found.xyxy * lab.scale[found.image])

        yield train

    def _assign(self, lab: "Lab", trial: Trial, folder: Path) -> Assignment:
        dataset, to = lab.dataset, self.format
        assignment = Assignment(
            handover.write_train(dataset, trial.train, to, folder / "train"),
            handover.write_validation(dataset, trial.validation, to, folder / "validation"),
            int(trial.seed) % _SEEDS, float(trial.effort), lab.settings.size,
            str(lab.device.place), folder,
        )  # fmt: skip
        assignment.scratch.mkdir()
        return assignment

    def _detections(self, assignment: Assignment, dataset: Dataset, trial: Trial) -> Detections:
        try:
            self.carry_out(assignment)
            return handover.read_results(assignment.out, dataset, trial.validation, self.format)
        except TrialFailedError as error:
            message = (
                f"The {self.name} failed on a trial of {len(trial.train):,} images with the seed "
                f"{assignment.seed}. {error}"
            )
            raise TrialFailedError(with_log(message, assignment.folder)) from error
