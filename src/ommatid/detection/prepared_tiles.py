"""The receptor layer: an image at a class's working size, in overlapping pieces of bounded size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ommatid.compiled import imaging
from ommatid.detection.exposure import Exposure
from ommatid.detection.geometry import Geometry
from ommatid.images.tiles import PlaneLike, Tile, even_side, tiles, with_halo
from ommatid.intensity.planes import to_planes

# The most working pixels, and the most of the image's own, along a piece's side.
_WORKING_SIDE, _INPUT_SIDE = 1400, 4000
_SIGMA = 16


@dataclass(frozen=True)
class PreparedTile:
    """A piece's ``planes``: grey, then any two colour differences. It answers for one ``tile`` of its image."""

    planes: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    tile: Tile

    def from_image(self, boxes: np.ndarray) -> np.ndarray:
        return np.hstack([(boxes[:, :2] - self.origin) * self.scale, boxes[:, 2:] * self.scale])

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        return np.hstack([boxes[:, :2] / self.scale + self.origin, boxes[:, 2:] / self.scale])

    def windows(self, poses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return views (poses, planes, rows, columns), with the border repeated."""
        from_corner = imaging.similarity(1, 0, imaging.centre_of(shape), np.zeros(2))
        return np.stack(
            [imaging.warp(plane, poses @ from_corner, shape, imaging.LINEAR)[0] for plane in self.planes], axis=1
        )


def holds(tile: Tile, points: np.ndarray) -> np.ndarray:
    """Say which (x, y) points lie in a tile."""
    return np.all((points >= (tile[1].start, tile[0].start)) & (points < (tile[1].stop, tile[0].stop)), axis=1)


def pieces(shape: tuple[int, ...], geometry: Geometry, raw: bool) -> Iterator[Tile]:
    """Yield the tiles of an image.

    The paper's layers, which take ``raw`` scenes, need more memory and get smaller ones.
    """
    side = int(min(_WORKING_SIDE / (1 + raw) / geometry.scale, max(_INPUT_SIDE, 200 / geometry.scale)))
    rows, columns = (even_side(length, side) for length in shape[:2])
    return tiles(shape, (rows, columns))


def prepare_tile(
    image: PlaneLike, exposure: Exposure, tile: Tile, geometry: Geometry, floor: float, raw: bool
) -> PreparedTile:
    """Take out the local mean, and even out contrast above ``floor``. If ``raw``, only divide by that."""
    halo = int((0.8 * max(geometry.size) * max(geometry.zooms) + 1.5 * _SIGMA) / geometry.scale)
    outer, _ = with_halo(tile, halo, image.shape)
    channels = len(exposure.statistics.offset)
    planes = to_planes(image[outer], channels)
    if not raw:
        exposure.mend(planes, outer, floor)
    floor *= exposure.gain
    size = np.rint(np.array(planes.shape[:0:-1]) * geometry.scale).clip(1).astype(int)
    resized = imaging.resize(planes if channels in (1, 3) else planes.mean(axis=0, keepdims=True), size[::-1])
    if channels == 3:
        red, green, blue = resized
        resized = np.array([0.299 * red + 0.587 * green + 0.114 * blue, red - green, (red + green) / 2 - blue])
    if raw:
        resized /= floor
    else:
        resized -= _local_mean(resized)
        resized /= np.sqrt(_local_mean(resized[:1] ** 2) + np.float32(floor**2))
    return PreparedTile(resized, np.array([outer[1].start, outer[0].start]), size / planes.shape[:0:-1], tile)


def _local_mean(planes: np.ndarray) -> np.ndarray:
    """Return a wide Gaussian blur, which is computed at a quarter of the size."""
    small = imaging.resize(planes, [math.ceil(side / 4) for side in planes.shape[1:]])
    blurred = imaging.blur(np.concatenate([small, np.ones_like(small[:1])]), _SIGMA / 4)
    return imaging.resize(blurred[:-1] / blurred[-1], planes.shape[1:])
