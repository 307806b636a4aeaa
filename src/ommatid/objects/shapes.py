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
SHAPE_VALUES = (
    "row",
    "column",
    "rows_squared",
    "columns_squared",
    "both",
    "perimeter",
    "convex_area",
    "feret",
    "true_feret",
)
# The column of the first pixel in a row that has none.
_NONE = 2**40


@kernel
def measure_shapes(labels: Array, numbers: Array, bounds: Array, aspect: float) -> Array:
    """Return the `SHAPE_VALUES` of each object. The centroid counts from its bounds, and its second moments follow.

    The true Feret diameter is in widths of a pixel, whose height is ``aspect`` times that.
    """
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
        _measure_hull(mask, aspect, np.empty((6, 2 * len(mask)), np.int64), values[index, 6:])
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
def _measure_hull(mask: Array, aspect: float, work: Array, values: Array) -> None:
    """Set the convex area and both Feret diameters, which is the greatest distance between corners of the hull.

    The convex image has the pixels whose centres lie in or on the hull of the midpoints of all pixels' edges.
    """
    height, width = mask.shape
    left, right = work[2:4], work[4:6]
    left_out, left_count = _hull_side(mask, False, work, left)
    right_out, right_count = _hull_side(mask, True, work, right)
    values[0] = (height - 2) * width - left_out - right_out
    for one in range(left_count):
        for other in range(right_count):
            down = (left[0, one] - right[0, other]) / 2
            across = width - 1 - (left[1, one] + right[1, other]) / 2
            values[1] = max(values[1], down**2 + across**2)
            values[2] = max(values[2], (aspect * down) ** 2 + across**2)
    values[1], values[2] = np.sqrt(values[1]), np.sqrt(values[2])


@helper
def _hull_side(mask: Array, is_mirrored: bool, work: Array, corners: Array) -> tuple[int, int]:
    """Find the left ``corners`` of the convex image's hull. Count the pixels left of it, and the corners."""
    height, width = mask.shape
    firsts = work[0]
    for y in range(height):
        firsts[y] = _NONE
        for x in range(width):
            if mask[y, width - 1 - x if is_mirrored else x]:
                firsts[y] = x
                break

    _left_corners(firsts, height, work[1], corners)
    left_out = 0
    corner = 0
    for y in range(2, 2 * height - 2, 2):
        while corners[0, corner + 1] < y:
            corner += 1
        rise, run = corners[0, corner + 1] - corners[0, corner], corners[1, corner + 1] - corners[1, corner]
        firsts[y // 2] = -(-(corners[1, corner] * rise + run * (y - corners[0, corner])) // (2 * rise))
        left_out += firsts[y // 2]
    return left_out, _left_corners(firsts, height, work[1], corners)


@helper
def _left_corners(firsts: Array, height: int, midpoints: Array, corners: Array) -> int:
    """Set the rows and columns of a hull's left corners from each row's first pixel, and return how many they are.

    This is Andrew's monotone chain. Coordinates are doubled, so that all are whole.
    """
    for y in range(2 * height):
        midpoints[y] = _NONE
    for y in range(1, height - 1):
        if firsts[y] != _NONE:
            midpoints[2 * y - 1] = min(midpoints[2 * y - 1], 2 * firsts[y])
            midpoints[2 * y], midpoints[2 * y + 1] = 2 * firsts[y] - 1, 2 * firsts[y]

    count = 0
    for y in range(2 * height):
        x = midpoints[y]
        if x == _NONE:
            continue
        while count > 1:
            rise, run = corners[0, count - 1] - corners[0, count - 2], corners[1, count - 1] - corners[1, count - 2]
            if run * (y - corners[0, count - 2]) < (x - corners[1, count - 2]) * rise:
                break
            count -= 1
        corners[0, count], corners[1, count] = y, x
        count += 1
    return count
