"""The suite's inputs. Nothing in boxsift was tuned on them: `suite_data.py FOLDER SCALE`.

`shelves` are pictures of goods in three shops, with a lighting and a camera for each visit.
`labels` is a COCO file without images, and a hundred detections for each.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scoring import generate

PICTURES, LABELLED = 200, 2000  # at a scale of 1
WIDTH, HEIGHT, _SHELF, _PER_VISIT = 256, 192, 48, 4
GOODS = ("bottle", "can", "carton", "jar", "packet")
SHOPS = ("north", "south", "east")


def draw_item(pen, kind, x, floor, random):
    """Returns its `xywh`."""
    width, height = np.multiply([(12, 38), (16, 22), (24, 36), (22, 24), (34, 18)][kind], 0.9)
    width, height = (round(side * random.uniform(0.85, 1.2)) for side in (width, height))
    left, top, right = x, floor - height, x + width
    colour, label = (tuple(each) for each in random.integers(20, 235, (2, 3)).tolist())
    neck = height // 3 * (kind == 0)
    pen.rectangle((left + width // 3, top, right - width // 3, floor), colour)
    pen.rounded_rectangle((left, top + neck, right, floor), (4, 2, 0, 8, 1)[kind], colour, "black")
    pen.rectangle((left + 2, floor - height // 2, right - 2, floor - height // 4), label)
    return [left, top, width, height]


def shelves(folder, count, seed, shops=SHOPS):
    random, images, boxes, rows = np.random.default_rng(seed), [], [], []
    (folder / "images").mkdir(parents=True)
    for number in range(count):
        if number % _PER_VISIT == 0:
            shop, lighting = random.choice(shops), random.choice(["bright", "dim"], p=[0.65, 0.35])
        wall = random.normal(120 + 35 * SHOPS.index(shop), 30, (9, 12, 3)).clip(0, 255)
        picture = Image.fromarray(wall.astype(np.uint8)).resize((WIDTH, HEIGHT))
        pen = ImageDraw.Draw(picture)
        for floor in range(_SHELF + random.integers(-4, 20), HEIGHT, _SHELF):
            pen.line((0, floor + 2, WIDTH, floor + 2), (70, 50, 30), 3)
            for x in np.flatnonzero(random.random(6) < 0.45) * 42:
                kind = int(random.choice(len(GOODS), p=[0.35, 0.3, 0.2, 0.1, 0.05]))
                xywh = draw_item(pen, kind, int(x + random.integers(6)), floor, random)
                box = {"image_id": number, "category_id": kind + 1, "bbox": xywh, "iscrowd": 0}
                boxes.append(box | {"id": len(boxes) + 1, "area": xywh[2] * xywh[3]})
        if lighting == "dim":
            picture = ImageEnhance.Brightness(picture.filter(ImageFilter.BoxBlur(1))).enhance(0.3)
        name = f"{folder.name}{number:06}.jpg"
        picture.save(folder / "images" / name, quality=85)
        images.append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
        rows.append(f"{name},visit{number // _PER_VISIT},{shop},{lighting}\n")
    categories = [{"id": id_, "name": name} for id_, name in enumerate(GOODS, 1)]
    coco = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(coco))
    folder.with_suffix(".csv").write_text("image,group,source,lighting\n" + "".join(rows))


def main(folder, scale):
    import boxsift

    shelves(folder / "shelves", PICTURES * scale, 11)
    shelves(folder / "target", PICTURES * scale // 4, 12, SHOPS[:1])
    boxsift.convert(folder / "shelves", to="yolo", out=folder / "yolo")
    generate(folder / "labels", LABELLED * scale, 40, 2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
