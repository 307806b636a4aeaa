"""The one pass over an image from which its statistics come: a sample of its pixels, its parts, and its canvas.

All are the same however the image is stored or tiled.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, Tile, spread_over, tiles
from ommatid.intensity.background import BackgroundParts, part_places
from ommatid.intensity.canvas import Canvas, canvas_values
from ommatid.intensity.planes import to_planes
from ommatid.threads import Map

# Up to this many values, the sample is the whole image.
MOST_VALUES = 2**21
# A volume's statistics come from at most so many planes.
_SURVEYED_PLANES = 64
_TOP = slice(0, 1)


class Survey(NamedTuple):
    """What the pass found.

    Attributes
    ----------
    sample : ndarray of float32, of shape (channels, rows, columns)
        On the 0..1 scale. Each even column is followed by its neighbour in the image.
    parts : BackgroundParts
        They show its background.
    canvas : Canvas or None
        If the image seems to have one.
    on_canvas : ndarray of bool, or None
        Which pixels of the sample lie on it.
    size, places : (int, int), and a pair of ndarray or None
        The image's rows and columns, and those of them that are in the sample. A volume has no such places.
    """

    sample: np.ndarray
    parts: BackgroundParts
    canvas: Canvas | None
    on_canvas: np.ndarray | None
    size: tuple[int, int]
    places: tuple[np.ndarray, np.ndarray] | None


class _TileSurvey(NamedTuple):
    sample: np.ndarray
    in_parts: np.ndarray
    canvases: list[Canvas]


def survey(frame: Frame, channels: int, parallel_map: Map = map) -> Survey:
    """Pass over a frame, taking it as so many ``channels``. Refuse NaN and infinity.

    A volume is surveyed on evenly spread planes, and has no canvas.
    """
    if frame.is_volume:
        return survey(_Montage(frame), channels, parallel_map)._replace(canvas=None, on_canvas=None, places=None)
    rows, columns = frame.size
    corners = [(_TOP, slice(y, y + 1), slice(x, x + 1)) for y in (0, rows - 1) for x in (0, columns - 1)]
    corner_pixels = frame.scan(lambda pixels, _: pixels[0], corners, map)
    surveyor = Surveyor(frame.size, channels, frame.name, corner_pixels)
    blocks = [(_TOP, *tile) for tile in surveyor.tiles()]
    looks = frame.scan(
        lambda pixels, block: surveyor.look(pixels[0], block[1:]), blocks, parallel_map if len(blocks) > 1 else map
    )
    return surveyor.combine(looks)


class _Montage(Frame):
    """Evenly spread planes of a volume, one below the other, as a plane with the statistics of the whole."""

    def __init__(self, volume: Frame) -> None:
        self._volume = volume
        self._depths = spread_over(range(volume.shape[0]), _SURVEYED_PLANES)
        rows, columns = volume.size
        info = ImageInfo(volume.name, "YX", (rows * len(self._depths), columns), volume.dtype)
        super().__init__(info.with_values(volume.dtype, volume.shape[3]))

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        _, rows, columns = block
        height = self._volume.shape[1]
        parts = []
        for number in range(rows.start // height, (rows.stop - 1) // height + 1):
            within = slice(max(0, rows.start - number * height), min(height, rows.stop - number * height))
            depth = self._depths[number]
            parts.append(self._volume.read((slice(depth, depth + 1), within, columns)))
        return np.concatenate(parts, axis=1)


def check_finite(values: np.ndarray, name: str) -> None:
    """Refuse NaN and infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with numbers")


class Surveyor:
    """The steps of `survey`. ``corners`` are the pixels at the image's four corners, in reading order."""

    def __init__(self, shape: tuple[int, ...], channels: int, name: str, corners: Iterable[np.ndarray]) -> None:
        self._shape = shape[0], shape[1]
        self._channels = channels
        self._name = name
        self._canvas_values = canvas_values(*(self._finite_planes(corner).ravel() for corner in corners))
        self.side = 1024 if channels <= 4 else 256
        # An odd step meets both kinds of row of a colour sensor, and of interlaced video.
        self._step = math.ceil(math.sqrt(math.prod(self._shape) * channels / MOST_VALUES)) | 1
        self._part_places = [part_places(length) for length in self._shape]

    def tiles(self) -> list[Tile]:
        """Return the tiles to `look` at, in reading order."""
        return list(tiles(self._shape, (self.side, self.side)))

    def look(self, pixels: np.ndarray, tile: Tile) -> _TileSurvey:
        """Return one tile's share of the survey."""
        planes = self._finite_planes(pixels)
        canvases = [Canvas.around(planes, value) for value in self._canvas_values]
        rows, columns = (
            places[among] - span.start
            for places, among, span in zip(self._part_places, self._among_parts(tile), tile, strict=True)
        )
        in_parts = planes[:, rows].take(columns, axis=2)
        if self._step > 1:
            rows, columns = self._sampled(tile)
            planes = planes[:, rows[:, None] - tile[0].start, columns - tile[1].start]
        return _TileSurvey(planes, in_parts, canvases)

    def combine(self, looks: Iterable[_TileSurvey]) -> Survey:
        """Return the whole image's survey, from those of all its `tiles`."""
        rows, columns = self._sampled((slice(0, self._shape[0]), slice(0, self._shape[1])))
        sample = np.empty((self._channels, len(rows), len(columns)), np.float32)
        in_parts = np.empty((self._channels, *map(len, self._part_places)), np.float32)
        canvases = [Canvas.everywhere(value, *self._shape) for value in self._canvas_values]
        for tile, look in zip(self.tiles(), looks, strict=True):
            top = np.searchsorted(rows, tile[0].start)
            left = np.searchsorted(columns, tile[1].start)
            _, height, width = look.sample.shape
            sample[:, top : top + height, left : left + width] = look.sample
            in_parts[:, *self._among_parts(tile)] = look.in_parts
            for canvas, in_tile in zip(canvases, look.canvases, strict=True):
                canvas.add(tile, in_tile)

        found = Survey(sample, BackgroundParts.of(in_parts), None, None, self._shape, (rows, columns))
        largest = min(canvases, key=lambda canvas: canvas.picture_pixels, default=None)
        if largest and largest.is_plausible:
            on_canvas = largest.covers(rows, columns)
            if not on_canvas.all():
                return found._replace(canvas=largest, on_canvas=on_canvas)
        return found

    def _among_parts(self, tile: Tile) -> list[slice]:
        """Return which of the parts' rows, and which of their columns, lie in a tile."""
        return [
            slice(np.count_nonzero(places < span.start), np.count_nonzero(places < span.stop))
            for places, span in zip(self._part_places, tile, strict=True)
        ]

    def _sampled(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and the columns of a tile that are in the sample.

        Columns go in pairs, which show the noise.
        """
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
