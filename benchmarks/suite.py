"""Times every feature, as a command and as a call, on small inputs and on ten times larger ones.

    python -m venv peers && peers/bin/pip install globox supervision cleanvision \\
        ultrafast-pycocotools scikit-learn ultralytics
    python benchmarks/suite.py [--peers peers/bin/python] [--only JOB ...]

Every run is a process of its own. A command's time is that of the whole process. A call's, and a
peer's, leave out imports. Jobs that say "cold" start from an empty cache; the others keep the
features and nothing else. Exits 1 if a call is not twice as fast as its peer on the large input, or
if time or memory grow faster than the input.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from processes import run

SCALES, LEAD = (1, 10), 2
HERE = Path(__file__).parent
LABELS, SHELVES, TARGET = "{data}/labels/truth.json", "{data}/shelves", "{data}/target"
OUT, MODEL, AUDIT = "{out}", "{data}/model.safetensors", "{data}/audit"
TAGGED = {"attributes": "{data}/shelves.csv"}


@dataclass
class Job:
    function: str
    arguments: list
    options: dict = field(default_factory=dict)
    peer: tuple[str, str] | None = None  # its name, and its function in suite_tools.py
    cache: str = "features"  # what it starts with: "nothing", "features" or "everything"
    uses_network: bool = True

    def words(self):
        """As the command takes them."""
        yield self.function
        for argument in self.arguments:
            is_named = isinstance(argument, dict)
            yield from map("=".join, argument.items()) if is_named else [argument]
        for name, value in self.options.items():
            if isinstance(value, bool):
                yield f"--{name}" if value else f"--no-{name}"
            else:
                yield f"--{name}={value}"


def plain(*fields, **more):
    return Job(*fields, **more, uses_network=False)


STUDY = TAGGED | {"by": "lighting", "out": OUT}
JOBS = {
    "stats": plain("stats", [LABELS], peer=("globox", "globox_counting")),
    "stats --sql": plain("stats", [LABELS], {"sql": "SELECT size, count(*) FROM boxes GROUP BY 1"}),
    "convert": plain(
        "convert", [LABELS], {"to": "voc", "images": False, "out": OUT},
        ("globox", "globox_converting"),
    ),
    "evaluate": plain(
        "evaluate", [LABELS, "{data}/labels/results.json"],
        peer=("ultrafast-pycocotools", "ultrafast_pycocotools"),
    ),
    "split, labels": plain(
        "split", [LABELS], {"folds": 5, "pixels": False}, ("scikit-learn", "sklearn_folds")
    ),
    "pool": plain(
        "pool", [{"a": SHELVES, "b": TARGET}], {"out": OUT}, ("supervision", "supervision_merging")
    ),
    "split, cold": plain("split", [SHELVES], TAGGED | {"out": OUT}, cache="nothing"),
    "audit of duplicates, cold": Job(
        "audit", [SHELVES], {"checks": "duplicates", "out": OUT},
        ("CleanVision", "cleanvision_copies"), "nothing",
    ),
    "study, cold": Job("study", [SHELVES], STUDY, cache="nothing"),
    "study, again": plain("study", [SHELVES], STUDY, cache="everything"),
    "cache": plain("cache", [], cache="everything"),
    "audit": Job("audit", [SHELVES], TAGGED | {"out": AUDIT}),
    "review": plain("review", [AUDIT], {"export": OUT}, cache="everything"),
    "contrast": plain("contrast", [SHELVES], TAGGED | {"out": OUT}),
    "relevance": Job("relevance", [SHELVES], TAGGED | {"by": "lighting=dim"}),
    "curve": Job("curve", [SHELVES], TAGGED),
    "pick": Job("pick", [SHELVES], TAGGED | {"budget": "10%", "out": OUT}),
    "compare": Job("compare", [SHELVES], TAGGED | {"budget": "10%", "folds": 3, "merge": False}),
    "affinity": Job("affinity", [SHELVES], TAGGED | {"target": TARGET, "repeats": 2}),
    "train": Job(
        "train", ["{data}/yolo"], {"epochs": 1, "out": MODEL, "overwrite": True},
        ("YOLO11n", "ultralytics_training"),
    ),
    "predict": Job(
        "predict", [MODEL, SHELVES], {"out": OUT}, ("YOLO11n", "ultralytics_predicting")
    ),
}  # fmt: skip


def measure(job, data, out, options):
    """Seconds and peak megabytes, by the way in which the job was done."""

    def filled(text):
        for name, path in (("{data}", data), ("{out}", out)):
            text = text.replace(name, path.as_posix())
        return text

    def start_afresh():
        cache = data / "cache"
        os.environ["BOXSIFT_CACHE"] = str(cache)
        stale = {"nothing": [cache], "features": [cache / "trials", cache / "answers"]}
        for path in (out, *stale.get(job.cache, [])):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def timed(tool, *call, python=sys.executable):
        start_afresh()
        output, _, peak = run(HERE / "suite_tools.py", tool, data, out, *call, python=python)
        return float(output.split()[-1]), peak

    found = {}
    if job.peer and options.peers:
        found["peer"] = timed(job.peer[1], python=options.peers)
    if "command" in options.ways:
        start_afresh()
        found["command"] = run("-m", "boxsift", *map(filled, job.words()), "--json")[1:]
    if "call" in options.ways:
        call = json.dumps([job.function, job.arguments, job.options, job.uses_network])
        found["call"] = timed("boxsift", filled(call))
    return found


def report(name, job, small, large):
    """Prints the job's row, and returns what it misses."""

    def cell(way, column, digits):
        return " / ".join(f"{s[way][column]:,.{digits}f}" for s in (small, large) if way in s)

    misses, peer = [], ""
    if "peer" in large and "call" in large:
        lead = large["peer"][0] / large["call"][0]
        peer = f"{job.peer[0]} {cell('peer', 0, 2)} ({large['peer'][1]:,.0f} MB): {lead:.1f}x"
        misses += [f"{name} is {lead:.1f} times as fast as {job.peer[0]}"] * (lead < LEAD)
    cells = [name, cell("command", 0, 1), cell("call", 0, 2), cell("command", 1, 0), peer]
    print("|", " | ".join(cells), "|", flush=True)
    ours = [way for way in small if way != "peer"]
    growth = max(large[way][at] / small[way][at] for way in ours for at in (0, 1))
    return misses + [f"{name} grows {growth:.0f} times"] * (growth > SCALES[1] * 1.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", help="a Python that has the outside tools")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS, metavar="JOB")
    parser.add_argument("--ways", nargs="+", default=["command", "call"])
    parser.add_argument("--keep", type=Path, help="keeps inputs and features, as --only needs")
    options, misses = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        home = (options.keep or Path(scratch)).absolute()
        folders = [home / f"scale{scale}" for scale in SCALES]
        for scale, folder in zip(SCALES, folders, strict=True):
            if not (folder / "labels").exists():
                run(HERE / "suite_data.py", folder, scale)
        print("| Job | Command, s | Call, s | Peak MB | Peer, s: the call's lead |")
        print("|---|---|---|---|---|")
        for name in options.only:
            found = [measure(JOBS[name], folder, home / "out", options) for folder in folders]
            misses += report(name, JOBS[name], *found)
    if misses:
        sys.exit("Missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
