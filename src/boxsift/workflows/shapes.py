"""Draws the demo's dataset.

By day the objects are solid shapes, and outlines are only marks on the ground. By night the objects
are glowing outlines, and solid shapes are only shadows. So neither condition teaches the other.
"""

import colorsys
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 192, 128
CLASSES = ("disc", "square", "triangle")
_SLOT = 64  # each shape has a square of the image to itself
_FRAMES_PER_CLIP, _NIGHTS = 2, 0.4
_FAULTS = 6  # of each kind


def write_shapes(folder: Path, images: int, seed: Any, nights: float = _NIGHTS) -> None:
    """Images, and labels in BDD100K's format. A clip's frames share scenery and attributes."""
    _write_labels(folder / "labels.json", _draw_frames(folder, images, nights, seed))


def write_flawed_pool(folder: Path, images: int, seed: int) -> dict[str, list[str]]:
    """The same from three sources, split into train and val, with faults. Lists the faulty."""
    frames, random = _draw_frames(folder, images, _NIGHTS, seed), np.random.default_rng([seed, 2])
    for index, frame in enumerate(frames):
        by_day = ("meadow", "quarry")[index // _FRAMES_PER_CLIP % 2]
        is_night = frame["attributes"]["condition"] == "night"
        frame["attributes"] |= {"source": "harbour" if is_night else by_day}
    cut = int(0.8 * images) // _FRAMES_PER_CLIP * _FRAMES_PER_CLIP
    train, val = frames[:cut], frames[cut:]
    chosen = random.choice(cut // _FRAMES_PER_CLIP, (3, _FAULTS), replace=False) * _FRAMES_PER_CLIP
    copied, relabelled, thinned = ([train[index] for index in row] for row in chosen)
    for number, frame in enumerate(copied):
        name = f"extra{number}.jpg"
        with Image.open(folder / "images" / frame["name"]) as image:
            image.save(folder / "images" / name, quality=60)
        val.append(frame | {"name": name, "videoName": None})
    for frame in relabelled:
        attributes = frame["attributes"]
        attributes["condition"] = {"day": "night", "night": "day"}[attributes["condition"]]
    for frame in thinned:
        frame["labels"].pop()
    _write_labels(folder / "train.json", train)
    _write_labels(folder / "val.json", val)
    faulty = {"leaks": copied, "relabels": relabelled, "boxes": thinned}
    return {kind: [f"images/{frame['name']}" for frame in some] for kind, some in faulty.items()}


def _write_labels(path: Path, frames: list[dict[str, Any]]) -> None:
    path.write_bytes(msgspec.json.encode(frames))


def _draw_frames(folder: Path, images: int, nights: float, seed: Any) -> list[dict[str, Any]]:
    random = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    frames = []
    for index in range(images):
        clip, frame = divmod(index, _FRAMES_PER_CLIP)
        if frame == 0:
            is_night, placebo = random.random() < nights, str(random.choice(["heads", "tails"]))
            scenery = _scenery(is_night, random)
        image, name = scenery.copy(), f"clip{clip:04}-{frame}.jpg"
        slots = [(x, y) for x in range(0, WIDTH, _SLOT) for y in range(0, HEIGHT, _SLOT)]
        decoy, *corners = random.permutation(slots)[: random.integers(3, 7)]
        _draw_shape(image, decoy, not is_night, random)
        labels = [_draw_shape(image, corner, is_night, random) for corner in corners]
        image.save(folder / "images" / name, quality=88)
        attributes = {"condition": "night" if is_night else "day", "placebo": placebo}
        frames.append(
            {
                "name": name,
                "videoName": f"clip{clip:04}",
                "attributes": attributes,
                "labels": labels,
            }
        )
    return frames


def _scenery(is_night: bool, random: np.random.Generator) -> Image.Image:
    darkest, lightest = (0, 55) if is_night else (170, 255)
    patches = random.integers(darkest, lightest, (4, 6, 3), np.uint8)
    image = Image.fromarray(patches).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    for ends in random.integers(0, (WIDTH, HEIGHT) * 2, (4, 4)).tolist():
        ImageDraw.Draw(image).line(ends, fill=(90, 90, 100) if is_night else (140, 140, 130))
    return image


def _draw_shape(
    image: Image.Image, corner: Any, is_outline: bool, random: np.random.Generator
) -> dict[str, Any]:
    side, kind = int(random.integers(22, 48)), str(random.choice(CLASSES))
    x1, y1 = (corner + random.integers(2, _SLOT - side - 1, 2)).tolist()
    x2, y2 = x1 + side - 1, y1 + side - 1  # inclusive, for Pillow and BDD100K alike
    shade = colorsys.hsv_to_rgb(random.random(), *((0.4, 255) if is_outline else (0.8, 150)))
    colour = tuple(map(round, shade))
    style: dict[str, Any] = {"outline": colour, "width": 2} if is_outline else {"fill": colour}
    pen = ImageDraw.Draw(image)
    if kind == "triangle":
        pen.polygon([(x1, y2), (x2, y2), ((x1 + x2) // 2, y1)], **style)
    else:
        (pen.ellipse if kind == "disc" else pen.rectangle)((x1, y1, x2, y2), **style)
    return {"category": kind, "box2d": {"x1": x1, "y1": y1, "x2": x2, "y2": y2}}
