"""Gradients of the probe's losses with respect to its networks' outputs.

An output row is four box offsets and then logits. A logit is trained by cross-entropy towards how
well the moved box fits its object, so that scores rank well-placed boxes first. Offsets are trained
by their absolute error.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxsift.boxes import Truth
from boxsift.vision.geometry import area, box_at, compiled, intersection, iou, move, offsets

REFINING_STEP = 0.3  # the last stage's offsets are small, so its outputs are scaled by this
_CORE = 0.2  # an object's middle reaches this many of its sizes from its centre
_NEAR, _POOR, _GOOD = (
    0.3,
    0.35,
    0.7,
)  # IoU: learn to move from here; score 0 up to here; 1 from here


class Labels(NamedTuple):
    """Objects and ignore regions in input pixels. Those of image i start at `starts[i]`."""

    starts: NDArray[np.int64]
    xyxy: NDArray[np.float32]
    label: NDArray[np.int32]
    ignore: NDArray[np.bool_]
    classes: int

    @classmethod
    def of(cls, truth: Truth, images: int, classes: int) -> "Labels":
        xyxy = truth.xyxy.astype(np.float32)
        xyxy[:, 2:] = np.maximum(xyxy[:, 2:], xyxy[:, :2] + 0.5)  # offsets divide by the size
        starts = np.searchsorted(truth.image, np.arange(images + 1))
        return cls(starts, xyxy, truth.label, truth.ignore, classes)


@compiled
def objectness_gradient(
    labels: Any, reach: float, moves: bool, image: Any, cells: Any, output: Any
) -> Any:
    """For cells, each of which belongs to an object if it lies in that object's middle.

    The middle reaches at least `reach` pixels, so that the tiniest object has a cell. Without
    `moves`, only the logit is trained, towards 1 or 0.
    """
    gradient = np.zeros_like(output)
    for n in range(len(image)):
        cell = box_at(cells, n)
        x, y = (cell[0] + cell[2]) / 2, (cell[1] + cell[3]) / 2
        owner, strongest, regions = -1, 0.0, 0
        for index in range(labels.starts[image[n]], labels.starts[image[n] + 1]):
            box = box_at(labels.xyxy, index)
            if labels.ignore[index]:
                regions += box[0] <= x <= box[2] and box[1] <= y <= box[3]
                continue
            across, down = (
                max(reach, _CORE * (box[2] - box[0])),
                max(reach, _CORE * (box[3] - box[1])),
            )
            dx, dy = x - (box[0] + box[2]) / 2, y - (box[1] + box[3]) / 2
            if abs(dx) < across and abs(dy) < down:
                distance = (dx / across) ** 2 + (dy / down) ** 2
                claim = (2 - distance) / (across * down)  # the smaller and nearer object wins
                if distance < 1 and claim > strongest:
                    owner, strongest = index, claim
        target, weight = 0.0, 1.0
        if owner >= 0:
            target = (
                _fit(cell, box_at(labels.xyxy, owner), output, n, 1.0, gradient) if moves else 1.0
            )
        elif (
            regions
        ):  # An object of an ignored class may be here, so this is weak evidence or none.
            weight = 0.0 if regions >= labels.classes else 0.1
        gradient[n, 4] = weight * (_sigmoid(output[n, 4]) - target)
    return gradient


@compiled
def detection_gradient(labels: Any, image: Any, boxes: Any, output: Any) -> Any:
    """For proposed boxes, each of which belongs to the object that it overlaps most."""
    gradient = np.zeros_like(output)
    for n in range(len(image)):
        proposal = box_at(boxes, n)
        for column in range(4, output.shape[1]):
            gradient[n, column] = _sigmoid(output[n, column])
        owner, best = -1, _NEAR
        for index in range(labels.starts[image[n]], labels.starts[image[n] + 1]):
            box = box_at(labels.xyxy, index)
            if labels.ignore[index]:
                if intersection(proposal, box) >= area(proposal) / 2:  # as COCO's scoring has it
                    gradient[n, 4 + labels.label[index]] = 0
            elif iou(proposal, box) > best:
                owner, best = index, iou(proposal, box)
        if owner >= 0:
            fit = _fit(proposal, box_at(labels.xyxy, owner), output, n, REFINING_STEP, gradient)
            own = 4 + labels.label[owner]
            target = min(max((fit - _POOR) / (_GOOD - _POOR), 0.0), 1.0)
            gradient[n, own] = _sigmoid(output[n, own]) - target
    return gradient


@compiled
def _fit(start: Any, goal: Any, output: Any, n: int, step: float, gradient: Any) -> float:
    """Write the offsets' gradient, and give the IoU of the moved box."""
    predicted = output[n, 0] * step, output[n, 1] * step, output[n, 2] * step, output[n, 3] * step
    wanted = offsets(start, goal)
    gradient[n, 0] = (
        2 * step * np.sign(predicted[0] - wanted[0])
    )  # A shift costs IoU twice as fast.
    gradient[n, 1] = 2 * step * np.sign(predicted[1] - wanted[1])
    gradient[n, 2] = step * np.sign(predicted[2] - wanted[2])
    gradient[n, 3] = step * np.sign(predicted[3] - wanted[3])
    return iou(move(start, predicted), goal)


@compiled
def _sigmoid(logit: float) -> float:
    return np.float32(1) / (np.float32(1) + np.exp(-logit))
