"""Places workers on a cluster's free cores and GPUs, and checks that they are fit for the work."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from boxsift.errors import BoxsiftError
from boxsift.experiments.workers.worker import Worker, software
from boxsift.vision.threads import MOST_WORKERS

_CPU_WORKER_CORES = 8  # threads share one PyTorch and one backbone, but also Python's lock
_RESTARTS = 3  # of a worker whose process dies
_FREE_WITHIN_S, _ANSWER_WITHIN_S = 10, 600


@dataclass(frozen=True, eq=False)
class Post:
    node: str
    cores: int
    all_cores: int  # for a job that wants a machine or a GPU to itself
    has_gpu: bool


@dataclass(frozen=True, eq=False)
class Hired:
    post: Post
    host: str
    actor: Any


def posts(free: dict[str, dict[str, float]], device: str | None) -> list[Post]:
    """One for each GPU if there are any, since a result must not depend on who was given a job."""
    nodes = {name: (int(has.get("CPU", 0)), int(has.get("GPU", 0))) for name, has in free.items()}
    nodes = {name: (cores, min(cores, gpus)) for name, (cores, gpus) in nodes.items() if cores}
    if device == "cuda" or (device is None and any(gpus for _, gpus in nodes.values())):
        return [
            Post(name, min(cores // gpus, MOST_WORKERS), cores // gpus, True)
            for name, (cores, gpus) in nodes.items()
            for _ in range(gpus)
        ]
    return [
        Post(name, len(share), cores, False)
        for name, (cores, _) in nodes.items()
        for share in np.array_split(range(cores), math.ceil(cores / _CPU_WORKER_CORES))
    ]


def hire(device: str | None) -> list[Hired]:
    deadline = time.monotonic() + _FREE_WITHIN_S
    while not (planned := posts(available_resources_per_node(), device)):
        if time.monotonic() > deadline:
            raise BoxsiftError(
                f"The Ray cluster has no free {'GPU' if device == 'cuda' else 'core'}. "
                "`ray status` shows what it has and what is in use."
            )
        time.sleep(0.2)
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
    remote = ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS)(Worker)
    hired = []
    for post in planned:
        actor = remote.options(
            num_cpus=post.cores, num_gpus=int(post.has_gpu), max_concurrency=2 * post.cores + 2,
            scheduling_strategy=NodeAffinitySchedulingStrategy(post.node, soft=False),
        ).remote(post.cores, post.all_cores, post.has_gpu)  # fmt: skip
        hired.append(Hired(post, hosts[post.node], actor))
    return hired


def dismiss(workers: Sequence[Hired]) -> None:
    for worker in workers:
        ray.kill(worker.actor)


def dead_among(workers: Sequence[Hired]) -> list[Hired]:
    replies = _replies(workers, lambda actor: actor.software.remote())
    return [worker for worker, reply in replies.items() if isinstance(reply, RayError)]


def require_same_software(workers: Sequence[Hired]) -> None:
    ours, answers = software(), ask(workers, lambda actor: actor.software.remote())
    for worker, theirs in zip(workers, answers, strict=True):
        if other := [name for name in ours if theirs.get(name) != ours[name]]:
            raise BoxsiftError(
                f"The Ray worker on {worker.host} has other software: {other[0]} is "
                f"{theirs.get(other[0])} there and {ours[other[0]]} here. Install the same "
                "versions on every machine."
            )


def ask(workers: Sequence[Hired], question: Callable[[Any], Any]) -> list[Any]:
    """Every worker's answer, or an error that names the first that has none."""
    replies = _replies(workers, question)
    for worker, reply in replies.items():
        who = f"The Ray worker on {worker.host}"
        if isinstance(reply, GetTimeoutError):
            raise BoxsiftError(f"{who} did not start. See `ray status`.") from reply
        if isinstance(reply, RayTaskError) and isinstance(reply.cause, BoxsiftError):
            raise BoxsiftError(f"{who}: {reply.cause}") from reply
        if isinstance(reply, RayError):
            raise BoxsiftError(
                f"{who} cannot run. Check that it has the same boxsift as this machine. Ray "
                f"says: {str(reply).strip().splitlines()[-1]}"
            ) from reply
    return list(replies.values())


def _replies(workers: Sequence[Hired], question: Callable[[Any], Any]) -> dict[Hired, Any]:
    """Answers and errors alike. Ray would print an error that nobody read."""
    replies = {worker: question(worker.actor) for worker in workers}
    deadline = time.monotonic() + _ANSWER_WITHIN_S
    for worker, pending in replies.items():
        try:
            replies[worker] = ray.get(pending, timeout=max(0, deadline - time.monotonic()))
        except RayError as error:
            replies[worker] = error
    return replies
