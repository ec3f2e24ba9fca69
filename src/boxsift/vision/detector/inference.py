"""A trained network's detections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from boxsift.boxes import Attributed
from boxsift.progress import progress
from boxsift.vision.detector.network import Network
from boxsift.vision.device import Device
from boxsift.vision.geometry import survivors
from boxsift.vision.memory import Passes
from boxsift.vision.threads import stop_if_asked

_CANDIDATES, _OVERLAP = 1000, 0.45
_CPU_PIXELS = 400_000  # each pass rearranges all the weights, which small images should share


@dataclass(frozen=True, eq=False)
class Found(Attributed):
    """The affinity paper's equation 1. Without an affinity head, `affinity` has no columns."""

    objectness: NDArray[np.floating]  # the score is this times the class's probability


class Detector:
    """Takes the network over, and lowers its precision. Threads may call `detect` at once."""

    def __init__(
        self, network: Network, device: Device, most: int = 100, lowest_score: float = 0.003
    ) -> None:
        self._network = network.eval().to(device.place, device.dtype)
        self._network.to(memory_format=torch.channels_last)
        self._device, self._most, self._lowest_score = device, most, lowest_score
        self._passes = Passes(device)

    def detect_all(
        self, rows: NDArray[np.integer], sizes_wh: NDArray[np.integer],
        read: Callable[[int], NDArray[np.uint8]],
    ) -> Found:  # fmt: skip
        """In one or more images, on all cores. `read` gives a row's pixels at its size."""
        parts = []
        with progress("Detecting", len(rows)) as advance, self._device.workers() as spread:
            batches = self.batches(rows, sizes_wh)
            results = spread(lambda some: self.detect(some, list(map(read, some))), batches)
            for batch, found in zip(batches, results, strict=True):
                parts.append(found)
                advance(len(batch))
        return Found.joined(parts)

    def batches(self, rows: NDArray[np.integer], sizes_wh: NDArray[np.integer]) -> list[list[int]]:
        return self._device.batches(rows.tolist(), sizes_wh, _CPU_PIXELS)

    def detect(self, rows: Sequence[int], images: Sequence[NDArray[np.uint8]]) -> Found:
        """In the pixels of `images`, which have one size. `rows` ascend."""
        stop_if_asked()
        return Found.joined(self._passes.over(images, lambda at: self._pass(rows[at], images[at])))

    @torch.no_grad()
    def _pass(self, rows: Sequence[int], images: Sequence[NDArray[np.uint8]]) -> Found:
        network, place = self._network, self._device.place
        pixels = self._device.upload(np.stack(images))
        cells = network(pixels)
        wanted = min(max(_CANDIDATES, 4 * self._most), cells.objectness.shape[1])
        logits, cell = cells.objectness.topk(wanted)
        image = torch.arange(len(images), device=place)[:, None]
        objectness, features = logits.sigmoid(), cells.features[image, cell]
        frame = torch.tensor([pixels.shape[2], pixels.shape[1]] * 2, device=place)
        xyxy = cells.boxes(image, cell).clamp(min=0).minimum(frame)
        objectness *= (xyxy[..., 2:] > xyxy[..., :2]).all(2)  # none from the padding
        scores = network.classes(features).float().softmax(2) * objectness[..., None]
        owner, label, boxes, score, origin = survivors(
            np.repeat(np.arange(len(rows), dtype=np.int32), wanted),
            xyxy.flatten(0, 1).cpu().numpy(), scores.flatten(0, 1).cpu().numpy(),
            _OVERLAP, self._most, self._lowest_score,
        )  # fmt: skip

        # A detection blends several cells' boxes. The cell that gave its score speaks for it.
        speaker = torch.from_numpy(origin).to(place)
        spoken = features.flatten(0, 1)[speaker]
        affinity = (
            network.affinity(spoken).float().softmax(1) if network.affinity else spoken[:, :0]
        )
        extras = (each.float().cpu().numpy() for each in (affinity, objectness.flatten()[speaker]))
        return Found(np.array(rows, np.int32)[owner], label, boxes, score, *extras)
