"""Where tensors live, in which precision, and how work is spread over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, Self

import torch
from numpy.typing import NDArray

from boxsift.errors import BoxsiftError
from boxsift.vision.threads import MOST_WORKERS, Spread, threads

_CPU = torch.device("cpu")
_GPU_BATCH_PIXELS = 2_000_000


def has_bfloat16(place: torch.device) -> bool:
    """Without the instructions it is emulated, and slower than float32."""
    if place.type == "cuda":
        return torch.cuda.get_device_capability(place)[0] >= 8
    return place.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@dataclass(frozen=True)
class Device:
    place: torch.device
    dtype: torch.dtype
    allows_bfloat16: ClassVar[bool] = True  # not in a cluster where some workers lack it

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
        is_halved = cls.allows_bfloat16 and has_bfloat16(place)
        return cls(place, torch.bfloat16 if is_halved else torch.float32)

    @property
    def is_gpu(self) -> bool:
        return self.place.type != "cpu"

    @property
    def model(self) -> str:
        """Hardware of one model rounds alike."""
        cpu = f"CPU with {torch.backends.cpu.get_cpu_capability()}"
        cpu += ", bfloat16" * has_bfloat16(_CPU) + ", AMX" * torch.cpu._is_amx_tile_supported()
        return f"{torch.cuda.get_device_name(self.place)} and {cpu}" if self.is_gpu else cpu

    @property
    def threads(self) -> int:
        """How many jobs run side by side. Of GPUs, only CUDA's take work from several threads."""
        is_shared = self.place.type in ("cpu", "cuda")
        return min(torch.get_num_threads(), MOST_WORKERS) if is_shared else 1

    def for_probes(self) -> "Device":
        """A probe's every step reads maps and works out gradients on the CPU.

        One with bfloat16 also multiplies in less time than the trip to a GPU and back would take.
        """
        is_quicker = self.is_gpu and self.allows_bfloat16 and has_bfloat16(_CPU)
        return Device(_CPU, torch.bfloat16) if is_quicker else self

    def upload(self, array: NDArray[Any]) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        if self.place.type == "cuda":  # the copy then runs beside other threads' products
            return tensor.pin_memory().to(self.place, non_blocking=True)
        return tensor.to(self.place)

    def batches(self, rows: list[int], sizes_wh: Any, cpu_pixels: int = 0) -> list[list[int]]:
        """The rows in lots for one pass of a network: each ascending, and of one size.

        A CPU takes `cpu_pixels` at once. By default that is one image, whose rounding then cannot
        depend on which others were left to do.
        """
        budget = _GPU_BATCH_PIXELS if self.is_gpu else cpu_pixels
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
            with threads(self.threads, self.begin_thread) as spread:
                yield spread
        finally:
            torch.set_num_threads(cores)

    def begin_thread(self) -> None:
        """Give it one core, and a CUDA stream of its own so that it waits for no other."""
        torch.set_num_threads(1)
        if self.place.type == "cuda":
            torch.cuda.synchronize(self.place)  # the weights that it will read are then in place
            torch.cuda.set_stream(torch.cuda.Stream(self.place))
