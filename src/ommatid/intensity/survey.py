"""The one pass over an image from which its statistics come: a sample of its pixels, and its canvas.

Both are the same however the image is stored or tiled.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import Source, Tile, tiles
from ommatid.intensity.canvas import Canvas, canvas_values
from ommatid.intensity.planes import to_planes
from ommatid.threads import Map
from ommatid.volumes import Layer

# Up to this many values, the sample is the whole image.
MOST_VALUES = 2**21
CORNERS = (np.s_[:1, :1], np.s_[:1, -1:], np.s_[-1:, :1], np.s_[-1:, -1:])


class Survey(NamedTuple):
    """What the pass found.

    Attributes
    ----------
    sample : ndarray of float32, of shape (channels, rows, columns)
        On the 0..1 scale. Each even column is followed by its neighbour in the image.
    canvas : Canvas or None
        If the image seems to have one.
    on_canvas : ndarray of bool, or None
        Which pixels of the sample lie on it.
    """

    sample: np.ndarray
    canvas: Canvas | None
    on_canvas: np.ndarray | None


class _TileSurvey(NamedTuple):
    sample: np.ndarray
    canvases: list[Canvas]


def survey(image: Source, channels: int, name: str, parallel_map: Map = map) -> Survey:
    """Pass over an image, as ``channels`` planes. Refuses NaN and infinity.

    A plane of a volume gets the survey of the whole volume, which has no canvas.
    """
    if isinstance(image, Layer):
        return Survey(survey(image.volume.montage, channels, image.volume.name, parallel_map).sample, None, None)
    surveyor = Surveyor(image.shape, channels, name, [image[corner] for corner in CORNERS])
    return surveyor.combine(parallel_map(lambda tile: surveyor.look(image[tile], tile), surveyor.tiles()))


def check_finite(values: np.ndarray, name: str) -> None:
    """Refuse NaN and infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with numbers")


class Surveyor:
    """The steps of `survey`, for callers that fetch the tiles. ``corners`` are the pixels at `CORNERS`."""

    def __init__(self, shape: tuple[int, ...], channels: int, name: str, corners: Iterable[np.ndarray]) -> None:
        self._shape = shape[:2]
        self._channels = channels
        self._name = name
        self._canvas_values = canvas_values(*(self._finite_planes(corner).ravel() for corner in corners))
        self.side = 1024 if channels <= 4 else 256
        # An odd step meets both kinds of row of a colour sensor, and of interlaced video.
        self._step = math.ceil(math.sqrt(math.prod(self._shape) * channels / MOST_VALUES)) | 1

    def tiles(self) -> list[Tile]:
        """The tiles to `look` at, in reading order."""
        return list(tiles(self._shape, (self.side, self.side)))

    def look(self, pixels: np.ndarray, tile: Tile) -> _TileSurvey:
        """One tile's share."""
        planes = self._finite_planes(pixels)
        canvases = [Canvas.around(planes, value) for value in self._canvas_values]
        if self._step > 1:
            rows, columns = self._sampled(tile)
            planes = planes[:, rows[:, None] - tile[0].start, columns - tile[1].start]
        return _TileSurvey(planes, canvases)

    def combine(self, parts: Iterable[_TileSurvey]) -> Survey:
        """The whole image's survey, from those of all its `tiles`."""
        rows, columns = self._sampled((slice(0, self._shape[0]), slice(0, self._shape[1])))
        sample = np.empty((self._channels, len(rows), len(columns)), np.float32)
        canvases = [Canvas.everywhere(value, *self._shape) for value in self._canvas_values]
        for tile, part in zip(self.tiles(), parts, strict=True):
            top = np.searchsorted(rows, tile[0].start)
            left = np.searchsorted(columns, tile[1].start)
            _, height, width = part.sample.shape
            sample[:, top : top + height, left : left + width] = part.sample
            for canvas, found in zip(canvases, part.canvases, strict=True):
                canvas.add(tile, found)

        largest = min(canvases, key=lambda canvas: canvas.picture_pixels, default=None)
        if largest and largest.is_plausible:
            on_canvas = largest.covers(rows, columns)
            if not on_canvas.all():
                return Survey(sample, largest, on_canvas)
        return Survey(sample, None, None)

    def _sampled(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of a tile that are in the sample. Columns go in pairs, which show the noise."""
        rows = np.arange(tile[0].start, tile[0].stop)
        columns = np.arange(tile[1].start, tile[1].stop)
        return rows[rows % self._step == 0], columns[columns // 2 % self._step == 0]

    def _finite_planes(self, pixels: np.ndarray) -> np.ndarray:
        pixels = np.asarray(pixels)
        with np.errstate(over="ignore", invalid="ignore"):
            planes = to_planes(pixels, self._channels)
        if pixels.dtype.kind == "f":
            check_finite(planes, self._name)
        return planes
