"""Plant altered copies among real images, and time the tools that look for them.

    python -m venv peers && peers/bin/pip install cleanvision imagededup fiftyone timm
    python benchmarks/duplicates.py IMAGES --peer-python peers/bin/python [--mongod PROGRAM]

Every tool gets one folder of shuffled, numbered JPEG files, and nothing else. A planted pair is a
copy and its source; any other pair that a tool reports counts as false, even two frames of a
waiting car. Each run is a process of its own with an empty cache, timed without imports or, for the
peers, loading the network. Peers that use a network get ResNet-18 with the weights that boxsift
uses: imagededup as its `CustomModel`, FiftyOne as embeddings from a plain PyTorch loop. Each peer
is also given the best of several thresholds, chosen with hindsight. FiftyOne needs `--mongod` where
it came without a database server. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duplicate_tools
import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from processes import run

ACCURACY, SPEEDUP, NEAR = 0.98, 2.0, 0.9  # a peer is near from this recall


def resized(image, random):
    size = np.rint(np.array(image.size) * random.uniform(0.3, 0.9))
    return image.resize(tuple(size.astype(int)), int(random.integers(6)))  # any of six filters


def rotated(image, random):
    degrees = random.uniform(2, 12) * random.choice([-1, 1])
    return image.rotate(degrees, Image.Resampling.BILINEAR, expand=random.random() < 0.25)


def cropped(image, random):
    left, top, right, bottom = random.uniform(0.01, 0.1, 4) * np.tile(image.size, 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def several(image, random):
    image = cropped(ImageOps.mirror(image), random).resize((448, 448))
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.2))


ALTERATIONS = {
    "resized": resized,
    "recompressed": lambda image, _: image,
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "turned": lambda image, random: image.rotate(90 * random.integers(1, 4), expand=True),
    "rotated": rotated,
    "cropped": cropped,
    "several": several,
}


def plant(sources, copies, folder, seed):
    """Writes the files, and returns the alteration of each planted pair of numbers."""
    random = np.random.default_rng(seed)
    numbers, planted = random.permutation(len(sources) + copies).tolist(), {}
    for number, source in zip(numbers, sources, strict=False):
        shutil.copyfile(source, folder / f"{number:06}.jpg")
    for turn, place in enumerate(random.choice(len(sources), copies, replace=False)):
        name, number = list(ALTERATIONS)[turn % len(ALTERATIONS)], numbers[len(sources) + turn]
        image = ALTERATIONS[name](Image.open(sources[place]).convert("RGB"), random)
        quality = random.integers(15, 45) if name == "recompressed" else random.integers(55, 95)
        image.save(folder / f"{number:06}.jpg", quality=int(quality))
        planted[frozenset((number, numbers[place]))] = name
    return planted


def score(pairs, planted):
    """Recall, precision, and the recall of each alteration."""
    found = set(map(frozenset, pairs))
    hits = found & planted.keys()
    by_kind = [
        np.mean([pair in hits for pair, kind in planted.items() if kind == name])
        for name in ALTERATIONS
    ]
    return len(hits) / len(planted), len(hits) / max(1, len(found)), *by_kind


@contextmanager
def database(mongod, scratch):
    """A server of our own on a free loopback port, if one is asked for."""
    if not mongod:
        yield
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ["FIFTYONE_DATABASE_URI"] = f"mongodb://127.0.0.1:{port}"
    place = ("--dbpath", tempfile.mkdtemp(dir=scratch), "--bind_ip", "127.0.0.1")
    with subprocess.Popen([mongod, *place, f"--port={port}"], stdout=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="JPEG images that hold no copies")
    parser.add_argument("--peer-python", help="without it, only boxsift runs")
    parser.add_argument("--mongod", help="MongoDB's server, to run for FiftyOne")
    parser.add_argument("--only", help="run only the peers whose names start so")
    parser.add_argument("--images", type=int, help="use only this many")
    parser.add_argument("--copies", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sources, results = sorted(options.folder.rglob("*.jpg"))[: options.images], {}
    columns = ("Tool", "Setting", "Seconds", "Recall", "Precision", *ALTERATIONS)
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, warm_up = Path(scratch, "images"), Path(scratch, "few")
        for each in (folder, warm_up):
            each.mkdir()
        planted = plant(sources, options.copies, folder, options.seed)
        plant(sources[:20], 7, warm_up, options.seed)
        os.environ.update(
            BOXSIFT_CACHE=str(Path(scratch, "cache")),
            FIFTYONE_DATABASE_DIR=str(Path(scratch, "database")),
            FIFTYONE_DO_NOT_TRACK="true",
        )
        run(duplicate_tools.__file__, "boxsift, every rule", warm_up)  # Numba compiles once
        for tool in duplicate_tools.TOOLS:
            python = sys.executable if tool.startswith("boxsift") else options.peer_python
            if not python or not tool.startswith(("boxsift, every", options.only or "")):
                continue
            shutil.rmtree(os.environ["BOXSIFT_CACHE"], ignore_errors=True)
            with database(options.mongod if tool == "FiftyOne" else None, scratch):
                said = run(duplicate_tools.__file__, tool, folder, python=python)[0]
            seconds, settings = json.loads(said.splitlines()[-1])
            scores = {name: score(pairs, planted) for name, pairs in settings.items()}
            best = max(scores, key=lambda name: scores[name][0] * scores[name][1])
            for name in dict.fromkeys([next(iter(scores)), best]):
                figures = " | ".join(f"{figure:.3f}" for figure in scores[name])
                print(f"| {tool} | {name} | {seconds:.1f} | {figures} |", flush=True)
            results[tool] = seconds, max(each[0] for each in scores.values()), scores[best][1]
    seconds, recall, precision = results["boxsift, every rule"]
    rivals = [
        theirs
        for tool, (theirs, found, _) in results.items()
        if found >= NEAR and not tool.startswith("boxsift")
    ]
    if rivals:
        print(f"\n{min(rivals) / seconds:.1f} times the speed of the fastest peer of like recall.")
    return min(recall, precision) < ACCURACY or min(rivals, default=np.inf) < SPEEDUP * seconds


if __name__ == "__main__":
    sys.exit(int(main()))
