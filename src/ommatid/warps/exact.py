"""The transforms of equations (5.5) to (5.8), and nearest-neighbour resampling."""

import math

import numpy as np

from ommatid.errors import check_choice

KINDS = ("translation", "rotation", "scaling")


def centred_positions(shape: tuple[int, ...]) -> np.ndarray:
    """Each pixel's (x, y) from the image's centre, as two planes."""
    return (np.indices(shape[:2]) - (np.array(shape[:2]) - 1)[:, None, None] / 2)[::-1]


def movements(kind: str, parameter: float, shape: tuple[int, ...], mapping: str = "inverse") -> np.ndarray:
    """How far each pixel moves in x and y, as two planes.

    ``parameter`` is pixels to the right, degrees anticlockwise, or a factor. In a ``"forward"`` mapping, an
    input pixel moves to its place in the output. In an ``"inverse"`` one, an output pixel moves to its source.

    >>> movements("translation", 2, (1, 1)).ravel()
    array([-2.,  0.])
    """
    check_choice("kind", kind, KINDS)
    check_choice("mapping", mapping, ("inverse", "forward"))
    (x, y), sign = centred_positions(shape), 1 if mapping == "forward" else -1
    if kind == "translation":
        return np.array([np.full_like(x, sign * parameter), np.zeros_like(y)])
    if kind == "scaling":
        return (float(parameter) ** sign - 1) * np.array([x, y])
    cos, sin = math.cos(math.radians(parameter)), sign * math.sin(math.radians(parameter))
    return np.array([cos * x + sin * y - x, cos * y - sin * x - y])


def resample(image: np.ndarray, moves: np.ndarray, mapping: str = "inverse") -> np.ndarray:
    """Move an image's pixels by whole steps. Pixels that get no value are zero; a forward mapping leaves such holes."""
    check_choice("mapping", mapping, ("inverse", "forward"))
    rows, columns = np.indices(image.shape[:2]) + np.rint(moves[::-1]).astype(int)
    inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
    result = np.zeros_like(image)
    if mapping == "inverse":
        result[inside] = image[rows[inside], columns[inside]]
    else:
        result[rows[inside], columns[inside]] = image[inside]
    return result


def padding_for_rotation(side: int, degrees: float) -> int:
    """The zeros to add on each side so that a square image keeps its corners, from equation (5.12).

    >>> padding_for_rotation(25, 20)
    5
    """
    return math.ceil(side * abs(math.sin(math.radians(degrees))) / 2)
