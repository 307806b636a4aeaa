"""The kernels that measure objects. Each value is defined as in scikit-image's ``regionprops``.

``bounds`` has a row of top, left, bottom and right for each of the ``numbers``, in the labels' pixels.
"""

import numpy as np

from ommatid.compiled.compiler import helper, kernel

Array = np.ndarray
# The length of outline at a border pixel, by its code: 1, plus 2 for each border pixel beside it and 10 for each
# one diagonally (Benkrid and Crookes).
_LENGTHS = np.zeros(50)
_LENGTHS[[5, 7, 15, 17, 25, 27]] = 1
_LENGTHS[[21, 33]] = np.sqrt(2)
_LENGTHS[[13, 23]] = (1 + np.sqrt(2)) / 2
SHAPE_VALUES = ("row", "column", "rows_squared", "columns_squared", "both", "perimeter", "convex_area")


@kernel
def measure_shapes(labels: Array, numbers: Array, bounds: Array) -> Array:
    """`SHAPE_VALUES` for each. The centroid counts from its bounds. The next three are its second moments."""
    values = np.zeros((len(numbers), len(SHAPE_VALUES)))
    for index in range(len(numbers)):
        top, left, bottom, right = bounds[index]
        # With a frame, so that every pixel has neighbours.
        mask = np.zeros((bottom - top + 2, right - left + 2), np.uint8)
        for y in range(top, bottom):
            for x in range(left, right):
                mask[y - top + 1, x - left + 1] = labels[y, x] == numbers[index]
        _moments(mask, values[index])
        values[index, 5] = _perimeter(mask, np.zeros_like(mask))
        values[index, 6] = _convex_area(mask, np.empty((3, 2 * len(mask)), np.int64))
    return values


@helper
def _moments(mask: Array, values: Array) -> None:
    area = rows = columns = 0.0
    for y in range(len(mask)):
        for x in range(mask.shape[1]):
            area += mask[y, x]
            rows += mask[y, x] * y
            columns += mask[y, x] * x
    row, column = rows / area, columns / area
    values[0], values[1] = row - 1, column - 1
    for y in range(len(mask)):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                values[2] += (y - row) ** 2 / area
                values[3] += (x - column) ** 2 / area
                values[4] += (y - row) * (x - column) / area


@helper
def _perimeter(mask: Array, border: Array) -> float:
    height, width = mask.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            border[y, x] = mask[y, x] and not (mask[y - 1, x] and mask[y + 1, x] and mask[y, x - 1] and mask[y, x + 1])
    length = 0.0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if border[y, x]:
                beside = border[y - 1, x] + border[y + 1, x] + border[y, x - 1] + border[y, x + 1]
                diagonal = border[y - 1, x - 1] + border[y - 1, x + 1] + border[y + 1, x - 1] + border[y + 1, x + 1]
                length += _LENGTHS[1 + 2 * beside + 10 * diagonal]
    return length


@helper
def _convex_area(mask: Array, work: Array) -> int:
    """The pixels whose centres lie in or on the hull of the midpoints of all pixels' edges."""
    height, width = mask.shape
    # What the hull leaves out on the left, and on the right as seen in a mirror.
    return (height - 2) * width - _left_of_hull(mask, False, work) - _left_of_hull(mask, True, work)


@helper
def _left_of_hull(mask: Array, is_mirrored: bool, work: Array) -> int:
    """Coordinates are doubled, so that all are whole."""
    height, width = mask.shape
    far = 4 * width
    for y in range(2 * height):
        work[0, y] = far
    for y in range(1, height - 1):
        for x in range(width):
            if mask[y, width - 1 - x if is_mirrored else x]:
                work[0, 2 * y - 1] = min(work[0, 2 * y - 1], 2 * x)
                work[0, 2 * y], work[0, 2 * y + 1] = 2 * x - 1, 2 * x
                break

    # Andrew's monotone chain, with its rows in work[1] and its columns in work[2].
    count = 0
    for y in range(2 * height):
        x = work[0, y]
        if x == far:
            continue
        while count > 1:
            rise, run = work[1, count - 1] - work[1, count - 2], work[2, count - 1] - work[2, count - 2]
            if run * (y - work[1, count - 2]) < (x - work[2, count - 2]) * rise:
                break
            count -= 1
        work[1, count], work[2, count] = y, x
        count += 1

    left_out = 0
    corner = 0
    for y in range(2, 2 * height - 2, 2):
        while work[1, corner + 1] < y:
            corner += 1
        rise, run = work[1, corner + 1] - work[1, corner], work[2, corner + 1] - work[2, corner]
        left_out -= -(work[2, corner] * rise + run * (y - work[1, corner])) // (2 * rise)
    return left_out


@kernel
def measure_intensities(labels: Array, numbers: Array, bounds: Array, plane: Array) -> Array:
    """The sum, the least and the greatest of a ``plane`` under each."""
    values = np.empty((len(numbers), 3))
    for index in range(len(numbers)):
        top, left, bottom, right = bounds[index]
        total, least, greatest = 0.0, np.inf, -np.inf
        for y in range(top, bottom):
            for x in range(left, right):
                if labels[y, x] == numbers[index]:
                    total += plane[y, x]
                    least, greatest = min(least, plane[y, x]), max(greatest, plane[y, x])
        values[index] = total, least, greatest
    return values
