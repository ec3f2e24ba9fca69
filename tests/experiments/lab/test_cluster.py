"""On a real Ray cluster of two nodes, on this machine's loopback address."""

import os
import shutil
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import psutil
import pytest

from boxsift import storage
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.experiments import workers
from boxsift.experiments.embeddings import embeddings

ray = pytest.importorskip("ray", reason="Ray is not installed")

from ray.cluster_utils import Cluster  # noqa: E402

from boxsift.experiments.workers import connection, hiring, staff  # noqa: E402
from boxsift.experiments.workers.address import Address  # noqa: E402

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="Ray has no clusters on Windows"),
    pytest.mark.usefixtures("empty_cache"),
]


@pytest.fixture(scope="module")
def two_nodes():
    """Apart from the user's own Ray: it has its own folder and its own token."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setattr(staff, "IDLE_S", 3600)
        settings = {"enable_worker_prestart": False, "worker_niceness": 0}
        head = {"no_monitor": True, "include_log_monitor": False, "_system_config": settings}
        with connection.keeping_to_itself():
            nodes = Cluster(True, head_node_args=head | {"resources": {"TPU": 0}})
            nodes.add_node(resources={"TPU": 0})
        try:
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


def in_worker(worker, function):
    return ray.get(worker.actor.__ray_call__.remote(lambda _: function()))


def dies(worker):
    """`ray.kill` returns before the worker has gone."""
    for _ in range(300):
        try:
            in_worker(worker, os.getpid)
        except ray.exceptions.RayActorError:
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize(
    "options, message",
    [
        ({"ray": "ray://head:10001"}, "must be local, auto, or the HOST:PORT"),
        ({"ray": "head:99999"}, "must be local, auto, or the HOST:PORT"),
        ({"ray": ""}, "must be local, auto, or the HOST:PORT"),
        ({"ray": "local", "device": "cuda:1"}, "deals out the GPUs itself"),
    ],
)
def test_bad_options_are_refused_at_once(quick_lab, options, message):
    with pytest.raises(BoxsiftError, match=message):
        quick_lab(**options)


def test_a_missing_extra_is_named(quick_lab, monkeypatch):
    monkeypatch.setattr(workers, "find_spec", lambda _: None)
    with pytest.raises(BoxsiftError, match="pip install ray"):
        quick_lab(ray="local")


def test_an_address_where_nothing_listens_is_refused(quick_lab, brief_trials):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        lab = quick_lab(ray=f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(BoxsiftError, match="no Ray cluster answers there"):
            list(lab.run(brief_trials))


def test_workers_are_dealt_cores_and_gpus():
    free = {"big": {"CPU": 20.0}, "gpus": {"CPU": 6.0, "GPU": 2.0}, "busy": {"GPU": 1.0}}

    def dealt(free, device):
        return [tuple(vars(post).values()) for post in hiring.posts(free, device)]

    assert dealt(free, None) == dealt(free, "cuda") == [("gpus", 3, 3, True)] * 2
    assert dealt(free, "cpu") == [
        ("big", 7, 20, False), ("big", 7, 20, False), ("big", 6, 20, False), ("gpus", 6, 6, False),
    ]  # fmt: skip
    assert dealt({"big": free["big"]}, "cuda") == []


def test_no_cluster_is_joined_unasked_or_for_nothing(
    two_nodes, quick_lab, brief_trials, monkeypatch
):
    monkeypatch.setenv("RAY_ADDRESS", two_nodes.address)
    for option in (None, "local", two_nodes.address):
        list(quick_lab(ray=option).run(brief_trials[:1]))
    assert not ray.is_initialized()


def test_local_is_a_new_cluster_that_listens_on_loopback_alone(two_nodes, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", two_nodes.address)
    before = set(psutil.Process().children(recursive=True))
    try:
        assert connection.connect(Address.of("local")) == connection.connect(Address.of("Local"))
        assert ray.get_runtime_context().gcs_address != two_nodes.address
        assert ray.cluster_resources()["CPU"] == 1
        started = set(psutil.Process().children(recursive=True)) - before
        hosts = {
            each.laddr.ip.removeprefix("::ffff:")
            for process in [psutil.Process(), *started]
            for each in process.net_connections("tcp")
            if each.status == psutil.CONN_LISTEN
        }
        assert hosts and hosts <= {"127.0.0.1", "::1"}
        assert not any("dashboard.py" in " ".join(each.cmdline()) for each in started)
    finally:
        ray.shutdown()


def test_a_port_that_is_not_rays_is_refused():
    server = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)  # as the dashboard's would be
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, pytest.raises(BoxsiftError, match="another program has this port"):
        try:
            connection.connect(Address("127.0.0.1", server.server_port))
        finally:
            server.shutdown()


def test_the_users_own_session_is_used_only_by_name_and_stays(two_nodes):
    with connection.keeping_to_itself():
        ray.init(two_nodes.address, log_to_driver=False)
    session = connection.connect(Address.of("auto"))
    assert connection.connect(Address.of(two_nodes.address)) == session
    for other in ("local", "127.0.0.1:1"):
        with pytest.raises(BoxsiftError, match="already has a Ray session"):
            connection.connect(Address.of(other))
    assert connection.is_connected(session)
    ray.shutdown()


def test_a_cluster_gives_the_results_of_a_local_run(
    two_nodes, quick_lab, brief_trials, digests, undisturbed, tiny_backbone, extracted, monkeypatch,
    tmp_path,
):  # fmt: skip
    lab = quick_lab(ray=two_nodes.address)
    assert digests(lab.run(brief_trials)) == undisturbed
    assert not extracted and len({each.post.node for each in staff.current.workers}) == 2
    first = staff.current
    spread = embeddings(lab.album, backbone=tiny_backbone, ray=two_nodes.address)
    assert staff.current is first
    monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / "local"))
    assert np.array_equal(spread, embeddings(lab.album, backbone=tiny_backbone))


def test_a_function_runs_on_both_nodes_and_its_failure_comes_back(
    two_nodes, quick_lab, brief_trials, tmp_path
):
    notes = tmp_path / "notes"

    def train(train, validation, seed):
        (notes / ray.get_runtime_context().get_node_id()).mkdir(parents=True, exist_ok=True)
        box = {"category_id": train.class_ids[0], "bbox": [1, 1, 9, 9], "score": 1 / abs(seed - 1)}
        return [box | {"image_id": validation.images["coco_id"][0]}]

    lab = quick_lab(trainer=train, ray=two_nodes.address)
    with pytest.raises(TrialFailedError, match=r"(?s)1 of 3 trials failed.*ZeroDivisionError"):
        list(lab.run(brief_trials[:3]))
    assert lab.unfinished(brief_trials[:3]) == [brief_trials[1]]
    assert len(list(notes.iterdir())) == 2


def test_unfit_workers_are_named(two_nodes, few, quick_lab, brief_trials, monkeypatch, tmp_path):
    lab = quick_lab(shutil.copytree(few, tmp_path / "copy"), ray=two_nodes.address)
    lab.dataset.paths()[0].unlink()
    with pytest.raises(BoxsiftError, match=r"worker on .* cannot read .*Every machine needs"):
        list(lab.run(brief_trials))
    with monkeypatch.context() as patch:
        patch.setattr(storage, "write", lambda *_: None)  # as if to a disk of this machine alone
        with pytest.raises(BoxsiftError, match=r"worker on .* does not see the cache"):
            list(lab.run(brief_trials))
    monkeypatch.setattr(storage, "code_digest", lambda _: "12345678")
    with pytest.raises(BoxsiftError, match=r"boxsift's code is \w+ there and 12345678 here"):
        hiring.require_same_software(staff.current.workers)


def test_the_jobs_of_a_killed_worker_and_a_lost_node_are_run_again(
    two_nodes, quick_lab, brief_trials, digests, undisturbed, capsys
):
    lab, (node,) = quick_lab(ray=two_nodes.address), two_nodes.worker_nodes
    more = [replace(trial, seed=trial.seed + 6) for trial in brief_trials]
    run = lab.run([more[0], *brief_trials, *more[1:]])
    next(run)
    (on_head,) = (each for each in staff.current.workers if each.post.node != node.node_id)
    (on_node,) = (each for each in staff.current.workers if each is not on_head)
    process, other = (psutil.Process(in_worker(each, os.getpid)) for each in (on_head, on_node))
    process.kill()
    other.suspend()  # it could otherwise outlive its node for long enough to finish every job
    assert lab.unfinished(brief_trials)
    two_nodes.remove_node(node, allow_graceful=False)
    with suppress(psutil.NoSuchProcess):
        other.kill()
    assert digests(run)[:6] == undisturbed
    assert staff.current.workers == [on_head] and in_worker(on_head, os.getpid) != process.pid
    printed = capsys.readouterr()
    assert "Its jobs go to the others" in printed.err and not printed.out


def test_a_worker_that_died_idle_is_replaced_and_idle_ones_give_their_cores_back(two_nodes):
    session = connection.connect(Address.of(two_nodes.address))
    with staff.staffed(session, None) as first:
        hiring.dismiss(first.workers)
        assert all(map(dies, first.workers))
    with staff.staffed(session, None) as second:
        (worker,) = second.workers
        second.leave_if_idle()
        assert in_worker(worker, os.getpid)
    staff.current.idle.function()
    assert dies(worker)
