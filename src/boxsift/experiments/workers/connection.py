"""Starts Ray or joins it: only the cluster that was named, and with no word to any other host."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, services, worker

from boxsift.cores import core_count
from boxsift.errors import BoxsiftError
from boxsift.experiments.workers.address import AUTO, LOCAL, Address

_ANSWER_WITHIN_S = 5
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"  # as gRPC begins
_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
_CONSTANTS: dict[str, Any] = {
    # With this off, Ray listens on loopback, and does not find its own address by way of 8.8.8.8.
    "ENABLE_RAY_CLUSTER": False,
    # Under `uv run`, Ray would upload the working folder, with any datasets in it.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
}
_LOCAL_SETTINGS = {
    "enable_worker_prestart": False,  # one idle Python for each core
    "enable_metrics_collection": False,
    "worker_niceness": 0,
}
_own: dict[str, Address] = {}  # the sessions that boxsift began, as against the user's


def connect(address: Address) -> str:
    """The name of a session on that cluster. It lasts until the program ends."""
    if ray.is_initialized():
        session = _session()
        if _own.get(session) == address or (session not in _own and _names_session(address)):
            return session
        if session not in _own:
            raise BoxsiftError(
                f"This program already has a Ray session, and ray={str(address)!r} asks for "
                "another. Give ray='auto' to use it, or call ray.shutdown() first."
            )
        ray.shutdown()
    is_local = address == Address(LOCAL)
    if not is_local:
        _require_reachable(address)
    tries = ray_constants.NUM_REDIS_GET_RETRIES if is_local else 1  # something does listen there
    try:
        with keeping_to_itself(), patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", tries):
            ray.init(
                str(address), logging_level=logging.ERROR, log_to_driver=False,
                **_local_options() if is_local else {},
            )  # fmt: skip
    except Exception as error:  # Ray has no one kind for this
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise BoxsiftError(f"--ray {address}: cannot start a Ray session: {cause}.") from error
    _own[_session()] = address
    return _session()


def is_connected(session: str) -> bool:
    return ray.is_initialized() and _session() == session


@contextmanager
def keeping_to_itself() -> Iterator[None]:
    """For starting Ray. Most of this has no public option, and all of it is undone afterwards."""
    with ExitStack() as changes:
        changes.enter_context(patch.dict(os.environ, _ENVIRONMENT))
        changes.enter_context(patch.multiple(ray_constants, **_CONSTANTS))
        # Even with the dashboard and usage statistics off, this process asks the metadata
        # services of three clouds which one it is on.
        changes.enter_context(patch.object(node.Node, "start_api_server"))
        # Ray would print its notes on dead workers to stdout, in front of `--json`.
        changes.enter_context(patch.object(worker, "listen_error_messages"))
        if threading.current_thread() is threading.main_thread():
            changes.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        yield


def _session() -> str:
    context = ray.get_runtime_context()
    return f"{context.get_node_id()} {context.get_job_id()}"


def _names_session(address: Address) -> bool:
    return str(address) in (AUTO, ray.get_runtime_context().gcs_address)


def _require_reachable(address: Address) -> None:
    """Ray itself would go on trying for minutes."""
    if address.port:
        try:
            place = address.host.strip("[]"), address.port
            with socket.create_connection(place, _ANSWER_WITHIN_S) as line:
                if not ray_constants.env_bool("RAY_USE_TLS", False):
                    line.sendall(_HTTP2_GREETING)
                    if line.recv(4)[3:] != _HTTP2_SETTINGS:
                        raise OSError("another program has this port, such as the dashboard")
        except OSError as error:
            raise BoxsiftError(
                f"--ray {address}: no Ray cluster answers there ({error.strerror or error}). Give "
                "the address that `ray start --head` printed, or local for this machine alone."
            ) from error
    if not services.find_node_ids():
        raise BoxsiftError(
            f"--ray {address}: this machine is in no Ray cluster. Run boxsift on one that is, or "
            "add this one with `ray start --address HOST:PORT`."
        )


def _local_options() -> dict[str, Any]:
    """The cores that a run without Ray would be allowed."""
    threads, cores = os.environ.get("OMP_NUM_THREADS", ""), None
    if threads.isdecimal() and int(threads):
        cores = int(threads)
    elif core_count() != os.cpu_count():
        cores = core_count()
    return {
        "num_cpus": cores,
        "include_dashboard": False,
        "resources": {"TPU": 0},  # Ray would ask a metadata service about any that it found
        "_system_config": dict(_LOCAL_SETTINGS),
    }
