"""Compiling a job's later kernels in a second process, while the job itself compiles its first ones.

Numba compiles one function at a time in each process. The second one hands its kernels over through the cache.
"""

import atexit
import subprocess
import sys
from contextlib import suppress

_planned: list[str] = []


def plan(module: str, *arguments: str) -> None:
    """Name the module to run if this process has to compile. A job whose kernels are all cached starts nothing."""
    _planned[:] = [module, *arguments]


def start() -> None:
    """Run what has been planned, until it ends or this process does. If it fails, the job compiles all by itself."""
    if not _planned:
        return
    silent = subprocess.DEVNULL
    with suppress(OSError):
        # With -P, no file in the user's folder can stand in for a library.
        process = subprocess.Popen([sys.executable, "-P", "-m", *_planned], stdin=silent, stdout=silent, stderr=silent)
        atexit.register(process.wait)
        atexit.register(process.terminate)
