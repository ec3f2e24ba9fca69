"""How long work will take here, to within a factor of two, at speeds measured on this machine."""

import os
import platform
import time
from dataclasses import dataclass
from functools import cached_property

from boxsift import storage
from boxsift.experiments.answers import remembered
from boxsift.experiments.trainers.detector import EPOCHS, FEWEST_STEPS
from boxsift.vision.settings import ProbeSettings, weights_key

# Seconds on one core of the machine in docs/benchmarks.md, whose `Pace.product` is this.
_PRODUCT = 0.00032
_TO_LEARN, _TO_SCORE, _TO_START = 11e-6, 7e-6, 0.6  # for each proposal; the least for a trial
_BACKWARD, _WINDOW_STEP = 5, 0.3e6  # a training pixel in forward passes; the pixels in a step
_PACE_LASTS_S = 86_400  # one that was measured on a busy machine must not stay for good


@dataclass(frozen=True)
class Costs:
    """In seconds, with all the cores at work. `pixels` are those of an average input image."""

    settings: ProbeSettings
    pixels: float
    device: str | None

    @property
    def workers(self) -> int:
        return self._pace[2]

    def forward(self, pixels: float) -> float:
        return pixels * self._pace[0]

    def trial(self, trainer: str, trained: float, scored: float, effort: float) -> float | None:
        """From its numbers of images. None for a trainer that is not boxsift's own."""
        if trainer == "detector":
            seen = effort * max(EPOCHS * trained * self.pixels, FEWEST_STEPS * _WINDOW_STEP)
            return self.forward(_BACKWARD * seen + scored * self.pixels)
        if trainer != "probe":
            return None
        # About a third of the probe's time is in products, where processors differ the most.
        slowness, proposals = (2 + self._pace[1] / _PRODUCT) / 3, self.settings.proposals
        learning = effort * max(_TO_START, trained * proposals * _TO_LEARN)
        return (learning + scored * proposals * _TO_SCORE) * slowness / self.workers

    @cached_property
    def _pace(self) -> tuple[float, float, int]:
        """Remembered, so that a run that is all in the cache need not load PyTorch."""

        def measure() -> tuple[float, float, int]:
            from boxsift.vision.pace import pace

            return pace(self.settings.backbone, self.device)

        key = machine_key("pace", weights_key(self.settings.backbone), self.device)
        key = storage.digest(key, time.time() // _PACE_LASTS_S)
        return remembered(key, tuple[float, float, int], measure)


def machine_key(*parts: object) -> str:
    """A name for a speed, which holds only for this machine and number of threads."""
    threads = os.cpu_count(), os.environ.get("OMP_NUM_THREADS")
    return storage.digest(platform.uname(), threads, *parts)
