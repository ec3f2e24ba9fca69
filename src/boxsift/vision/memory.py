"""Passes through a network that take fewer images at once when the device's memory runs out."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from boxsift.errors import BoxsiftError
from boxsift.vision.device import Device

T = TypeVar("T")
OUT_OF_MEMORY = (
    "The device ran out of memory, even for one image at a time. Lower --size, choose a smaller "
    "--backbone, close other programs that use it, or give --device cpu."
)
# In all the passes under way. On a GPU that is four batches: some copy while others compute.
_CPU_PIXELS, _GPU_PIXELS = 30_000_000, 8_000_000


class Passes:
    """Threads may share it. Once a number of pixels has proved too many, none tries it again."""

    def __init__(self, device: Device) -> None:
        self._room = self._free = _GPU_PIXELS if device.is_gpu else _CPU_PIXELS
        self._queue, self._change = threading.Lock(), threading.Condition()
        self._most_in_one = self._room

    def over(self, images: Sequence[NDArray[Any]], run: Callable[[slice], T]) -> list[T]:
        """`run` for parts of `images`, which have one size: for all at once if they fit."""
        pixels, answers, start = math.prod(images[0].shape[:2]), [], 0
        is_last_try = False  # of one image, with the device to itself
        while start < len(images):
            count = max(1, min(len(images) - start, self._most_in_one // pixels))
            try:
                with self._taking(self._room if is_last_try else min(self._room, count * pixels)):
                    answers.append(run(slice(start, start + count)))
                start, is_last_try = start + count, False
            except torch.OutOfMemoryError as error:
                if is_last_try:
                    raise BoxsiftError(OUT_OF_MEMORY) from error
                self._most_in_one = min(self._most_in_one, (count + 1) // 2 * pixels)
                is_last_try = count == 1
        return answers

    @contextmanager
    def _taking(self, pixels: int) -> Iterator[None]:
        with self._queue, self._change:
            self._change.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._change:
                self._free += pixels
                self._change.notify()
