"""Keeps a cluster's workers from one crew to the next, since each takes seconds to start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from boxsift.experiments.workers.connection import is_connected
from boxsift.experiments.workers.hiring import (
    Hired,
    ask,
    dead_among,
    dismiss,
    hire,
    require_same_software,
)
from boxsift.progress import say

IDLE_S = 30  # workers wait so long for a study's next step, and then give their cores back


class Staff:
    """The workers of one session and device."""

    def __init__(self, session: str, device: str | None) -> None:
        self.session, self.device, self.crews = session, device, 0
        self.idle = threading.Timer(IDLE_S, self.leave_if_idle)
        self.workers = hire(device)
        try:
            require_same_software(self.workers)
            hardware = ask(self.workers, lambda actor: actor.hardware.remote())
        except BaseException:
            self.lose(self.workers)
            raise
        self.allows_bfloat16 = all(each.has_bfloat16 for each in hardware)
        if len(kinds := sorted({each.name for each in hardware})) > 1:
            say(
                f"The workers' processors differ ({'; '.join(kinds)}). Each rounds in its own way, "
                "so a run from an empty cache may differ from this one as by another seed."
            )

    def lose(self, workers: list[Hired]) -> None:
        if is_connected(self.session):  # or Ray would start a session of its own choosing
            dismiss(workers)
        self.workers = [each for each in self.workers if each not in workers]

    def leave_if_idle(self) -> None:
        with _changing:
            if not self.crews:
                self.lose(self.workers)


current: Staff | None = None
_changing = threading.RLock()


@contextmanager
def staffed(session: str, device: str | None) -> Iterator[Staff]:
    global current
    with _changing:
        if current and (current.session, current.device) == (session, device):
            current.idle.cancel()
            current.lose(dead_among(current.workers))
        elif current:
            current.leave_if_idle()
            current = None
        if not current or not current.workers:
            current = Staff(session, device)
        staff = current
        staff.crews += 1
    try:
        yield staff
    finally:
        with _changing:
            staff.crews -= 1
            staff.idle = threading.Timer(IDLE_S, staff.leave_if_idle)
            staff.idle.daemon = True
            staff.idle.start()
