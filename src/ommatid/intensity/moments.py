"""An image's mean and deviation, from sums that add up over its tiles."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity.planes import to_planes
from ommatid.threads import Map
from ommatid.tiles import Source, tiles


class Moments(NamedTuple):
    """Each plane's mean and standard deviation, on the 0..1 scale."""

    mean: np.ndarray
    deviation: np.ndarray

    @property
    def level(self) -> float:
        """About how large the image's values get."""
        return float((np.abs(self.mean) + 2 * self.deviation).max())


class TileSums(NamedTuple):
    """A tile's number of pixels, and each plane's mean and summed squared deviation from that."""

    pixels: int
    mean: np.ndarray
    squares: np.ndarray


def measure(image: Source, channels: int, name: str, parallel_map: Map = map) -> Moments:
    """Pass over an image, as ``channels`` planes. Refuses NaN and infinity."""
    side = measured_side(channels)
    sums = parallel_map(lambda tile: sum_tile(image[tile], channels, name), tiles(image.shape, (side, side)))
    return combine(sums)


def measured_side(channels: int) -> int:
    """Every image is summed over tiles of this side, wherever it is stored, so that the sums round alike."""
    return 1024 if channels <= 4 else 256


def sum_tile(pixels: np.ndarray, channels: int, name: str) -> TileSums:
    """One tile's share of `measure`."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = to_planes(np.asarray(pixels), channels).reshape(channels, -1)
        mean = values.mean(axis=1, dtype=np.float64)
    if not np.isfinite(mean).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with numbers")
    values -= mean[:, None].astype(np.float32)
    squares = np.einsum("ij,ij->i", values, values, dtype=np.float64)
    return TileSums(values.shape[1], mean, squares)


def combine(parts: Iterable[TileSums]) -> Moments:
    """The moments of a whole image, from all its tiles."""
    counts, means, squares = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, axis=0, weights=counts)
    between_tiles = counts[:, None] * (means - mean) ** 2
    variance = (squares + between_tiles).sum(axis=0) / counts.sum()
    return Moments(mean, np.sqrt(variance))
