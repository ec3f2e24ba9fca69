"""Compiled operations on boxes: overlap, moving a box by predicted offsets, and suppression."""

from typing import Any

import numpy as np
from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy")
_LARGEST_GROWTH = 6  # natural log; keeps an untrained network's boxes finite


@compiled
def box_at(xyxy: Any, index: int) -> Any:
    """A row as a tuple, which costs less than a view."""
    return xyxy[index, 0], xyxy[index, 1], xyxy[index, 2], xyxy[index, 3]


@compiled
def intersection(a: Any, b: Any) -> Any:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return max(width, np.float32(0)) * max(height, np.float32(0))


@compiled
def area(box: Any) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@compiled
def iou(a: Any, b: Any) -> Any:
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared + np.float32(1e-6))


@compiled
def offsets(start: Any, goal: Any) -> Any:
    """From one box to another: the shift in sizes of the goal, and the log of the growth."""
    width, height = goal[2] - goal[0], goal[3] - goal[1]
    return (
        (goal[0] + goal[2] - start[0] - start[2]) / (2 * width),
        (goal[1] + goal[3] - start[1] - start[3]) / (2 * height),
        np.log(width / (start[2] - start[0])),
        np.log(height / (start[3] - start[1])),
    )


@compiled
def move(box: Any, by: Any) -> Any:
    """The inverse of `offsets`."""
    width = (box[2] - box[0]) * np.exp(max(min(by[2], _LARGEST_GROWTH), -2))
    height = (box[3] - box[1]) * np.exp(max(min(by[3], _LARGEST_GROWTH), -2))
    x, y = (box[0] + box[2]) / 2 + by[0] * width, (box[1] + box[3]) / 2 + by[1] * height
    f = np.float32
    return f(x - width / 2), f(y - height / 2), f(x + width / 2), f(y + height / 2)


@compiled
def moved(xyxy: Any, by: Any) -> Any:
    out = np.empty_like(xyxy)
    for index in range(len(xyxy)):
        out[index] = move(box_at(xyxy, index), box_at(by, index))
    return out


def suppress(image: Any, xyxy: Any, scores: Any, overlap: float, most: int, floor: float) -> Any:
    """Non-maximum suppression within each image and column of `scores`; the best `most` an image.

    A kept box becomes the score-weighted mean of those that it suppressed. Gives the image,
    column, box and score of each, by image and then by falling score.
    """
    return survivors(image, xyxy, scores, overlap, most, floor)[:4]


@compiled
def survivors(image: Any, xyxy: Any, scores: Any, overlap: float, most: int, floor: float) -> Any:
    """What `suppress` gives, and the row of the input that each kept box comes from."""
    room = min(scores.size, most * (1 + np.count_nonzero(image[1:] != image[:-1])))
    images, labels = np.empty(room, np.int32), np.empty(room, np.int32)
    boxes, best = np.zeros((room, 4), np.float32), np.empty(room, np.float32)
    weights, leaders = np.zeros(room, np.float32), np.empty((5, most), np.float32)
    overlaps, origins = np.empty(most, np.float32), np.empty(room, np.int64)
    columns, flat = scores.shape[1], scores.ravel()
    start = total = 0
    while start < len(image):
        end = start
        while end < len(image) and image[end] == image[start]:
            end += 1
        candidates = np.flatnonzero(flat[start * columns : end * columns] > floor) + start * columns
        kept = 0
        for candidate in candidates[np.argsort(-flat[candidates])]:
            box, label = box_at(xyxy, candidate // columns), np.float32(candidate % columns)
            matches = 0
            for j in range(kept):  # no early exit, so that it vectorises
                leader = leaders[0, j], leaders[1, j], leaders[2, j], leaders[3, j]
                overlaps[j] = iou(box, leader) * np.float32(leaders[4, j] == label)
                matches += overlaps[j] > overlap
            slot = total + (np.argmax(overlaps[:kept]) if matches else kept)
            if not matches:
                if kept == most:
                    break
                for side in range(4):
                    leaders[side, kept] = box[side]
                leaders[4, kept] = label
                images[slot], labels[slot], best[slot] = image[start], label, flat[candidate]
                origins[slot] = candidate // columns
                kept += 1
            weights[slot] += flat[candidate]
            for side in range(4):
                boxes[slot, side] += box[side] * flat[candidate]
        start, total = end, total + kept
    for slot in range(total):
        for side in range(4):
            boxes[slot, side] /= weights[slot]
    return images[:total], labels[:total], boxes[:total], best[:total], origins[:total]
