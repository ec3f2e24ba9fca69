"""The size of a report at its worst, and the CPU time to make it.

    python benchmarks/pages.py PHOTOS [IMAGES]

PHOTOS is a folder of JPEG photographs. The results are made up: 100,000 images, 200 classes,
sources and values with long names, 40,000 audit findings, and every section.
"""

import runpy
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

MADE_UP = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "report" / "made_up.py"))
PHOTOS, SIZE, MOST_BYTES = 40, (960, 720), 15e6  # a 4:3 image fills most of a page's frames


def busiest(folder, scratch):
    """The largest files hold the most detail, so they make the largest thumbnails."""
    files = sorted(Path(folder).rglob("*.jpg"), key=lambda file: -file.stat().st_size)[:PHOTOS]
    for number, file in enumerate(files):
        with Image.open(file) as photo:
            ImageOps.fit(photo.convert("RGB"), SIZE).save(scratch / f"{number}.jpg", quality=92)
        yield scratch / f"{number}.jpg"


def main(folder, images=100_000):
    images = int(images)
    names = [f"{number} {MADE_UP['FOREIGN'][number % 5]}" for number in range(200)]
    with tempfile.TemporaryDirectory() as scratch:
        photos = list(busiest(folder, Path(scratch)))
        made = MADE_UP["everything"](
            Path(scratch) / "data", names, photos, images=images, boxes=20,
            findings=images * 2 // 5, conditions=800,
        )  # fmt: skip
        start = time.process_time()
        page = MADE_UP["whole_page"](made).encode()
        seconds = time.process_time() - start
    print(
        f"{images:,} images, {made.stats.boxes:,} boxes, {len(made.audit.findings):,} findings: "
        f"{len(page) / 1e6:.1f} MB with {page.count(b'<img')} pictures, {seconds:.1f} CPU-seconds"
    )
    print("under 15 MB:", "met" if len(page) < MOST_BYTES else "MISSED")
    return len(page) >= MOST_BYTES


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
