"""Runs a fresh Python and measures it."""

import os
import subprocess
import sys
import tempfile
import threading
import time


def run(*arguments, python=sys.executable, limit=None):
    """What it prints, its seconds, and its peak memory in MB where the system has `os.wait4`.

    A line that says `ready` drops the output so far. From then on the process has `limit` seconds;
    if it is stopped, the output is None.
    """
    start, peak, stopped = time.perf_counter(), float("nan"), threading.Event()
    command = [str(word) for word in (python, *arguments)]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        timer = threading.Timer(limit or 0, lambda: (stopped.set(), process.kill()))
        output = ""
        for line in process.stdout:
            output = "" if line == "ready\n" else output + line
            if limit and line == "ready\n":
                timer.start()
        timer.cancel()
        if hasattr(os, "wait4") and not stopped.is_set():
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        if process.wait() and not stopped.is_set():
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode(errors='replace')[-3000:]}")
    return None if stopped.is_set() else output, time.perf_counter() - start, peak
