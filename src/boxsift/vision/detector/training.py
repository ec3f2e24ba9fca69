"""Fine-tunes a detector. Stopped at any moment, it goes on from its last checkpoint."""

import copy
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from boxsift import storage
from boxsift.cores import core_count
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.vision.detector.crops import Batch, Crops, Examples
from boxsift.vision.detector.loss import joint_loss
from boxsift.vision.detector.network import Network
from boxsift.vision.detector.optimiser import optimisers
from boxsift.vision.detector.settings import CPU_BATCH, GPU_BATCH, Schedule
from boxsift.vision.device import Device
from boxsift.vision.memory import OUT_OF_MEMORY
from boxsift.vision.threads import MOST_WORKERS, stop_if_asked, threads
from boxsift.vision.trunk import Trunk

CHECKPOINT_EVERY_S = 60
_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of the training over which the rate rises and falls
_SEEDING = threading.Lock()  # layers draw their first weights from one generator for all threads


class Training:
    """`trunk` is copied, not changed. `checkpoint` must name all that decides the result."""

    def __init__(
        self, trunk: Trunk, examples: Examples, schedule: Schedule, device: Device, checkpoint: Path
    ) -> None:
        self._schedule, self._device, self._checkpoint = schedule, device, checkpoint
        self._crops = crops = Crops(examples, schedule.mirror, schedule.seed)
        self._sources = examples.sources
        self._batch = schedule.batch or (GPU_BATCH if device.is_gpu else CPU_BATCH)
        self._at_once = self._batch  # windows; fewer once memory has run out
        steps = math.ceil(schedule.epochs * crops.per_epoch / self._batch)
        self._steps = max(steps, schedule.fewest_steps)
        with _SEEDING, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(schedule.seed)
            network = Network(copy.deepcopy(trunk), examples.classes, crops.objects_by_source())
        self.network = network.to(device.place).to(memory_format=torch.channels_last)
        self.network.requires_grad_()  # folding leaves the trunk's biases frozen
        self._optimisers = optimisers(self.network, schedule.rate, device.dtype)
        self.step, self.seconds = 0, 0.0
        with suppress(SafetensorError):  # there is none, or it is damaged
            self._restore(load(storage.read(checkpoint)))
        self.resumed_at = self.step

    @property
    def epochs(self) -> float:
        return float(self.step * self._batch / self._crops.per_epoch)

    @property
    def done(self) -> float:
        """The share of the training that is behind us."""
        minutes = self._schedule.minutes
        return min(1, self.seconds / (60 * minutes) if minutes else self.step / self._steps)

    def run(self, after_step: Callable[[], object] = lambda: None) -> Network:
        """Train to the end. The caller deletes the checkpoint once the result is safe."""
        start, saved = time.perf_counter() - self.seconds, self.seconds
        self.network.train()
        with self._batches() as batches:
            while self.done < 1:
                stop_if_asked()
                self._learn(next(batches))
                self.step, self.seconds = self.step + 1, time.perf_counter() - start
                if self.seconds - saved >= CHECKPOINT_EVERY_S:
                    storage.write(self._checkpoint, save(self._state()))
                    saved = self.seconds
                after_step()
        return self.network.eval()

    def _learn(self, batch: Batch) -> None:
        while not self._found_gradients(batch):
            self.network.zero_grad()
            if self._at_once == 1:
                raise BoxsiftError(OUT_OF_MEMORY)
            self._at_once = (self._at_once + 1) // 2
        height = min(0.05 + self.done / _WARM_UP, 1, (1 - self.done) / _COOL_DOWN)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = height * group["peak"]
            optimiser.step()
            optimiser.zero_grad()

    def _found_gradients(self, batch: Batch) -> bool:
        """Those of the whole batch, summed over its parts. False if memory ran out."""
        parts, taught = batch.cut(self._at_once), 0
        try:
            for part in parts:
                loss, cells = self._loss(part)
                taught += cells
                (loss if len(parts) == 1 else loss * max(1, cells)).backward()
        except torch.OutOfMemoryError:
            return False
        if len(parts) > 1:
            for weight in self.network.parameters():
                if weight.grad is not None:
                    weight.grad /= max(1, taught)
        return True

    def _loss(self, batch: Batch) -> tuple[torch.Tensor, int]:
        sources = None if self._sources is None else self._sources[batch.rows]
        network, weights = self.network, self._schedule.weights
        with self._device.mixed_precision():
            cells = network(self._device.upload(batch.pixels))
            loss, taught = joint_loss(network, cells, batch.boxes, sources, weights)
        if not loss.isfinite():
            raise TrialFailedError(
                f"Training broke down at step {self.step:,}. With `train`, try a lower --rate."
            )
        return loss, taught

    @contextmanager
    def _batches(self) -> Iterator[Iterator[Batch]]:
        """Threads cut them ahead of a GPU. A CPU's cores are busy enough with the network."""
        helpers = min(core_count(), MOST_WORKERS)
        with threads(helpers) if self._device.is_gpu else nullcontext(map) as spread:
            yield spread(partial(self._crops.batch, size=self._batch), count(self.step))

    def _state(self) -> dict[str, torch.Tensor]:
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for place, optimiser in enumerate(self._optimisers):
            for weight, moments in optimiser.state_dict()["state"].items():
                state |= {f"{place}/{weight}/{name}": value for name, value in moments.items()}
        state["progress"] = torch.from_numpy(np.array([self.step, self.seconds]))
        return {name: value.contiguous() for name, value in state.items()}

    def _restore(self, state: dict[str, torch.Tensor]) -> None:
        step, self.seconds = state.pop("progress").tolist()
        self.step, weights = int(step), {}
        for key, value in state.items():
            owner, *index, name = key.split("/")
            if owner == "network":
                weights[name] = value
                continue
            optimiser = self._optimisers[int(owner)]
            (weight,) = optimiser.param_groups[int(index[0])]["params"]
            # The fused step walks memory in order, so a moment needs its weight's layout.
            is_moment = value.shape == weight.shape
            optimiser.state[weight][name] = (
                torch.empty_like(weight).copy_(value) if is_moment else value.to(weight.device)
            )
        self.network.load_state_dict(weights)
