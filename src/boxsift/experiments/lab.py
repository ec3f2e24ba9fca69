"""Runs trials on one dataset, each at most once."""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from operator import call
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset
from boxsift.errors import TooLittleError, TrialFailedError
from boxsift.experiments.album import Album
from boxsift.experiments.failures import Failures
from boxsift.experiments.rounds import rounds
from boxsift.experiments.trainers import TrainerChoice, trainer_named
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trial import Trial, store_detections, stored_detections
from boxsift.experiments.workers import Workplace
from boxsift.experiments.workers.originals import Originals
from boxsift.progress import progress
from boxsift.vision.map_sizes import map_bytes, room_for_maps
from boxsift.vision.settings import BASIS_IMAGES, CHANNELS, ProbeSettings, input_sizes, weights_key
from boxsift.vision.threads import Crew

if TYPE_CHECKING:
    from boxsift.vision.device import Device
    from boxsift.vision.feature_cache import FeatureCache
    from boxsift.vision.maps import FeatureMaps

Rows = NDArray[np.integer]
Outcome = Detections | TrialFailedError
Prepared = Callable[["Lab", Rows], AbstractContextManager[Any]]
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
        chosen, self._workplace = trainer_named(trainer), Workplace(device, ray)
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
        self._images = Originals.of(album, self.input_sizes_wh)

        self.basis_rows = album.order[deciding[album.order]][:BASIS_IMAGES].tolist()
        self._store = storage.digest(
            _FEATURE_FORMAT, CHANNELS, weights_key(self.settings.backbone), self.settings.size,
            [album.keys[row] for row in self.basis_rows],
        )  # fmt: skip
        self._data_key = storage.digest(
            self._store, self.settings.proposals, self.dataset.classes, album.keys,
            album.sizes_wh, truth.image, truth.label, truth.xyxy, truth.ignore,
            (device or "").lower().partition(":")[0], storage.versions(),
            storage.code_digest("experiments/lab.py", "dataset/pixels.py"),
        )  # fmt: skip
        self._employ(chosen)

    def with_trainer(self, choice: TrainerChoice) -> "Lab":
        """The same images, settings, device and cluster, with its own key and counters."""
        other = copy.copy(self)
        other._employ(trainer_named(choice))
        return other

    def _employ(self, trainer: Trainer) -> None:
        self._trainer, self.trainer = trainer, trainer.name
        self.key = storage.digest(self._data_key, trainer.key_on(self.dataset))
        self.trials_run = self.trials_reused = 0

    @cached_property
    def device(self) -> "Device":
        """That of this process."""
        from boxsift.vision.device import Device

        return Device.choose(self._workplace.device)

    @cached_property
    def input_truth(self) -> Truth:
        """The boxes in input pixels."""
        return replace(self.truth, xyxy=self.truth.xyxy * self.scale[self.truth.image])

    def read_input(self, row: int) -> NDArray[np.uint8]:
        """An image as the backbone sees it."""
        return self._images.read(row)

    def maps(self, rows: Rows) -> AbstractContextManager["FeatureMaps"]:
        """The feature maps of these images, computed first where the cache lacks them."""
        return self._features().maps(rows)

    def _features(self) -> "FeatureCache":
        from boxsift.vision.extractor import Inputs, extractor
        from boxsift.vision.feature_cache import FeatureCache

        images, workplace = self._images, self._workplace
        inputs = Inputs(images.keys, images.sizes_wh, images.read)
        kit = partial(extractor, self.settings.backbone, workplace.device, inputs)
        hire = partial(workplace.crew, kit, images)
        return FeatureCache(self._store, inputs, self.basis_rows, hire)

    @contextmanager
    def crew(
        self, prepared: Prepared, rows: Rows, *, uses_maps: bool, side_by_side: bool = True
    ) -> Iterator[Crew]:
        """Workers whose tool is what `prepared(lab, rows)` yields in their own process."""
        lab = self
        with ExitStack() as stack:
            if self._workplace.ray is not None:
                lab = self._for_workers()
                if uses_maps:  # shared out first, or each worker would want to compute them all
                    stack.enter_context(self._features().filled(rows))
            kit = partial(prepared, lab, rows)
            yield stack.enter_context(self._workplace.crew(kit, self._images, side_by_side))

    def _for_workers(self) -> "Lab":
        """With no cluster or device of its own, and no thumbnails to carry."""
        lab = copy.copy(self)
        lab._workplace, lab.album = replace(self._workplace, ray=None), copy.copy(self.album)
        vars(lab).pop("device", None)
        vars(lab.album).pop("pictures", None)
        return lab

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

    def _train(self, trials: list[Trial]) -> Generator[Detections, None, None]:
        failures = Failures(len(trials))
        with closing(self._outcomes(trials)) as outcomes:
            for trial, outcome in zip(trials, outcomes, strict=True):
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

    def _outcomes(self, trials: list[Trial]) -> Generator[Outcome, None, None]:
        lots: Iterable[list[Trial]] = [trials]
        if self._trainer.uses_maps:
            sizes = map_bytes(self.input_sizes_wh)
            lots = rounds(trials, sizes, room_for_maps(), self._workplace.cores)
        done = 0
        for lot in lots:
            yield from self._round(lot, done, len(trials))
            done += len(lot)

    def _round(self, trials: list[Trial], done: int, total: int) -> Iterator[Outcome]:
        def finish(trial: Trial) -> Outcome:
            try:
                found = crew.do(call, trial)
            except TrialFailedError as error:
                return error
            found = replace(found, xyxy=found.xyxy / self.scale[found.image])
            store_detections(self._key_of(trial), found)
            return found

        trainer, rows = self._trainer, np.unique(np.concatenate([each.rows for each in trials]))
        needs = {"uses_maps": trainer.uses_maps, "side_by_side": trainer.side_by_side}
        with (
            self.crew(trainer.prepared, rows, **needs) as crew,
            progress("Trials", total, done) as advance,
        ):
            for outcome in crew.spread(finish, trials):
                advance(1)
                yield outcome
