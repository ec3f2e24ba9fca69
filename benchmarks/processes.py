"""Runs a fresh Python and measures it."""

import os
import subprocess
import sys
import tempfile
import time


def run(*arguments):
    """What it prints, its seconds, and its peak memory in MB where the system has `os.wait4`."""
    start, peak = time.perf_counter(), float("nan")
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            output = process.stdout.read()
            if hasattr(os, "wait4"):
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode(errors='replace')}")
    return output, time.perf_counter() - start, peak
