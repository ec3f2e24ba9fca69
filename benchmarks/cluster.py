"""Checks that a stopped run loses nothing, and what Ray costs.

    python benchmarks/cluster.py kills
    python benchmarks/cluster.py ray ../shared/data/bdd100k

kills: a small `relevance` on generated images is killed 20 times, each from an empty cache and at a
random moment of its work, and then run again. Every result must equal the uninterrupted one.

ray: one `relevance` from an empty cache, first on threads and then with `ray="local"`, each in a
new process. Ray may take 15% longer, its start-up included. Then the trials run on Ray once more,
and a worker is killed when a third of them are done. All three results must be equal.

Neither touches the ordinary cache. Exits 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil

import boxsift
from boxsift import storage

MOST_OVERHEAD = 0.15
SMALL_JOB = {"by": "condition=night", "pairs": 5, "size": 128}


def relevance(data, images, options):
    """The findings, and how many trials were run."""
    from boxsift.experiments.images import stable_order

    dataset = boxsift.load(data)
    if images:
        ids = dataset.images["image_id"]
        dataset = dataset.filter(ids.is_in(ids.gather(stable_order(dataset)[:images]).implode()))
    result = boxsift.relevance(dataset, **options)
    if not all(finding.own for finding in result.results):
        raise ValueError(f"{options['by']} cannot be tested on these images")
    return result.to_dict()["results"], result.trials_run


def start(context, cache, function, *arguments):
    """A new process, and the pipe that it answers on."""
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=in_cache, args=(cache, theirs, function, *arguments))
    process.start()
    theirs.close()
    return process, ours


def in_cache(cache, pipe, function, *arguments):
    os.environ["BOXSIFT_CACHE"] = str(cache)
    pipe.send(function(pipe, *arguments))


def finish(process, pipe):
    answer = pipe.recv()
    process.join()
    return answer


def small_job(pipe, data, moment=None):
    """After `moment` seconds on the CPU it asks to be killed, and works on until it is."""

    def ask_to_be_killed():
        while time.process_time() - began < moment:
            time.sleep(0.005)
        pipe.send(None)

    began = time.process_time()
    if moment is not None:
        threading.Thread(target=ask_to_be_killed, daemon=True).start()
    return *relevance(data, None, SMALL_JOB), time.process_time() - began


def stage_reached(cache):
    if any(cache.glob("trials/*")):
        return "trials"
    return "features" if any(cache.glob("features/*/lock")) else "reading"


def kills(options, folder):
    from boxsift.workflows.shapes import write_shapes

    if "forkserver" in multiprocessing.get_all_start_methods():
        # Or half of the moments would fall in imports, where there is nothing to lose.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["boxsift.vision.backbone", "boxsift.vision.probe"])
    else:
        context = multiprocessing.get_context("spawn")
    data, moments = folder / "shapes", random.Random(options.seed)
    write_shapes(data, 400, seed=1)
    wanted, trials, seconds = finish(*start(context, folder / "whole", small_job, data))
    stages, equal = Counter(), 0
    while stages.total() < options.kills:
        cache, moment = folder / "cache", moments.uniform(0, seconds)
        shutil.rmtree(cache, ignore_errors=True)
        process, pipe = start(context, cache, small_job, data, moment)
        finished = pipe.recv()
        process.kill()
        process.join()
        if finished:  # before its moment came: the first run had code to compile
            seconds = finished[-1]
            continue
        stages[stage := stage_reached(cache)] += 1
        found, left, _ = finish(*start(context, cache, small_job, data))
        equal += found == wanted
        print(
            f"killed at {moment:4.1f} of {seconds:.1f} s, in {stage:8}: {left:2} of {trials} "
            f"trials left, {'the same result' if found == wanted else 'ANOTHER RESULT'}",
            flush=True,
        )
    print(f"{equal} of {options.kills} resumed results are equal; killed in {dict(stages)}")
    return equal == options.kills


def large_job(pipe, options, ray, kill_after=None):
    """Also the seconds that Ray took to start, the workers killed, and all processes' CPU time."""
    began, killed = time.perf_counter(), []
    if ray:
        from boxsift.experiments.workers.address import Address
        from boxsift.experiments.workers.connection import connect

        connect(Address.of(ray))
    start_up = time.perf_counter() - began

    def kill_a_worker():
        while len(storage.entries("trials")) < kill_after:
            time.sleep(0.05)
        children = psutil.Process().children(recursive=True)
        killed.append(next(each for each in children if each.name().startswith("ray::Worker")))
        killed[0].kill()

    if kill_after:
        threading.Thread(target=kill_a_worker, daemon=True).start()
    job = {"by": options.by, "pairs": options.pairs, "ray": ray}
    answer, own = relevance(options.data, options.images, job), psutil.Process()
    busy = sum(sum(each.cpu_times()[:2]) for each in [own, *own.children(recursive=True)])
    return *answer, start_up, len(killed), busy


def on_ray(options, folder):
    def timed(cache, *arguments):
        began, context = time.perf_counter(), multiprocessing.get_context("spawn")
        answer = finish(*start(context, folder / cache, large_job, options, *arguments))
        return *answer, time.perf_counter() - began

    wanted, trials, _, _, busy, local = timed("threads", None)
    print(
        f"threads: {local:.1f} s ({busy:.0f} on the CPU) for features and {trials} trials",
        flush=True,
    )
    shutil.rmtree(folder / "threads")
    found, _, start_up, _, busy, seconds = timed("ray", "local")
    overhead = seconds / local - 1
    print(
        f"ray:     {seconds:.1f} s ({busy:.0f} on the CPU), of which {start_up:.1f} to start Ray\n"
        f"overhead: {overhead:+.1%} (target: under {MOST_OVERHEAD:.0%}); equal: {found == wanted}",
        flush=True,
    )
    for kind in ("trials", "answers"):
        shutil.rmtree(folder / "ray" / kind)
    again, _, _, killed, _, after_kill = timed("ray", "local", trials // 3)
    print(
        f"trials again, with {killed} worker killed: {after_kill:.1f} s; equal: {again == wanted}"
    )
    return killed and found == again == wanted and overhead < MOST_OVERHEAD


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    checks = parser.add_subparsers(required=True)
    killing, spreading = checks.add_parser("kills"), checks.add_parser("ray")
    killing.set_defaults(check=kills)
    killing.add_argument("--kills", type=int, default=20)
    killing.add_argument("--seed", type=int, default=0)
    spreading.set_defaults(check=on_ray)
    spreading.add_argument("data", type=Path)
    spreading.add_argument("--by", default="timeofday=night")
    spreading.add_argument("--images", type=int, default=4500)
    spreading.add_argument("--pairs", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not options.check(options, Path(folder)):
            sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
