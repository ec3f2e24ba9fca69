"""Runs trials on one dataset, each at most once."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from boxsift import storage
from boxsift.boxes import Detections, Truth
from boxsift.dataset.model import Dataset
from boxsift.dataset.pixels import read_pixels
from boxsift.errors import BoxsiftError
from boxsift.experiments.images import readable_images, stable_order, with_copies_together
from boxsift.experiments.trial import Trial, store_detections, stored_detections
from boxsift.files import refuse_inside
from boxsift.progress import progress
from boxsift.vision.settings import BASIS_IMAGES, CHANNELS, ProbeSettings

_FEATURE_FORMAT = 1  # raise it when the same pixels would give other feature maps


class Lab:
    """Trials name images by their row in `dataset`, from which unreadable ones are gone."""

    def __init__(
        self,
        dataset: Dataset,
        *,
        backbone: str | None = None,
        size: int | None = None,
        device: str | None = None,
    ) -> None:
        with storage.about_the_cache():
            refuse_inside(storage.cache_folder(), dataset.root)
        self.dataset, self.image_keys = readable_images(dataset)
        self.truth = Truth.from_table(self.dataset.scoring_boxes())
        if self.truth.ignore.all():
            raise BoxsiftError(f"{dataset.root} has no boxes, so no detector can learn from it.")
        self._sizes_wh = self.dataset.images.select("width", "height").to_numpy()
        self.settings = ProbeSettings.suited_to(self.truth, self._sizes_wh, backbone, size)
        self.trials_run = self.trials_reused = 0
        self._device = device

        self.groups = with_copies_together(self.dataset.group_codes(), self.image_keys)
        self.order = stable_order(self.dataset)
        self.basis_rows = self.order[:BASIS_IMAGES].tolist()
        self._store = storage.digest(
            _FEATURE_FORMAT, CHANNELS, self.settings.weights_key(), self.settings.size,
            [self.image_keys[row] for row in self.basis_rows],
        )  # fmt: skip
        truth = self.truth
        self.key = storage.digest(
            self._store, self.settings.proposals, len(self.dataset.classes), self.image_keys,
            self._sizes_wh, truth.image, truth.label, truth.xyxy, truth.ignore,
            storage.code_digest("vision/*.py", "experiments/lab.py"),
        )  # fmt: skip

    def run(self, trials: Sequence[Trial]) -> Generator[Detections, None, None]:
        """Each trial's detections, in order, in the pixels of the original images."""
        keys = [storage.digest(self.key, t.train, t.validation, t.seed) for t in trials]
        is_new = [not storage.entry("trials", key).exists() for key in keys]
        jobs = list(zip(trials, keys, strict=True))
        with closing(self._train(list(compress(jobs, is_new)))) as fresh:
            for (trial, key), new in zip(jobs, is_new, strict=True):
                if new:
                    yield next(fresh)
                elif (detections := stored_detections(key)) is not None:
                    self.trials_reused += 1
                    yield detections
                else:  # damaged, or deleted since we looked
                    yield from self._train([(trial, key)])

    def _train(self, jobs: Sequence[tuple[Trial, str]]) -> Generator[Detections, None, None]:
        from boxsift.vision.device import Device
        from boxsift.vision.feature_cache import FeatureCache, Pictures
        from boxsift.vision.probe import Probe

        device, settings = Device.choose(self._device), self.settings
        paths, sizes_wh = self.dataset.paths(), settings.input_sizes(self._sizes_wh)

        def read(row: int) -> NDArray[np.uint8]:
            return read_pixels(paths[row], tuple(sizes_wh[row].tolist()))

        pictures = Pictures(self.image_keys, sizes_wh, read, self.basis_rows)
        features = FeatureCache(self._store, settings.backbone, pictures, device)
        rows = np.unique(np.concatenate([np.append(t.train, t.validation) for t, _ in jobs]))
        maps = features.maps(rows)
        scale = np.tile(sizes_wh / self._sizes_wh, 2).astype(np.float32)
        truth = replace(self.truth, xyxy=self.truth.xyxy * scale[self.truth.image])
        classes = len(self.dataset.classes)

        def train(job: tuple[Trial, str]) -> Detections:
            trial, key = job
            probe = Probe(maps, truth, trial.train, classes, settings.proposals, device, trial.seed)
            found = probe.detect(trial.validation)
            found = replace(found, xyxy=found.xyxy / scale[found.image])
            store_detections(key, found)
            return found

        try:
            with progress("Trials", len(jobs)) as advance, device.workers() as spread:
                for detections in spread(train, jobs):
                    self.trials_run += 1
                    advance(1)
                    yield detections
        finally:
            storage.trim(storage.cap_bytes(), keep=features.files_of(rows))
