"""The transforms of equations (5.5) to (5.8), and nearest-neighbour resampling."""

import math

import numpy as np

from ommatid.errors import check_choice

KINDS = ("translation", "rotation", "scaling")


def centred_positions(shape: tuple[int, ...]) -> np.ndarray:
    """Return each pixel's (x, y) from the image's centre, as two planes."""
    return (np.indices(shape[:2]) - (np.array(shape[:2]) - 1)[:, None, None] / 2)[::-1]


def movements(kind: str, parameter: float, shape: tuple[int, ...], mapping: str = "inverse") -> np.ndarray:
    """Compute how far each pixel moves under a transform about the image's centre.

    Parameters
    ----------
    kind : {"translation", "rotation", "scaling"}
        The transform.
    parameter : float
        Pixels to the right, degrees anticlockwise, or a factor.
    shape : (int, int)
        The image's rows and columns.
    mapping : {"inverse", "forward"}
        Whether an output pixel moves to its source, or an input pixel to its place in the output.

    Returns
    -------
    ndarray of shape (2, rows, columns)
        In x and y, in pixels.

    Raises
    ------
    InputError
        If a choice is unknown.

    Examples
    --------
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
    """Move an image's pixels by whole steps.

    Parameters
    ----------
    image : ndarray of shape (rows, columns) or (rows, columns, channels)
        Of any type.
    moves : ndarray of shape (2, rows, columns)
        As `movements` gives them. They are rounded.
    mapping : {"inverse", "forward"}
        The one that they were made for.

    Returns
    -------
    ndarray
        Like the image. Pixels that get no value are zero; a forward mapping leaves such holes.

    Raises
    ------
    InputError
        If the mapping is unknown.
    """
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
    """Compute the margin with which a square image keeps its corners, by equation (5.12).

    Parameters
    ----------
    side : int
        Of the image, in pixels.
    degrees : float
        The largest turn.

    Returns
    -------
    int
        Pixels of zeros to add on each side.

    Examples
    --------
    >>> padding_for_rotation(25, 20)
    5
    """
    return math.ceil(side * abs(math.sin(math.radians(degrees))) / 2)
