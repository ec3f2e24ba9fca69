"""One process on a cluster. It runs jobs on threads, as a run without a cluster does."""

import os
import pickle
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ray

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.workers.originals import require_unchanged
from boxsift.files import require_writable
from boxsift.vision.threads import thread_pool


class Hardware(NamedTuple):
    name: str
    has_bfloat16: bool


@dataclass(frozen=True)
class Shift:
    """The jobs of one crew. It comes with each job, so that a restarted worker knows it too."""

    name: str
    kit: Any  # Ray's reference to the pickled kit, which each worker fetches once
    folder: Path
    environment: dict[str, str]
    side_by_side: bool
    allows_bfloat16: bool


def software() -> dict[str, str]:
    """What every machine must have alike."""
    return storage.versions() | {"boxsift's code": storage.code_digest("**/*.py")[:8]}


class Worker:
    """`cores` are its own. A job that is not side by side gets `all_cores`."""

    def __init__(self, cores: int, all_cores: int, has_gpu: bool) -> None:
        self._cores, self._all_cores = cores, all_cores
        self._open: dict[str, tuple[Any, ThreadPoolExecutor, ExitStack]] = {}
        self._ended: set[str] = set()
        self._opening = threading.Lock()
        if not has_gpu:  # PyTorch then takes the CPU, as it does for a GPU that it cannot use
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def software(self) -> dict[str, str]:
        return software()

    def hardware(self) -> Hardware:
        from boxsift.vision.device import Device, has_bfloat16

        device = Device.choose()
        return Hardware(device.model, has_bfloat16(device.place))

    def check_files(self, token: Path, images: dict[Path, str]) -> None:
        """`token` is a file that was just written to the cache."""
        if not token.exists():
            raise BoxsiftError(
                f"it does not see the cache at {token.parents[1]}. Set BOXSIFT_CACHE to a folder "
                "that every machine has at the same path."
            )
        require_writable(token.parent)
        for path, key in images.items():
            try:
                require_unchanged(path, key)
            except (OSError, BoxsiftError) as error:
                cause = (
                    error.strerror if isinstance(error, OSError) else "it has another file there"
                )
                raise BoxsiftError(
                    f"it cannot read {path}: {cause}. Every machine needs the images at one path."
                ) from error

    def do(self, shift: Shift, task: bytes) -> bytes:
        """Pickles in and out, as arrays that Ray unpacked would be read-only.

        An expected error is an answer too, or Ray would print any that a stopped run never read.
        """
        try:
            tool, pool = self._opened(shift)
            function, job = pickle.loads(task)
            return pickle.dumps(pool.submit(function, tool, job).result())
        except (BoxsiftError, CancelledError) as error:
            return pickle.dumps(error)

    def _opened(self, shift: Shift) -> tuple[Any, ThreadPoolExecutor]:
        with self._opening:
            if shift.name in self._ended:
                raise CancelledError
            if shift.name not in self._open:
                self._open[shift.name] = self._begin(shift)
            return self._open[shift.name][:2]

    def end(self, name: str) -> None:
        with self._opening:
            self._ended.add(name)
            opened = self._open.pop(name, None)
        if opened:
            opened[2].close()

    def _begin(self, shift: Shift) -> tuple[Any, ThreadPoolExecutor, ExitStack]:
        import torch

        from boxsift.vision.device import Device

        os.environ.update(shift.environment, OMP_NUM_THREADS=str(self._all_cores))
        with suppress(OSError):  # only a trainer or backbone with a relative path needs it
            os.chdir(shift.folder)
        Device.allows_bfloat16 = shift.allows_bfloat16
        try:
            kit = pickle.loads(ray.get(shift.kit))
        except (ImportError, AttributeError) as error:
            raise BoxsiftError(
                f"A Ray worker cannot load the trainer: {error}. Install its code on every machine."
            ) from error
        stack = ExitStack()
        tool = stack.enter_context(kit())
        if shift.side_by_side:
            pool = thread_pool(self._cores, Device.choose().begin_thread)
        else:
            pool = thread_pool(1, lambda: torch.set_num_threads(self._all_cores))
        return tool, stack.enter_context(pool), stack
