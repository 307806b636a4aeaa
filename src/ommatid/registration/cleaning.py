"""From a user's image to the grey levels that are measured. NaN marks a pixel that is left out."""

from typing import Any

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.errors import InputError
from ommatid.intensity.planes import check_image
from ommatid.io.arrays import as_pixels

SMALLEST_SIDE = 16
_NO_DATA = 1e30
# An outlier stands this many times further from its neighbours than they are from each other.
# That spares a star whose deviation is 0.7 pixels, and takes what is six deviations above the noise.
_OUTLIER_GAP = 3.0


def is_missing(values: np.ndarray) -> np.ndarray:
    """Return a mask of NaN, infinity, and the huge number by which maps say that they have no data."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape, bool)
    return ~(np.abs(values) < np.float32(_NO_DATA))


def to_grey(image: Any, name: str) -> np.ndarray:
    """Return the mean of the channels as floats, with NaN for what is masked or missing. Refuse what is no image."""
    masked = np.ma.getmaskarray(image) if np.ma.is_masked(image) else None
    pixels = as_pixels(image if masked is None else image.data, name)
    check_image(pixels, name)
    if min(pixels.shape[:2]) < SMALLEST_SIDE:
        raise InputError(f"{name} has shape {pixels.shape}; registration needs at least {SMALLEST_SIDE} pixels a side")

    dtype = np.result_type(pixels, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        grey = pixels.mean(axis=2, dtype=dtype) if pixels.ndim == 3 else pixels.astype(dtype, order="C")
    if pixels.dtype.kind == "f":
        grey[is_missing(grey)] = np.nan
    if masked is not None:
        grey[np.atleast_3d(masked).any(axis=2)] = np.nan
    return grey


def around_zero(grey: np.ndarray) -> np.ndarray:
    """Less its mean, as float32. NaN becomes zero."""
    known = ~np.isnan(grey)
    mean = grey[known].sum(dtype=float) / max(1, known.sum())
    return np.where(known, grey - mean, 0).astype(np.float32, order="C")


def without_outliers(grey: np.ndarray) -> np.ndarray:
    """Return the image with hot and dead pixels at their neighbours' level.

    They would stay still while the scene moves.
    """
    cleaned = grey.astype(np.float32, order="C")
    _replace_outliers(np.require(grey, np.float32, ["C", "W"]), cleaned)
    return cleaned


@kernel
def _replace_outliers(grey: np.ndarray, cleaned: np.ndarray) -> None:
    rows, columns = grey.shape
    infinity = np.float32(np.inf)
    for row in range(rows):
        # The border is mirrored.
        above = grey[abs(row - 1)]
        middle = grey[row]
        below = grey[row + 1 if row + 1 < rows else row - 1]
        for column in range(columns):
            left = abs(column - 1)
            right = column + 1 if column + 1 < columns else column - 1
            neighbours = (
                above[left],
                above[column],
                above[right],
                middle[left],
                middle[right],
                below[left],
                below[column],
                below[right],
            )
            # The second highest and the second lowest, since one neighbour may be an outlier too.
            highest = high = -infinity
            lowest = low = infinity
            for value in neighbours:
                high = max(high, min(highest, value))
                highest = max(highest, value)
                low = min(low, max(lowest, value))
                lowest = min(lowest, value)
            gap = np.float32(_OUTLIER_GAP) * (high - low)
            if gap >= 0 and (middle[column] > high + gap or middle[column] < low - gap) and gap < infinity:
                cleaned[row, column] = (high + low) / 2
