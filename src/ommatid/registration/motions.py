"""The kinds of motion that a matrix can hold, and sums with such matrices. All act on points (x, y, 1).

A step is a small motion: the first eight entries of a matrix, less the identity. It acts on coordinates
that are measured from an image's centre, in units of half its longer side.
"""

import numpy as np

from ommatid.compiled.imaging import centre_of

_XX, _XY, _X, _YX, _YY, _Y, _TILT_X, _TILT_Y = np.eye(8)
_TURN = _YX - _XY
_GROW = _XX + _YY
# The steps that each motion may combine, from the simplest motion on.
GENERATORS = {
    "translation": np.array([_X, _Y]),
    "rigid": np.array([_X, _Y, _TURN]),
    "similarity": np.array([_X, _Y, _TURN, _GROW]),
    "affine": np.array([_X, _Y, _XX, _XY, _YX, _YY]),
    "projective": np.eye(8),
}
MOTIONS = (*GENERATORS, "elastic")


def simpler(motion: str, other: str) -> str:
    """Return the one of two motions that has less freedom."""
    return min(motion, other, key=MOTIONS.index)


def step_matrices(steps: np.ndarray, shape: tuple[int, ...], motion: str) -> np.ndarray:
    """Return the matrices of steps (count, 8), for the pixels of an image of this shape."""
    matrices = np.zeros((len(steps), 9))
    matrices[:, :8] = steps
    matrices = matrices.reshape(-1, 3, 3) + np.eye(3)
    if motion == "rigid":
        # A step along a circle's tangent also enlarges.
        matrices[:, :2, :2] /= scale_of(matrices)[:, None, None]
    to_pixels, from_pixels = _frames(shape)
    return with_unit_depth(to_pixels @ matrices @ from_pixels, shape, motion)


def steps_of(matrices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the steps of these matrices, which inverts `step_matrices`."""
    to_pixels, from_pixels = _frames(shape)
    centred = from_pixels @ matrices @ to_pixels
    return (centred / centred[:, 2:, 2:] - np.eye(3)).reshape(-1, 9)[:, :8]


def restricted(matrix: np.ndarray, shape: tuple[int, ...], motion: str) -> np.ndarray:
    """Return the nearest matrix of a simpler motion. It takes the image's centre to the same place."""
    # A turn of any size is a similarity's step, from which `step_matrices` takes the zoom.
    generators = GENERATORS["similarity" if motion == "rigid" else motion]
    steps = steps_of(matrix[None], shape) @ np.linalg.pinv(generators) @ generators
    return step_matrices(steps, shape, motion)[0]


def with_unit_depth(matrices: np.ndarray, shape: tuple[int, ...], motion: str = "projective") -> np.ndarray:
    """Scale each matrix so that the image's centre has a depth of 1. Any multiple of a matrix is the same motion."""
    if motion != "projective":
        return matrices
    depths = matrices[..., 2, :] @ [*centre_of(shape), 1]
    return matrices / depths[..., None, None]


def _frames(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices from a step's coordinates to pixels, and back."""
    unit = max(shape) / 2
    x, y = (shape[1] - 1) / 2, (shape[0] - 1) / 2
    to_pixels = np.array([[unit, 0, x], [0, unit, y], [0, 0, 1]])
    from_pixels = np.array([[1 / unit, 0, -x / unit], [0, 1 / unit, -y / unit], [0, 0, 1]])
    return to_pixels, from_pixels


def zoom(factor: float) -> np.ndarray:
    """Return the matrix that enlarges about the first pixel."""
    return np.diag([factor, factor, 1.0])


def shifts(offsets: np.ndarray) -> np.ndarray:
    """Return a matrix for each (x, y)."""
    matrices = np.tile(np.eye(3), (len(offsets), 1, 1))
    matrices[:, :2, 2] = offsets
    return matrices


def scale_of(matrices: np.ndarray) -> np.ndarray:
    """Return the factor by which each matrix enlarges lengths, where its depth is 1."""
    return np.sqrt(np.abs(np.linalg.det(matrices)))


def mapped(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where a matrix takes points. Those beyond the horizon go far away."""
    across, down, depth = (row[0] * x + row[1] * y + row[2] for row in matrix)
    depth = np.maximum(depth, 1e-12)
    return across / depth, down / depth


def distance(one: np.ndarray, another: np.ndarray, shape: tuple[int, ...]) -> float:
    """Return the farthest that two matrices put a corner of an image apart, in its own pixels."""
    rows, columns = shape
    corners = np.array([[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])
    first, second = one @ corners, another @ corners
    apart = first[:2] / first[2] - second[:2] / second[2]
    return float(np.hypot(*apart).max() / max(float(scale_of(another)), 1e-9))
