"""Clocks and data that the benchmarks share."""

import importlib
import subprocess
import sys
import time

from ommatid.io import read_image

# A new, small process starts the command, since a child's peak memory counts its parent's at the start.
MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_python(*arguments):
    """Return a program's seconds on the clock, and its peak memory in MB."""
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURED, sys.executable, *map(str, arguments)]))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def timed(function, *arguments, clock=time.process_time, **options):
    """The function's result, and the seconds it took."""
    start = clock()
    return function(*arguments, **options), clock() - start


def fastest(function, *arguments, repeats=3, **options):
    """The least wall-clock seconds of a few calls."""
    return min(timed(function, *arguments, clock=time.perf_counter, **options)[1] for _ in range(repeats))


def generator(data, folder, name):
    """Import a script that lies with the data."""
    sys.dont_write_bytecode = True
    sys.path.append(str(data / folder))
    return importlib.import_module(name)


def read_pairs(data, name, part, group="pairs"):
    """The inputs and the targets of one part of one set of pairs."""
    folder = data / group / name / part
    files = sorted(path.name for path in (folder / "input").iterdir())
    return [[read_image(folder / side / file).pixels for file in files] for side in ("input", "target")]
