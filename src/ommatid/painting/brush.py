"""The pixels that a round brush covers along a path."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ommatid.errors import InputError

# A path is drawn in pieces of at most this many pixels, so that the work grows with its length and not with its bounds.
_PIECE = 64
_MOST_PIECES = 10_000
# Within this distance of any point lies a pixel's centre, so even the finest brush leaves no gap.
_LEAST_RADIUS = 0.71


def covered_places(points: Sequence[tuple[float, float]], size: float, shape: tuple[int, int]) -> np.ndarray:
    """Return a stroke's flat places, in rising order. A point is (x, y), and ``size`` is a diameter."""
    radius = max(size / 2, _LEAST_RADIUS)
    path = np.array([points[0], *points], float)[:, ::-1]
    counts = np.ceil(np.linalg.norm(np.diff(path, axis=0), axis=1) / _PIECE).clip(1).astype(int)
    if counts.sum() > _MOST_PIECES:
        raise InputError("that stroke is too long; paint it in parts")

    corner, end = _bounds(path, radius, shape)
    mask = np.zeros(end - corner, bool)
    for (start, stop), count in zip(pairwise(path - corner), counts, strict=True):
        for piece in pairwise(np.linspace(start, stop, count + 1)):
            _draw(mask, np.array(piece), radius)
    rows, columns = np.divmod(np.flatnonzero(mask), max(1, mask.shape[1]))
    return (rows + corner[0]) * shape[1] + columns + corner[1]


def _bounds(points: np.ndarray, radius: float, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    corner = np.floor(points.min(axis=0) - radius).clip(0, shape).astype(int)
    end = np.ceil(points.max(axis=0) + radius).clip(0, shape).astype(int)
    return corner, end


def _draw(mask: np.ndarray, ends: np.ndarray, radius: float) -> None:
    (top, left), (bottom, right) = _bounds(ends, radius, mask.shape)
    down = np.arange(top, bottom)[:, None] + 0.5 - ends[0, 0]
    across = np.arange(left, right) + 0.5 - ends[0, 1]
    rise, run = ends[1] - ends[0]
    along = ((down * rise + across * run) / max(math.hypot(rise, run) ** 2, 1e-9)).clip(0, 1)
    mask[top:bottom, left:right] |= (down - along * rise) ** 2 + (across - along * run) ** 2 <= radius**2
