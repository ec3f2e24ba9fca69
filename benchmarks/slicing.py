"""Time the slicing of a COCO dataset into patches, beside SAHI.

    python -m venv peers && peers/bin/pip install sahi
    python benchmarks/slicing.py --peer-python peers/bin/python [--images 400]

Both tools read the same drone-like set (1920 by 1080 JPEGs, 53 small boxes each, as in VisDrone),
cut the same 700-pixel windows with 0.1 overlap, and write JPEG patches and a COCO file. SAHI saves
at JPEG quality 75; boxsift saves at 90, which is more work. Each run is a process of its
own, and the time is that of the call, without imports: the best of `--repeats`. Exits 1 if the
tools cut different windows or the target is missed.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from processes import run

TARGET = 2.0
WIDTH, HEIGHT, BOXES, SIDE, OVERLAP = 1920, 1080, 53, 700, 0.1


def generate(folder, images):
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(0)

    def texture():
        """Noise at every scale, which compresses about as a photograph does."""
        pixels = np.full((HEIGHT, WIDTH, 3), 120.0)
        for scale, strength, channels in ((128, 30, 3), (32, 18, 3), (8, 14, 1), (2, 7, 1)):
            noise = random.normal(128, strength, (HEIGHT // scale, WIDTH // scale, channels))
            layer = Image.fromarray(noise.clip(0, 255).astype(np.uint8).squeeze())
            layer = layer.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
            pixels += np.atleast_3d(np.asarray(layer)) - 128.0
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    (folder / "images").mkdir(parents=True)
    names = [f"scene-{number:05}x.jpg" for number in range(images)]
    for number, name in enumerate(names):
        if number < 4:
            texture().save(folder / "images" / name, quality=90)
        else:
            shutil.copyfile(folder / "images" / names[number % 4], folder / "images" / name)
    sides = random.integers(10, 70, (images * BOXES, 2))
    boxes = np.hstack([random.integers(0, [WIDTH, HEIGHT] - sides), sides]).tolist()
    labels = {
        "images": [
            {"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for number, name in enumerate(names, 1)
        ],
        "annotations": [
            {"id": number + 1, "image_id": number // BOXES + 1, "category_id": 1, "bbox": box}
            | {"area": box[2] * box[3], "iscrowd": 0, "segmentation": []}
            for number, box in enumerate(boxes)
        ],
        "categories": [{"id": 1, "name": "car"}],
    }
    (folder / "labels.json").write_text(json.dumps(labels))


def boxsift_call(data, out):
    from boxsift import pool

    return lambda: pool({"drone": data}, out=out, patch_size=(SIDE, SIDE), overlap=OVERLAP)


def sahi_call(data, out):
    from sahi.slicing import slice_coco

    return lambda: slice_coco(
        str(data / "labels.json"),
        str(data / "images"),
        "labels",
        str(out),
        slice_height=SIDE,
        slice_width=SIDE,
        overlap_height_ratio=OVERLAP,
        overlap_width_ratio=OVERLAP,
        out_ext=".jpg",  # its default, PNG, is several times slower
    )


TOOLS = {
    "boxsift": (boxsift_call, r"scene-(\d+)x_(\d+)_(\d+)\."),
    "sahi": (sahi_call, r"scene-(\d+)x_\d+_(\d+)_(\d+)_"),
}


def measure(tool, python, data, out):
    """The seconds that the call took, the windows that it cut, and the bytes that it wrote."""
    output = run(__file__, "--run", tool, data, out, python=python)[0]
    patches = list(out.rglob("*.jpg"))
    windows = {re.search(TOOLS[tool][1], patch.name).groups() for patch in patches}
    written = sum(patch.stat().st_size for patch in patches)
    shutil.rmtree(out)
    return float(output.split()[-1]), windows, written


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has sahi")
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        tool, data, out = options.run
        call = TOOLS[tool][0](Path(data), Path(out))
        start = time.perf_counter()
        call()
        print(time.perf_counter() - start)
        return

    pythons = {"boxsift": sys.executable, "sahi": options.peer_python}
    runs = {tool: [] for tool in TOOLS}
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "out")
        generate(data, options.images)
        for _ in range(options.repeats):
            for tool in TOOLS:
                runs[tool].append(measure(tool, pythons[tool], data, out))
    best = {tool: min(runs[tool], key=lambda run: run[0]) for tool in TOOLS}
    print("| Tool | Seconds | Images a second | Patches | MB written |\n|---|---|---|---|---|")
    for tool, (seconds, windows, written) in best.items():
        figures = f"{seconds:.2f} | {options.images / seconds:.0f} | {len(windows):,}"
        print(f"| {tool} | {figures} | {written / 1e6:.0f} |")
    ratio = best["sahi"][0] / best["boxsift"][0]
    print(f"\nboxsift is {ratio:.1f} times as fast as SAHI (target {TARGET:g}).")
    if best["sahi"][1] != best["boxsift"][1]:
        sys.exit("The tools cut different windows.")
    sys.exit(ratio < TARGET)


if __name__ == "__main__":
    main()
