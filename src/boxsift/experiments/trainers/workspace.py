"""Where an outside trainer works: a temporary folder, a process, and the log of a failure."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from boxsift import storage
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.vision.threads import stop_if_asked

LOG = "log.txt"
_PREFIX, _LOCK = "boxsift-trial-", "in-use.lock"
_SETTLED_AFTER_S = 60  # by then a new folder has its lock
_TAIL_LINES, _TAIL_BYTES, _LINE_WIDTH = 20, 100_000, 300
_KEPT_BYTES = 10_000_000  # of a log's end; more would push finished trials out of the cache


@contextmanager
def workspace() -> Iterator[Path]:
    """Yield a new folder, and delete it afterwards, as well as any that a killed run left."""
    _sweep()
    try:
        with (
            tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
            FileLock(Path(folder, _LOCK)),
        ):
            Path(folder, LOG).touch()
            yield Path(folder).resolve()
    except OSError as error:
        raise BoxsiftError(
            f"Cannot prepare a trial in {tempfile.gettempdir()}: {error}. It needs room for copies "
            "of its images, and TMPDIR moves it. Finished trials are kept."
        ) from error


def _sweep() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            if not folder.is_symlink() and folder.stat().st_mtime < time.time() - _SETTLED_AFTER_S:
                with FileLock(folder / _LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)


def run_process(
    command: Sequence[str], folder: Path, *, cwd: Path, environment: Mapping[str, str]
) -> None:
    """Run the command to its end, with all that it prints going to the workspace's log."""
    warden = [sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py"))]
    with (
        (folder / LOG).open("ab") as log,
        subprocess.Popen(
            [*warden, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=cwd,
            env={"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **environment},
            start_new_session=True,  # what kills boxsift's process group must spare the warden
        ) as process,
    ):
        try:
            while process.returncode is None:
                stop_if_asked()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        finally:
            process.communicate()  # closes the warden's input, and waits until all has ended
    if process.returncode:
        raise TrialFailedError(f"It exited with status {process.returncode}.")


def with_log(message: str, folder: Path) -> str:
    """The message, then the end of the workspace's log, and where that is now kept."""
    with (folder / LOG).open("rb") as file:
        file.seek(cut := max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
        log = file.read()
    if not log.strip():
        return f"{message} Its log is empty."
    kept = storage.entry("logs", storage.digest(log))
    storage.write(kept, log)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", log[-_TAIL_BYTES:].decode(errors="replace"))
    # Of a progress bar, only the last state.
    lines = [line.rstrip().rpartition("\r")[2][:_LINE_WIDTH] for line in text.split("\n")]
    tail = "\n".join([f"    {line}" for line in lines if line][-_TAIL_LINES:])
    which = "More of the" if cut else "The whole"
    return f"{message} Its log ends:\n{tail}\n{which} log is in {kept}"
