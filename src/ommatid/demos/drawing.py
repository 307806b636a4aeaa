"""What the generated samples are made with."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ommatid.io import Image

# Images, and the rows of tables, by their paths.
Files = dict[str, Image | list[Sequence[str | float]]]


def mottle(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a deviation of 1, in blotches of about this size."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), size, mode="wrap")
    return (field - field.mean()) / field.std()


def scatter(count: int, shape: tuple[int, int], apart: float, margin: float, rng: np.random.Generator) -> np.ndarray:
    """Return rows of (row, column) that lie so far apart, and so far from the border."""
    places = np.zeros((0, 2))
    while len(places) < count:
        place = rng.uniform(margin, np.subtract(shape, margin))
        if (np.linalg.norm(places - place, axis=1) > apart).all():
            places = np.vstack([places, place])
    return places


def turned_about(shape: tuple[int, int], centre: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's place along and across an axis through the centre."""
    down, right = np.arange(shape[0])[:, None] - centre[0], np.arange(shape[1]) - centre[1]
    return right * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - right * np.sin(angle)
