"""A glow or shading across a field: a quadratic surface through the background of the image's parts."""

from typing import NamedTuple

import numpy as np

from ommatid.images.tiles import Tile
from ommatid.intensity.background import PART, BackgroundParts, part_places

# The surface has these powers of the row and of the column. It takes at least so many parts along each axis.
POWERS = ((1, 0), (0, 1), (1, 1), (2, 0), (0, 2))
LEAST_PARTS = 3
# It is only believed if the parts scatter around it by under this share of its own deviation. Otherwise it would follow
# the objects. And it is only worth taking off if that deviation is over this share of the image's.
MOST_SCATTER = 0.35
LEAST_DEVIATION = 0.1


class Shading(NamedTuple):
    """A surface whose mean over an image's parts is 0.

    Attributes
    ----------
    heights : ndarray of shape (terms, channels)
        The factor of each of the `POWERS`.
    size : (int, int)
        The image's rows and columns.
    """

    heights: np.ndarray
    size: tuple[int, int]

    @classmethod
    def find(cls, parts: BackgroundParts, size: tuple[int, int], deviation: np.ndarray) -> "Shading | None":
        """Fit one to all parts of an image that has this deviation, or return None if it shows none clearly."""
        down, across = (_polynomials(_centres(length), length) for length in size)
        if min(down.shape[1], across.shape[1]) < LEAST_PARTS:
            return None
        # On a grid these terms are orthogonal, so each is fitted by itself.
        terms = np.array([np.outer(down[row_power], across[power]).ravel() for row_power, power in POWERS])
        fits = []
        for levels in (parts.darkest, parts.brightest):
            heights = terms @ levels / (terms**2).sum(axis=1, keepdims=True)
            surface = terms.T @ heights
            scatter = ((levels - levels.mean(axis=0) - surface) ** 2).sum() / (len(levels) - len(POWERS) - 1)
            fits.append((scatter, (surface**2).sum() / len(levels), heights))
        # The objects make one of the two erratic, and the other is the background.
        scatter, variance, heights = min(fits, key=lambda fit: fit[0])
        is_clear = scatter < MOST_SCATTER**2 * variance and variance > LEAST_DEVIATION**2 * (deviation**2).sum()
        return cls(heights, size) if is_clear else None

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the surface at these rows and columns, as float32 (channels, rows, columns)."""
        down, across = (_polynomials(places, length) for places, length in zip((rows, columns), self.size, strict=True))
        surface = np.zeros((self.heights.shape[1], len(rows), len(columns)), np.float32)
        for (row_power, power), heights in zip(POWERS, self.heights, strict=True):
            surface += (heights[:, None] * down[row_power]).astype(np.float32)[..., None] * across[power].astype(
                np.float32
            )
        return surface

    def on(self, tile: Tile) -> np.ndarray:
        """Return the surface on a tile."""
        return self.at(*(np.arange(*span.indices(length)) for span, length in zip(tile, self.size, strict=True)))


def _centres(length: int) -> np.ndarray:
    return part_places(length)[::PART] + (PART - 1) / 2


def _polynomials(places: np.ndarray, length: int) -> np.ndarray:
    """Return, at some places along an axis, the polynomials up to degree 2 that are orthogonal over its parts."""
    centres = _centres(length)
    offsets = (places - centres.mean()) / length
    return np.array([np.ones(len(places)), offsets, offsets**2 - centres.var() / length**2])
