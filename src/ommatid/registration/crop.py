"""The part of the reference that all aligned frames cover."""

import math
from collections.abc import Sequence

import numpy as np

from ommatid.compiled.imaging import NEAREST
from ommatid.errors import InputError
from ommatid.registration.results import Outcome, Registration


def common_area(results: Sequence[Outcome]) -> tuple[slice, slice]:
    """Find the largest upright rectangle in which every aligned frame has pixels.

    Parameters
    ----------
    results : sequence of Registration or FailedRegistration
        All on one grid. Failures are passed over.

    Returns
    -------
    (slice, slice)
        Its rows and columns, to index each aligned frame with.

    Raises
    ------
    InputError
        If there is no such area, or the grids differ.

    Examples
    --------
    >>> shifted = Registration(np.array([[1, 0, 5], [0, 1, -3], [0, 0, 1]]), 1.0, (40, 60))
    >>> common_area([shifted])
    (slice(3, 40, None), slice(0, 55, None))
    """
    good = [result for result in results if isinstance(result, Registration)]
    if len({tuple(result.shape) for result in good}) != 1:
        raise InputError("the frames have no common grid, so they cannot be cropped")
    covered = np.ones(good[0].shape, bool)
    for result in good:
        covered &= result.sample(np.zeros(result.moving_shape or result.shape, np.float32), NEAREST)[1]
    if not covered.any():
        raise InputError("no area lies in all frames; leave out --crop, or the frames that have moved furthest")
    return _largest_rectangle(covered)


def common_depths(results: Sequence[Outcome], count: int) -> slice:
    """Return the range of a volume's ``count`` planes that every aligned volume has."""
    shifts = [result.depth_shift for result in results if isinstance(result, Registration)]
    start = max(0, math.ceil(-0.5 - min(shifts)))
    stop = min(count, math.floor(count - 0.5 - max(shifts)) + 1)
    if start >= stop:
        raise InputError("no plane lies in all frames; leave out --crop, or the frames that have moved furthest")
    return slice(start, stop)


def _largest_rectangle(covered: np.ndarray) -> tuple[slice, slice]:
    """Among those that cross the column which is covered most."""
    heights = covered.sum(axis=0)
    tallest = np.flatnonzero(heights == heights.max())
    middle = tallest[len(tallest) // 2]
    # Each row's run of covered pixels through that column. It is empty if the column's own pixel is not covered.
    starts = middle + 1 - np.logical_and.accumulate(covered[:, middle::-1], axis=1).sum(axis=1)
    stops = middle + np.logical_and.accumulate(covered[:, middle:], axis=1).sum(axis=1)

    largest = 0
    for top in range(len(covered)):
        lefts = np.maximum.accumulate(starts[top:])
        rights = np.minimum.accumulate(stops[top:])
        areas = (rights - lefts) * np.arange(1, len(lefts) + 1)
        last = int(areas.argmax())
        if areas[last] > largest:
            largest = areas[last]
            best = slice(top, top + last + 1), slice(int(lefts[last]), int(rights[last]))
    return best
