"""Time loading and converting COCO, YOLO and VOC, beside the outside tools that do the same.

    python -m venv peers && peers/bin/pip install fiftyone datumaro supervision globox
    python benchmarks/loading.py --peers peers/bin/python [--images 100000] [--data FOLDER]

Each tool runs in a process of its own, and must end with every box. Times leave out imports, except
that of boxsift's command, which is a fresh Python from start to exit. Conversions write labels
only. A peer is stopped once it is slower than the fastest peer so far. Peak memory is read from the
operating system where it has `os.wait4`. Exits 1 if a target is missed.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import run

TARGET = 2.0  # times the fastest peer
MOST_MB = 2000
BOXES_PER_IMAGE = 18
CLASSES = [f"class{number}" for number in range(10)]
SIZES = [(640, 360), (1280, 720), (640, 480), (500, 375)]
CONVERSIONS = {"coco": "yolo", "yolo": "voc", "voc": "coco"}
PEERS = ("globox", "supervision", "datumaro", "fiftyone")
OBJECT = (
    "\t<object>\n\t\t<name>{}</name>\n\t\t<pose>Unspecified</pose>\n"
    "\t\t<truncated>{}</truncated>\n\t\t<difficult>0</difficult>\n\t\t<bndbox>\n"
    "\t\t\t<xmin>{}</xmin>\n\t\t\t<ymin>{}</ymin>\n\t\t\t<xmax>{}</xmax>\n\t\t\t<ymax>{}</ymax>\n"
    "\t\t</bndbox>\n\t</object>\n"
)
QUIET = {
    "FIFTYONE_DO_NOT_TRACK": "true",
    "FIFTYONE_SHOW_PROGRESS_BARS": "false",
    "DO_NOT_TRACK": "1",
}


def generate(folder, count):
    """The same images and boxes in each format, laid out as its usual tools write it."""
    import msgspec
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(0)
    jpegs = []
    for size in SIZES:
        Image.new("L", size, 128).save(stream := io.BytesIO(), "JPEG", optimize=True)
        jpegs.append(stream.getvalue())
    image_folders = ["coco/images/train", "yolo/images/train", "voc/JPEGImages"]
    for name in (*image_folders, "coco/annotations", "yolo/labels/train", "voc/Annotations"):
        (folder / name).mkdir(parents=True)
    counts = random.multinomial((BOXES_PER_IMAGE - 1) * count, np.full(count, 1 / count)) + 1
    images, annotations = [], []
    for number, (kind, boxes) in enumerate(
        zip(random.integers(len(SIZES), size=count), counts, strict=True), 1
    ):
        stem, (width, height) = f"{number:07}", SIZES[kind]
        first, *others = (folder / name / f"{stem}.jpg" for name in image_folders)
        first.write_bytes(jpegs[kind])
        for other in others:
            other.hardlink_to(first)
        sides = random.uniform(4, 150, (boxes, 2))
        corners = random.random((boxes, 2)) * ([width, height] - sides - 2) + 1
        labels = random.integers(len(CLASSES), size=boxes).tolist()
        rows = list(zip(labels, np.hstack([corners, sides]).round(2).tolist(), strict=True))
        images.append({"id": number, "file_name": f"{stem}.jpg", "width": width, "height": height})
        yolo, voc = "", ""
        for label, (x, y, w, h) in rows:
            record = {"id": len(annotations) + 1, "image_id": number, "category_id": label + 1}
            record |= {"bbox": [x, y, w, h], "area": round(w * h, 2), "iscrowd": 0}
            annotations.append(msgspec.Raw(json.dumps(record | {"segmentation": []})))
            fractions = ((x + w / 2) / width, (y + h / 2) / height, w / width, h / height)
            yolo += "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(label, *fractions)
            voc += OBJECT.format(
                CLASSES[label], int(w > 120), *map(round, (x + 1, y + 1, x + w, y + h))
            )
        (folder / f"yolo/labels/train/{stem}.txt").write_text(yolo)
        (folder / f"voc/Annotations/{stem}.xml").write_text(
            f"<annotation>\n\t<folder>VOC</folder>\n\t<filename>{stem}.jpg</filename>\n\t<size>\n"
            f"\t\t<width>{width}</width>\n\t\t<height>{height}</height>\n\t\t<depth>1</depth>\n"
            f"\t</size>\n\t<segmented>0</segmented>\n{voc}</annotation>\n"
        )
    categories = [{"id": id_, "name": name} for id_, name in enumerate(CLASSES, 1)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco/annotations/instances_train.json").write_bytes(msgspec.json.encode(coco))
    (folder / "yolo/images/val").mkdir()
    (folder / "yolo/labels/val").mkdir()
    (folder / "yolo/data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames: {CLASSES}\n"
    )
    (folder / "voc/ImageSets/Main").mkdir(parents=True)
    (folder / "voc/ImageSets/Main/train.txt").write_text(
        "".join(f"{n + 1:07}\n" for n in range(count))
    )
    (folder / "voc/labelmap.txt").write_text("".join(f"{name}:::\n" for name in CLASSES))
    (folder / "complete").touch()


def measure(options, data, scratch, source, to):
    """Prints a row for each tool, and says whether the targets are met."""
    worker, expected = (
        Path(__file__).with_name("loading_tools.py"),
        options.images * BOXES_PER_IMAGE,
    )
    job = f"{source} to {to}" if to else f"load {source}"
    out = scratch / "out"

    def timed(name, command, limit=None):
        output, seconds, peak = run(*command[1:], python=command[0], limit=limit)
        shutil.rmtree(out, ignore_errors=True)
        if output is None:
            print(f"{job:14}{name:18}slower than {limit:.2f} s", flush=True)
            return limit, peak
        result = json.loads(output)
        if result["boxes"] != expected:
            sys.exit(f"{name} has {result['boxes']:,} boxes of {expected:,}")
        seconds = result.get("seconds", seconds)
        print(f"{job:14}{name:18}{seconds:7.2f} s {peak:7.0f} MB", flush=True)
        return seconds, peak

    arguments = [source, data / source, *([to, out] if to else [])]
    run(
        worker, "boxsift", source, data / source
    )  # so that the first tool finds the files cached too
    ours = [timed("boxsift", [sys.executable, worker, "boxsift", *arguments])]
    words = ["convert", "--to", to, "--out", out, "--no-images"] if to else ["stats"]
    command = [sys.executable, "-m", "boxsift", *words, data / source, "--json"]
    ours.append(timed("boxsift command", command))
    fastest = None
    for peer in options.tools if options.peers else ():
        seconds, _ = timed(peer, [options.peers, worker, peer, *arguments], fastest)
        fastest = min(seconds, fastest or seconds)
    ratios = [fastest / seconds for seconds, _ in ours] if fastest else []
    if ratios:
        print(f"{job:14}{ratios[0]:.1f}x the fastest peer; {ratios[1]:.1f}x as a command\n")
    return all(ratio >= TARGET for ratio in ratios[:1]) and not any(
        peak > MOST_MB for _, peak in ours
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--peers", help="the Python of an environment that has the outside tools")
    parser.add_argument("--tools", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--formats", nargs="+", choices=CONVERSIONS, default=list(CONVERSIONS))
    parser.add_argument(
        "--jobs", nargs="+", choices=("load", "convert"), default=["load", "convert"]
    )
    parser.add_argument("--data", type=Path, help="a folder that keeps the data between runs")
    parser.add_argument("--generate", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.update(QUIET)
    if options.generate:
        return generate(options.data, options.images)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data = (options.data or scratch).resolve() / f"loading-{options.images}"
        if not (data / "complete").exists():
            shutil.rmtree(data, ignore_errors=True)
            # In a process of its own, because a child's peak memory starts at its parent's.
            own = ["--generate", "--data", data, "--images", str(options.images)]
            subprocess.run([sys.executable, __file__, *own], check=True)
        print(f"{options.images:,} images, {options.images * BOXES_PER_IMAGE:,} boxes\n")
        met = [
            measure(
                options, data, scratch, source, CONVERSIONS[source] if job == "convert" else None
            )
            for job in options.jobs
            for source in options.formats
        ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
