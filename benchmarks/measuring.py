"""Clocks and data that the benchmarks share."""

import time

from ommatid.io import read_image


def timed(function, *arguments, clock=time.process_time, **options):
    """The function's result, and the seconds it took."""
    start = clock()
    return function(*arguments, **options), clock() - start


def fastest(function, *arguments, repeats=3, **options):
    """The least wall-clock seconds of a few calls."""
    return min(timed(function, *arguments, clock=time.perf_counter, **options)[1] for _ in range(repeats))


def read_pairs(data, name, part, group="pairs"):
    """The inputs and the targets of one part of one set of pairs."""
    folder = data / group / name / part
    files = sorted(path.name for path in (folder / "input").iterdir())
    return [[read_image(folder / side / file).pixels for file in files] for side in ("input", "target")]
