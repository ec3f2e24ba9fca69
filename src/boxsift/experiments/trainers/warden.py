"""A script that runs its arguments as a command, and ends that when its own input closes.

boxsift holds the other end of the input, which the system closes however boxsift dies. So no
training outlives it, even after `kill -9`.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_GRACE_S = 5  # for a launcher to stop workers or containers that are not in its process group


def main(command: list[str]) -> None:
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be started: {error.strerror}")
    over = threading.Event()

    def watch(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (process.wait, lambda: os.read(sys.stdin.fileno(), 1)):
        threading.Thread(target=watch, args=(wait,), daemon=True).start()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: sys.exit(1))
    try:
        over.wait()
    finally:
        _end_with_children(process)
    if (status := process.wait()) < 0:
        sys.exit(f"It was ended by signal {-status}. The system sends 9 when memory runs out.")
    sys.exit(status)


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        return
    for name in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, name)
            process.wait(_GRACE_S)


if __name__ == "__main__":
    main(sys.argv[1:])
