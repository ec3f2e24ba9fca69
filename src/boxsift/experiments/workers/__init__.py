"""Where jobs run: on threads of this process, or on a Ray cluster. Both give the same `Crew`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec

from boxsift.cores import core_count
from boxsift.errors import BoxsiftError
from boxsift.experiments.workers.address import LOCAL, Address
from boxsift.experiments.workers.originals import Originals
from boxsift.vision.threads import Crew, Kit


@dataclass(frozen=True)
class Workplace:
    """The options `device` and `ray`. Nothing starts until a crew is asked for."""

    device: str | None = None
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.ray is None:
            return
        Address.of(self.ray)
        if (self.device or "cpu").lower() not in ("cpu", "cuda"):
            raise BoxsiftError(
                f"--device {self.device} does not go with --ray, which deals out the GPUs itself. "
                "Leave it out, or give cpu or cuda."
            )
        if not find_spec("ray"):
            raise BoxsiftError("--ray needs Ray. Install it with: pip install ray")

    @property
    def cores(self) -> float:
        """At most."""
        is_here = self.ray is None or Address.of(self.ray) == Address(LOCAL)
        return core_count() if is_here else math.inf

    @contextmanager
    def crew(self, kit: Kit, images: Originals, side_by_side: bool = True) -> Iterator[Crew]:
        """Each job has one core or, if not `side_by_side`, a whole machine or GPU.

        `images` are those that the jobs read.
        """
        if self.ray is not None:
            from boxsift.experiments.workers.cluster import cluster_crew

            with cluster_crew(Address.of(self.ray), self.device, kit, images, side_by_side) as crew:
                yield crew
            return
        size, threads = 1, nullcontext(map)
        if side_by_side:
            from boxsift.vision.device import Device

            device = Device.choose(self.device)
            size, threads = device.threads, device.workers()  # type: ignore[assignment]
        with kit() as tool, threads as spread:
            yield Crew(size, spread, lambda function, job: function(tool, job))
