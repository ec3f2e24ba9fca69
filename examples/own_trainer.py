"""A complete trainer for `--trainer command:`. Put your own detector in `fit` and `detect`.

    python examples/own_trainer.py TRAIN VALIDATION OUT [SEED]

This one is a toy that needs no GPU: it learns each class's colour, and boxes patches of it.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

Colours = dict[int, np.ndarray]


def fit(folder: Path, seed: int) -> Colours:
    coco = json.loads((folder / "annotations/instances_train.json").read_bytes())
    files = {image["id"]: folder / "images/train" / image["file_name"] for image in coco["images"]}
    objects = [box for box in coco["annotations"] if not box["iscrowd"]]
    seen: dict[int, list[Any]] = {}
    for box in np.random.default_rng(seed).permutation(objects)[:100]:
        x, y, width, height = box["bbox"]
        image = Image.open(files[box["image_id"]]).convert("RGB")
        centre = image.getpixel((int(x + width / 2), int(y + height / 2)))
        seen.setdefault(box["category_id"], []).append(centre)
    return {category: np.median(colours, axis=0) for category, colours in seen.items()}


def detect(model: Colours, folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted((folder / "images/val").iterdir()):
        pixels = np.asarray(Image.open(path).convert("RGB"))
        for category, colour in model.items():
            patches, _ = ndimage.label(np.abs(pixels - colour).max(axis=2) < 50)
            for rows, columns in ndimage.find_objects(patches):
                width, height = columns.stop - columns.start, rows.stop - rows.start
                yield {
                    "image_id": int(path.stem),
                    "category_id": category,
                    "bbox": [columns.start, rows.start, width, height],
                    "score": width * height / (width * height + 100),
                }


if __name__ == "__main__":
    train, validation, out = map(Path, sys.argv[1:4])
    model = fit(train, seed=int(sys.argv[4]) if sys.argv[4:] else 0)
    out.write_text(json.dumps(list(detect(model, validation))))
