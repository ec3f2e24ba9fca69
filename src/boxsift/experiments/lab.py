"""Runs trials on one dataset, each at most once."""

import copy
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError, TrialFailedError
from boxsift.experiments.album import Album
from boxsift.experiments.failures import Failures
from boxsift.experiments.trainers import TrainerChoice, trainer_named
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trial import Trial, store_detections, stored_detections
from boxsift.progress import progress
from boxsift.vision.settings import BASIS_IMAGES, CHANNELS, ProbeSettings, input_sizes, weights_key

if TYPE_CHECKING:
    from boxsift.vision.device import Device
    from boxsift.vision.maps import FeatureMaps

_FEATURE_FORMAT = 1  # raise it when the same pixels would give other feature maps


class LabOptions(TypedDict, total=False):
    """The keywords of every function that trains."""

    trainer: TrainerChoice
    backbone: str | None
    size: int | None
    device: str | None
    ray: str | None


class Lab:
    """Trials name images by their row in `dataset`, from which unreadable ones are gone."""

    def __init__(
        self,
        images: Dataset | Album,
        *,
        suited_to: NDArray[np.bool_] | None = None,
        trainer: TrainerChoice = None,
        backbone: str | None = None,
        size: int | None = None,
        device: str | None = None,
        ray: str | None = None,
    ) -> None:
        """`suited_to` marks the album's images that decide the settings and the features' basis.

        By default all do. A target is left out, so that a pool's features serve for any target.
        """
        chosen = trainer_named(trainer)
        self.album = album = images if isinstance(images, Album) else Album(images)
        self.dataset = album.dataset
        self.truth = truth = Truth.from_table(self.dataset.scoring_boxes())
        deciding = np.ones(len(album), bool) if suited_to is None else suited_to
        examples = truth.take(deciding[truth.image])
        if examples.ignore.all():
            raise TooLittleError(
                f"{self.dataset.root} has no boxes, so no detector can learn from it."
            )
        examples = replace(examples, image=np.cumsum(deciding, dtype=np.int32)[examples.image] - 1)
        self.settings = ProbeSettings.suited_to(examples, album.sizes_wh[deciding], backbone, size)
        self.input_sizes_wh = input_sizes(album.sizes_wh, self.settings.size)
        # Each image's factor from its own pixels to input pixels, for `xyxy`.
        self.scale = np.tile(self.input_sizes_wh / album.sizes_wh, 2).astype(np.float32)
        self._device, self._ray = device, ray

        self.basis_rows = album.order[deciding[album.order]][:BASIS_IMAGES].tolist()
        self._store = storage.digest(
            _FEATURE_FORMAT, CHANNELS, weights_key(self.settings.backbone), self.settings.size,
            [album.keys[row] for row in self.basis_rows],
        )  # fmt: skip
        self._data_key = storage.digest(
            self._store, self.settings.proposals, self.dataset.classes, album.keys,
            album.sizes_wh, truth.image, truth.label, truth.xyxy, truth.ignore,
            storage.code_digest("experiments/lab.py"),
        )  # fmt: skip
        self._employ(chosen)

    def with_trainer(self, choice: TrainerChoice) -> "Lab":
        """The same images, settings, device and cluster, with its own key and counters."""
        other = copy.copy(self)
        other._employ(trainer_named(choice))
        return other

    def _employ(self, trainer: Trainer) -> None:
        self._trainer, self.trainer = trainer, trainer.name
        self.key = storage.digest(self._data_key, trainer.key())
        self.trials_run = self.trials_reused = 0

    @cached_property
    def device(self) -> "Device":
        from boxsift.vision.device import Device

        return Device.choose(self._device)

    @cached_property
    def input_truth(self) -> Truth:
        """The boxes in input pixels."""
        return replace(self.truth, xyxy=self.truth.xyxy * self.scale[self.truth.image])

    def read_input(self, row: int) -> NDArray[np.uint8]:
        """An image as the backbone sees it."""
        return self.album.read(row, tuple(self.input_sizes_wh[row].tolist()))

    @contextmanager
    def maps(self, rows: NDArray[np.integer]) -> Iterator["FeatureMaps"]:
        """The feature maps of these images, computed first where the cache lacks them."""
        from boxsift.vision.feature_cache import FeatureCache, Pictures

        pictures = Pictures(self.album.keys, self.input_sizes_wh, self.read_input, self.basis_rows)
        features = FeatureCache(self._store, self.settings.backbone, pictures, self.device)
        maps = features.maps(rows)
        try:
            yield maps
        finally:
            storage.trim(storage.cap_bytes(), keep=features.files_of(rows))

    def unfinished(self, trials: Sequence[Trial]) -> list[Trial]:
        """Those that the cache lacks."""
        return [each for each in trials if not storage.entry("trials", self._key_of(each)).exists()]

    def run(self, trials: Sequence[Trial]) -> Generator[Detections, None, None]:
        """Each trial's detections, in order, in the pixels of the original images.

        Each is stored as it finishes. If some fail, the rest still run before the error is raised.
        """
        new = dict.fromkeys(self.unfinished(trials))
        with closing(self._train(list(new))) as fresh:
            for trial in trials:
                if trial in new:
                    del new[trial]
                    yield next(fresh)
                elif (detections := stored_detections(self._key_of(trial))) is not None:
                    self.trials_reused += 1
                    yield detections
                else:  # damaged, or deleted since we looked
                    yield from self._train([trial])

    def _key_of(self, trial: Trial) -> str:
        return storage.digest(self.key, *vars(trial).values())

    def _train(self, trials: Sequence[Trial]) -> Generator[Detections, None, None]:
        rows = np.unique(np.concatenate([np.append(t.train, t.validation) for t in trials]))

        def finish(trial: Trial) -> Detections | TrialFailedError:
            try:
                found = train(trial)
            except TrialFailedError as error:
                return error
            found = replace(found, xyxy=found.xyxy / self.scale[found.image])
            store_detections(self._key_of(trial), found)
            return found

        failures = Failures(len(trials))
        with (
            self._trainer.prepared(self, rows) as train,
            progress("Trials", len(trials)) as advance,
            self.device.workers() if self._trainer.side_by_side else nullcontext(map) as spread,
        ):
            for trial, outcome in zip(trials, spread(finish, trials), strict=True):
                advance(1)
                if isinstance(outcome, TrialFailedError):
                    failures.add(self._key_of(trial), outcome)
                    if failures.is_hopeless:
                        break
                    continue
                failures.add_success()
                self.trials_run += 1
                if not failures:
                    yield outcome
        if failures:
            raise failures.as_error()
