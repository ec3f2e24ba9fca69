"""The probe: a real detector on frozen feature maps that trains in about two seconds on one core.

Three small networks each look harder at less of the image:

1. the *scout* scores blocks of 16 x 16 pixels;
2. the *proposer* guesses a box from each 8 x 8 cell of the likeliest blocks;
3. the *judge* reads the maps across each proposed box, names its class and corrects it.

All three learn from the training images alone, and each from the mistakes of the one before.
Given each image's source, the judge also learns which source a box resembles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from boxsift.boxes import Attributed, Detections, Truth
from boxsift.vision import examples
from boxsift.vision.device import Device
from boxsift.vision.examples import BLOCK, CELL, Draw, Places, among, anywhere, around
from boxsift.vision.geometry import moved, suppress, survivors
from boxsift.vision.losses import REFINING_STEP, Labels, detection_gradient, objectness_gradient
from boxsift.vision.maps import FeatureMaps, Taps, grid
from boxsift.vision.network import Network
from boxsift.vision.settings import most_detections
from boxsift.vision.source_head import SourceHead
from boxsift.vision.threads import stop_if_asked


@dataclass(frozen=True)
class Stage:
    taps: Taps
    hidden: tuple[int, ...]
    rate: float
    batch: int
    effort: float  # examples for each training image, as a multiple of the proposals in one

    def steps(self, proposals: int, images: int) -> float:
        return max(_FEWEST_STEPS, self.effort * proposals * images / self.batch)


SCOUT = Stage(Taps(grid(8, 64), grid(16, 96)), hidden=(48,), rate=0.01, batch=512, effort=0.6)
PROPOSER = Stage(
    Taps(grid(4, 16, 3, 0.25), grid(8, 32, 3, 0.5), grid(8, 64), grid(16, 96), grid(32, 48)),
    hidden=(96, 96),
    rate=0.004,
    batch=512,
    effort=1.8,
)
JUDGE = Stage(
    Taps(
        grid(4, 16, 5, 0.5),
        grid(8, 32, 4, 0.5),
        grid(16, 96, 2, 0.25),
        grid(32, 96),
        margin=0.25,
    ),
    hidden=(128, 128),
    rate=0.002,
    batch=384,
    effort=1.6,
)

_FEWEST_STEPS = 120
_MINED_SHARE, _FEWEST_MINED = 0.4, 64  # training images searched for the stage before's mistakes
_BLOCKS_PER_PROPOSAL = 1.1
_LOWEST_SCORE = 0.005
_ROWS_AT_ONCE = 1024  # their inputs then stay in the processor's cache
_IMAGES_AT_ONCE = 32


def usual_steps(proposals: int, images: int) -> float:
    """How long the probe trains on so many images."""
    return sum(stage.steps(proposals, images) for stage in (SCOUT, PROPOSER, JUDGE))


class Probe:
    """Trained on construction, on the images `rows`. Boxes in and out are in input pixels."""

    def __init__(
        self,
        maps: FeatureMaps,
        truth: Truth,
        rows: NDArray[np.integer],
        classes: int,
        proposals: int,
        device: Device,
        seed: int,
        effort: float = 1,
        sources: NDArray[np.integer] | None = None,
    ) -> None:
        """With `sources`, a number from 0 for every row, the detections are `Attributed`."""
        self._classes, self._head = classes, None
        self._source_count = 0 if sources is None else int(sources.max()) + 1
        self._maps, self._proposals, self._device = maps, proposals, device
        self._images, self._effort, self._random = len(rows), effort, np.random.default_rng(seed)
        rows, truth = rows.astype(np.int32), truth.take(np.isin(truth.image, rows))
        labels = Labels.of(truth, len(maps.sizes_wh), classes)
        # The judge meets rare classes more often than they occur.
        rarity = 1 / np.bincount(truth.label[~truth.ignore], minlength=classes).clip(1)
        objects = Places(truth.image, labels.xyxy, rarity[truth.label]).take(~truth.ignore)
        self._saw_objects = len(objects.image) > 0
        if not self._saw_objects:
            return

        mix = [(0.3, around(objects, BLOCK, 0.15)), (0.7, anywhere(rows, maps.sizes_wh))]
        self._scout = self._train(SCOUT, 1, mix, partial(objectness_gradient, labels, 11.5, False))

        mined = self._random.permutation(rows)[: max(_FEWEST_MINED, int(_MINED_SHARE * len(rows)))]
        cells = self._likely_cells(mined)
        mix = [(0.4, around(objects, CELL, 0.15)), (0.15, around(objects, CELL, 1.5))]
        mix.append((0.45, among(cells)))
        gradient = partial(objectness_gradient, labels, 6.0, True)
        self._proposer = self._train(PROPOSER, 1, mix, gradient)

        mix = [(0.4, among(objects, jitter=0.12)), (0.6, among(self._propose(cells), jitter=0.05))]
        if sources is not None:
            self._head = SourceHead(sources, np.unique(objects.image), self._random)
        gradient = partial(self._judge_gradient, labels)
        self._judge = self._train(JUDGE, classes, mix, gradient, self._source_count)

    def detect(self, rows: NDArray[np.integer]) -> Detections:
        """Detections in these images, which must be in ascending order."""
        none = np.empty(0, np.int32)
        shapes = [(0, 4), (0,), (0, self._source_count)]
        parts = [(none, none, *(np.empty(shape, np.float32) for shape in shapes))]
        if self._saw_objects:
            starts = range(_IMAGES_AT_ONCE, len(rows), _IMAGES_AT_ONCE)
            parts += [
                self._detect(some) for some in np.split(rows.astype(np.int32), starts) if len(some)
            ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return Attributed(*columns) if self._source_count else Detections(*columns[:4])

    def attribute(self, image: NDArray[np.int32], xyxy: NDArray[np.float32]) -> NDArray[np.float32]:
        """Boxes x sources, for any boxes, such as another detector's."""
        if self._head is None or not len(image):
            return np.zeros((len(image), self._source_count), np.float32)
        return self._head.scores(self._refine(image, xyxy)[2])

    def _detect(self, rows: NDArray[np.int32]) -> Any:
        image, xyxy, objectness = self._propose(self._likely_cells(rows))
        xyxy, scores, logits = self._refine(image, xyxy)
        # A second look, from the corrected box, pays only for the likelier ones.
        again = np.flatnonzero(scores.max(axis=1) > 0.1)
        if len(again):
            better, rescored, logits[again] = self._refine(image[again], xyxy[again])
            xyxy[again] = (xyxy[again] + better) / 2
            scores[again] = np.sqrt(scores[again] * rescored)
        scores *= np.sqrt(objectness)[:, None]
        np.clip(xyxy, 0, np.tile(self._maps.sizes_wh[image], 2), out=xyxy)
        most = most_detections(self._proposals)
        *kept, origin = survivors(image, xyxy, scores, 0.45, most, _LOWEST_SCORE)
        logits = logits.take(origin, axis=0)
        return *kept, self._head.scores(logits) if self._head else logits

    def _likely_cells(self, rows: NDArray[np.int32]) -> Places:
        """The four cells of each of the scout's best blocks."""
        chosen, wanted = [], int(_BLOCKS_PER_PROPOSAL * self._proposals)
        for row in rows:
            blocks = examples.blocks_of_image(*self._maps.sizes_wh[row].tolist())
            scores = self._apply(SCOUT, self._scout, np.full(len(blocks), row), blocks)[:, 4]
            chosen.append(blocks.take(np.sort(scores.argsort()[-wanted:]), axis=0))
        image = np.repeat(rows, [4 * len(blocks) for blocks in chosen])
        xyxy = examples.cells_of_blocks(np.concatenate(chosen))
        return Places(image, xyxy, np.ones(len(image), np.float32))

    def _propose(self, cells: Places) -> Places:
        output = self._apply(PROPOSER, self._proposer, cells.image, cells.xyxy)
        xyxy, scores = moved(cells.xyxy, output), expit(output[:, 4:].clip(-30))
        image, _, xyxy, score = suppress(cells.image, xyxy, scores, 0.5, self._proposals, 0.0)
        return Places(image, xyxy, score)

    def _refine(self, image: Any, xyxy: Any) -> tuple[NDArray[np.float32], ...]:
        """Corrected boxes, a score for each class, and a logit for each source."""
        output, end = self._apply(JUDGE, self._judge, image, xyxy), 4 + self._classes
        return moved(xyxy, output[:, :4] * REFINING_STEP), expit(output[:, 4:end]), output[:, end:]

    def _judge_gradient(self, labels: Labels, image: Any, xyxy: Any, output: Any) -> Any:
        end = 4 + self._classes
        gradient = detection_gradient(labels, image, xyxy, np.ascontiguousarray(output[:, :end]))
        if self._head is None:
            return gradient
        on_object = gradient[:, 0] != 0  # only those are taught to move
        return np.hstack([gradient, self._head.gradient(image, on_object, output[:, end:])])

    def _apply(self, stage: Stage, network: Network, image: Any, xyxy: Any) -> NDArray[np.float32]:
        outputs = []
        for start in range(0, len(image), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            outputs.append(network(self._read(stage, image[part], xyxy[part])))
        return np.concatenate(outputs)[: len(image)]

    def _read(self, stage: Stage, image: Any, xyxy: Any) -> Any:
        stop_if_asked()
        return self._maps.read(image, xyxy, stage.taps, self._device.dtype)

    def _train(
        self,
        stage: Stage,
        logits: int,
        mix: list[tuple[float, Draw]],
        gradient: Callable[..., Any],
        sources: int = 0,
    ) -> Network:
        bias = [0.0] * 4 + [-1.0 - np.log(2 * logits)] * logits + [0.0] * sources
        network = Network([stage.taps.width, *stage.hidden], bias, self._device, self._random)
        steps = max(1, int(self._effort * stage.steps(self._proposals, self._images)))
        batches = examples.batches(mix, stage.batch, steps, self._images, self._random)
        for step, (image, xyxy) in enumerate(batches):
            output = network(self._read(stage, image, xyxy))
            network.learn(gradient(image, xyxy, output), stage.rate, step / steps)
        return network
