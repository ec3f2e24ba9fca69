"""`relevance` on ten times the images of a BDD100K sample. Exits 1 if a target is missed.

    python benchmarks/scale.py BDD [--images 50000] [--by timeofday] [--cap-gb 20] [--keep FOLDER]

Each frame is used about ten times: mirrored or not, cropped and recoloured, with its boxes, its
attributes and its ride. Both runs start from an empty cache, whose size is read every two seconds.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from processes import run

MOST_MB = 8000


def variation(source, boxes, target, seed):
    """Writes the picture, and returns its labels in BDD100K's format."""
    import numpy as np
    from PIL import Image, ImageOps

    random, picture = np.random.default_rng(seed), Image.open(source).convert("RGB")
    size, kept = np.array(picture.size), random.uniform(0.75, 1)
    corner = random.random(2) * size * (1 - kept)
    picture = picture.resize(picture.size, box=(*corner, *(corner + size * kept)))
    corners = boxes.select("x1", "y1", "x2", "y2").to_numpy().reshape(-1, 2, 2)
    corners = ((corners - corner) / kept).clip(0, size)
    if random.random() < 0.5:
        picture, corners[:, :, 0] = ImageOps.mirror(picture), size[0] - corners[:, ::-1, 0]
    levels = np.arange(256) * random.uniform(0.85, 1.15, (3, 1))
    picture.point(levels.clip(0, 255).astype(int).ravel().tolist()).save(target, quality=80)
    return [
        {"category": name, "box2d": {"x1": x1, "y1": y1, "x2": x2 - 1, "y2": y2 - 1}}
        for name, (x1, y1, x2, y2) in zip(
            boxes["class"], corners.reshape(-1, 4).round(1).tolist(), strict=True
        )
        if min(x2 - x1, y2 - y1) > 2
    ]


def generate(data, folder, count):
    import boxsift

    dataset = boxsift.load(data)
    frames, paths = dataset.images.to_dicts(), dataset.paths()
    boxes = dataset.boxes.filter(ignore=False).partition_by("image_id", as_dict=True)
    (folder / "images").mkdir(parents=True)

    def write(number):
        frame, path = frames[number % len(frames)], paths[number % len(frames)]
        own, name = boxes.get((frame["image_id"],), dataset.boxes.clear()), f"{number:07}.jpg"
        return {
            "name": name,
            "videoName": frame["group"],
            "attributes": {key: frame[key] for key in dataset.attributes},
            "labels": variation(path, own, folder / "images" / name, number),
        }

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        (folder / "labels.json").write_text(json.dumps(list(pool.map(write, range(count)))))


def bytes_in(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.stat().st_size
    return total


def measure(options, home, count):
    data, cache = home / f"images{count}", home / "cache"
    if not (data / "labels.json").exists():
        run(__file__, options.data, "--generate", data, "--images", count)
    os.environ |= {"BOXSIFT_CACHE": str(cache), "BOXSIFT_CACHE_GB": str(options.cap_gb)}
    command, largest = ["-m", "boxsift", "relevance", data, "--json"], 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, *command, *(f"--by={each}" for each in options.by))
        while not job.done():
            wait([job], 2)
            largest = max(largest, bytes_in(cache) / 1e9)
    output, seconds, peak = job.result()
    shutil.rmtree(cache)
    found = json.loads(output)
    print(
        f"{count:,} images: {found['trials']['run']} trainings, {seconds:.0f} s, {peak:.0f} MB; "
        f"the cache reached {largest:.2f} of {options.cap_gb} GB;",
        *(f"{r['value']} {100 * r['effect']:+.1f}" for r in found["results"] if r["pairs"]),
        flush=True,
    )
    return seconds, peak, largest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--by", nargs="+", default=[], help="every attribute, by default")
    parser.add_argument("--cap-gb", type=float, default=20)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the images")
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.generate:
        return generate(options.data, options.generate, options.images)
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        small, large = (measure(options, home, n) for n in (options.images // 10, options.images))
    if large[0] > 10 * small[0] or large[1] >= MOST_MB or large[2] > options.cap_gb:
        sys.exit("Missed the target.")


if __name__ == "__main__":
    main()
