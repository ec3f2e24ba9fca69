"""A crew on a Ray cluster. A job whose worker dies is run again."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from boxsift import storage
from boxsift.errors import BoxsiftError
from boxsift.experiments.workers.address import Address
from boxsift.experiments.workers.connection import connect, is_connected
from boxsift.experiments.workers.hiring import Hired, ask
from boxsift.experiments.workers.originals import Originals
from boxsift.experiments.workers.staff import Staff, staffed
from boxsift.experiments.workers.worker import Shift
from boxsift.progress import say
from boxsift.vision.threads import Crew, Kit, stop_if_asked, threads

_MOST_LOST = 3  # workers that one job may take with it
_POLL_S, _STOP_WITHIN_S = 0.25, 10
_AFTER_LOSS = "Too little memory is the usual cause. The same command goes on from finished work."


@contextmanager
def cluster_crew(
    address: Address, device: str | None, kit: Kit, images: Originals, side_by_side: bool
) -> Iterator[Crew]:
    try:
        pickled = cloudpickle.dumps(kit)
    except (TypeError, pickle.PicklingError) as error:
        raise BoxsiftError(f"The trainer cannot be sent to Ray's workers: {error}.") from error
    with staffed(connect(address), device and device.lower()) as staff:
        name = uuid.uuid4().hex
        _require_shared_files(staff.workers, name, images)
        shift = Shift(
            name, ray.put(pickled), Path.cwd(), storage.environment(), side_by_side,
            staff.allows_bfloat16,
        )  # fmt: skip
        del pickled
        dispatcher = _Dispatcher(staff, shift)
        try:
            with threads(dispatcher.size) as spread:
                yield Crew(dispatcher.size, spread, dispatcher.do)
        finally:
            _end(staff, name)


def _require_shared_files(workers: list[Hired], name: str, images: Originals) -> None:
    token, some = storage.entry("logs", name), images.some()
    storage.write(token, b"")
    try:
        ask(workers, lambda actor: actor.check_files.remote(token, some))
    finally:
        token.unlink(missing_ok=True)


def _end(staff: Staff, name: str) -> None:
    """Jobs under way are asked to stop, and a worker that does not is stopped."""
    if is_connected(staff.session):
        endings = {worker.actor.end.remote(name): worker for worker in staff.workers}
        _, late = ray.wait(list(endings), num_returns=len(endings), timeout=_STOP_WITHIN_S)
        staff.lose([endings[each] for each in late])


class _Dispatcher:
    """Gives each job to the worker with the most idle threads."""

    def __init__(self, staff: Staff, shift: Shift) -> None:
        self._staff, self._shift, self._change = staff, shift, threading.Condition()
        self._idle = {worker: worker.post.cores for worker in staff.workers}
        if not shift.side_by_side:
            one_each = {w if w.post.has_gpu else w.post.node: w for w in staff.workers}
            self._idle = dict.fromkeys(one_each.values(), 1)
        self.size = sum(self._idle.values())

    def do(self, function: Callable[[Any, Any], Any], job: Any) -> Any:
        task = cloudpickle.dumps((function, job))
        for _ in range(_MOST_LOST):
            with self._idle_worker() as worker:
                pending = worker.actor.do.remote(self._shift, task)
                while not ray.wait([pending], timeout=_POLL_S)[0]:
                    stop_if_asked()
                try:
                    answer = pickle.loads(ray.get(pending))
                except RayTaskError as error:
                    raise error.cause from error
                except RayError:  # Ray has given up restarting it, or its machine is gone
                    self._lose(worker)
                    continue
            if isinstance(answer, Exception):
                raise answer
            return answer
        raise BoxsiftError(f"{_MOST_LOST} Ray workers died on the same job. {_AFTER_LOSS}")

    @contextmanager
    def _idle_worker(self) -> Iterator[Hired]:
        with self._change:
            while not any(self._idle.values()):
                if not self._idle:
                    raise BoxsiftError(f"Every Ray worker has died. {_AFTER_LOSS}")
                stop_if_asked()
                self._change.wait(_POLL_S)
            worker = max(self._idle, key=self._idle.__getitem__)
            self._idle[worker] -= 1
        try:
            yield worker
        finally:
            with self._change:
                if worker in self._idle:
                    self._idle[worker] += 1
                self._change.notify()

    def _lose(self, worker: Hired) -> None:
        with self._change:
            if self._idle.pop(worker, None) is not None:
                say(f"The Ray worker on {worker.host} is gone. Its jobs go to the others.")
                self._staff.lose([worker])
