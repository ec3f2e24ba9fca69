"""Where tensors live, in which precision, and how work is spread over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import torch

from boxsift.errors import BoxsiftError
from boxsift.vision.threads import Spread, stop_if_asked, threads

MOST_WORKERS = 16  # beyond this, threads only wait for Python's lock
_GPU_BATCH_PIXELS = 2_000_000  # a CPU is fastest with one image on each core


@dataclass(frozen=True)
class Device:
    place: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, name: str | None = None) -> Self:
        """CUDA when present, else the CPU; bfloat16 only where the hardware has it."""
        try:
            place = torch.device((name or ("cuda" if torch.cuda.is_available() else "cpu")).lower())
            torch.ones(1, device=place).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise BoxsiftError(
                f"--device {name}: PyTorch cannot use this device here. Leave the option out, "
                "or give cpu, cuda or cuda:N."
            ) from error
        if place.type == "cuda":
            has_bfloat16 = torch.cuda.get_device_capability(place)[0] >= 8
        else:  # Without the instructions bfloat16 is emulated, and slower than float32.
            has_bfloat16 = place.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return cls(place, torch.bfloat16 if has_bfloat16 else torch.float32)

    def batches(self, rows: list[int], sizes_wh: Any) -> list[list[int]]:
        """The rows in lots for one pass of a network: each ascending, and of one size."""
        budget = 0 if self.place.type == "cpu" else _GPU_BATCH_PIXELS
        batches, by_size = [], sorted(rows, key=lambda row: (*sizes_wh[row], row))
        for (width, height), same in groupby(by_size, lambda row: sizes_wh[row].tolist()):
            alike, step = list(same), max(1, budget // (width * height))
            batches += [alike[start : start + step] for start in range(0, len(alike), step)]
        return batches

    def mixed_precision(self) -> torch.autocast:
        """Inside it, products are in `dtype` while the weights stay in float32."""
        return torch.autocast(self.place.type, torch.bfloat16, self.dtype == torch.bfloat16)

    @contextmanager
    def workers(self) -> Iterator[Spread]:
        """Yield a `map` that runs each job on one core.

        Small jobs side by side beat one job on all cores, and give the same numbers however many
        cores there are.
        """
        cores = torch.get_num_threads()
        try:
            with threads(min(cores, MOST_WORKERS), lambda: torch.set_num_threads(1)) as spread:
                yield spread
        finally:
            torch.set_num_threads(cores)

    stop_if_asked = staticmethod(stop_if_asked)
