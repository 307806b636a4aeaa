"""The canvas: an area of one value around a picture, as alignment, stitching or a scanner's lid leave it.

In each row, the picture reaches from the first to the last pixel that differs from the canvas's value.
That follows any convex outline, never cuts holes into the picture, and adds up over tiles.
"""

from typing import NamedTuple

import numpy as np

from ommatid.images.tiles import Tile

# A value that makes up this share of the picture too is its flat background, and no canvas.
MOST_SHARE_INSIDE = 0.1


def canvas_values(
    top_left: np.ndarray, top_right: np.ndarray, bottom_left: np.ndarray, bottom_right: np.ndarray
) -> list[np.ndarray]:
    """Return the values that a canvas could have.

    It takes both corners of a side, which one saturated object does not.
    """
    others = (top_right, bottom_left)
    return [corner for corner in (top_left, bottom_right) if any((corner == other).all() for other in others)]


def edge_contrast(planes: np.ndarray, on_canvas: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return, for each channel, how far the picture's outermost pixels are from the canvas's value."""
    beside_canvas = np.zeros_like(on_canvas)
    beside_canvas[1:] |= on_canvas[:-1]
    beside_canvas[:-1] |= on_canvas[1:]
    beside_canvas[:, 1:] |= on_canvas[:, :-1]
    beside_canvas[:, :-1] |= on_canvas[:, 1:]
    edge = planes[:, beside_canvas & ~on_canvas]
    return np.abs(edge - value[:, None]).sum(axis=1) / max(1, edge.shape[1])


class Canvas(NamedTuple):
    """For each row of an image, the columns at which its picture ``starts`` and ``stops``.

    Attributes
    ----------
    value : ndarray of float32, of shape (channels,)
        On the 0..1 scale.
    starts, stops : ndarray of int, of shape (rows,)
        A row that is all canvas starts at the image's width, and stops at 0.
    width : int
        The image's.
    differing : ndarray of int, of shape (rows,)
        How many pixels differ from the canvas's value.
    """

    value: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    width: int
    differing: np.ndarray

    @classmethod
    def everywhere(cls, value: np.ndarray, rows: int, width: int) -> "Canvas":
        """Return a canvas without any picture yet."""
        return cls(value, np.full(rows, width), np.zeros(rows, int), width, np.zeros(rows, int))

    @classmethod
    def around(cls, planes: np.ndarray, value: np.ndarray) -> "Canvas":
        """Return the canvas where (channels, rows, columns) has the ``value`` at the ends of its rows."""
        differs = (planes != value[:, None, None]).any(axis=0)
        width = differs.shape[1]
        counts = np.count_nonzero(differs, axis=1)
        starts = np.where(counts > 0, differs.argmax(axis=1), width)
        stops = np.where(counts > 0, width - differs[:, ::-1].argmax(axis=1), 0)
        return cls(value, starts, stops, width, counts)

    def add(self, tile: Tile, part: "Canvas") -> None:
        """Take in the picture that was found in one tile."""
        rows, columns = tile
        found = part.differing > 0
        self.starts[rows] = np.minimum(self.starts[rows], np.where(found, columns.start + part.starts, self.width))
        self.stops[rows] = np.maximum(self.stops[rows], np.where(found, columns.start + part.stops, 0))
        self.differing[rows] += part.differing

    @property
    def picture_pixels(self) -> int:
        """How many pixels lie inside it."""
        return int((self.stops - self.starts).clip(0).sum())

    @property
    def is_plausible(self) -> bool:
        """Whether it is at least a line along one side, around a picture in which its value is rare."""
        rows = len(self.starts)
        inside = self.picture_pixels
        alike_inside = inside - int(self.differing.sum())
        return rows * self.width - inside >= min(rows, self.width) and alike_inside < MOST_SHARE_INSIDE * inside

    def covers(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> np.ndarray:
        """Say which pixels of these rows and columns are canvas."""
        places = np.arange(self.width)[columns]
        return (places < self.starts[rows, None]) | (places >= self.stops[rows, None])
