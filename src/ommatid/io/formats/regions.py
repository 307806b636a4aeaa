"""Images that stay on the disk, and are read a region at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.axes import AXES, STACK_AXES, axis_names, in_order, ordered_lengths
from ommatid.images.calibration import Calibration
from ommatid.images.frame import Frame
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo, Storage
from ommatid.images.stack import frame_infos
from ommatid.images.tiles import Block, Tile
from ommatid.io.formats.failures import reading
from ommatid.threads import Map

MAX_PLANE_PIXELS = 2**36
MAX_PLANES = 10**6
MAX_CHUNK_BYTES = 2**30
_BLOCK_SHAPE = (1, 1024, 1024)


def check_planes(path: Path, size: tuple[int, int], count: int) -> None:
    """Refuse, from its header, a file too large to stream."""
    if math.prod(size) > MAX_PLANE_PIXELS or count > MAX_PLANES:
        raise InputError(
            f"{path} claims a size of {count} x {size[0]} x {size[1]}, over the limit of {MAX_PLANES:,} planes "
            f"or {MAX_PLANE_PIXELS:,} pixels a plane; split it"
        )


@dataclass(frozen=True, eq=False)
class RegionReader:
    """What a format offers for a file that can be streamed.

    Attributes
    ----------
    array : array_like
        The stored values, which are read when it is sliced.
    axes : str
        A letter for each of the array's dimensions, in the file's order.
    interpret : callable or None
        It turns a region's stored values into those that the caller wants, as by applying a palette.
    """

    path: Path
    array: Any
    axes: str
    storage: Storage
    calibration: Calibration = field(default_factory=Calibration)
    channel_names: Sequence[str] = ()
    interpret: Callable[[Image], Image] | None = None

    def __post_init__(self) -> None:
        lengths = ordered_lengths(self.array.shape, self.axes)
        check_planes(self.path, (lengths["Y"], lengths["X"]), math.prod(self._stack_shape))

    @cached_property
    def _stack_places(self) -> list[int]:
        """The dimensions along which planes follow each other, from the slowest to the fastest."""
        places = [place for place, axis in enumerate(self.axes) if axis in STACK_AXES and self.array.shape[place] > 1]
        return sorted(places, key=lambda place: AXES.index(self.axes[place]))

    @cached_property
    def _stack_shape(self) -> list[int]:
        return [self.array.shape[place] for place in self._stack_places]

    def with_axes(self, axes: str | None) -> "RegionReader":
        """Return a reader with the user's names for the axes that are longer than 1."""
        if axes is None:
            return self
        shape = self.array.shape
        places = [place for place, axis in enumerate(self.axes) if shape[place] > 1 or axis in "YX"]
        old_names = "".join(self.axes[place] for place in places)
        names = axis_names(axes, old_names, tuple(shape[place] for place in places), self.path)
        renamed = dict(zip(places, names, strict=True))
        new_axes = "".join(renamed.get(place, "I") for place in range(len(shape)))
        same_channels = names.find("C") == old_names.find("C")
        return replace(self, axes=new_axes, channel_names=self.channel_names if same_channels else ())

    def then(self, change: Callable[[Image], Image]) -> "RegionReader":
        """Return a reader that makes a further change to each region."""
        interpret = self.interpret
        return replace(self, interpret=lambda image: change(interpret(image) if interpret else image))

    def describe(self) -> ImageInfo:
        """Describe the image. Its first pixel is read, since interpreting may change the type and the channels."""
        corner = ImageInfo.of(self._read_run(0, 1, np.s_[:1, :1]), self.path)
        lengths = ordered_lengths(self.array.shape, self.axes)
        stack_axes = "".join(axis for axis in lengths if axis in STACK_AXES)
        plane = corner.with_lengths(Y=lengths["Y"], X=lengths["X"])
        shape = (*(lengths[axis] for axis in stack_axes), *plane.shape)
        return replace(
            plane, axes=stack_axes + plane.axes, shape=shape, calibration=self.calibration, storage=self.storage
        )

    def frames(self, info: ImageInfo) -> Iterator[Frame]:
        """Yield its planes or volumes. ``info`` is its description, perhaps with other names for the stack's axes."""
        return (_StreamedFrame(frame_info, self) for frame_info in frame_infos(info))

    def read(self, first_plane: int, count: int, tile: Tile) -> np.ndarray:
        """Return one tile of so many planes in a row, as (planes, rows, columns, channels)."""
        planes: list[np.ndarray] = []
        while len(planes) < count:
            planes += self._read_run(first_plane + len(planes), count - len(planes), tile).planes()
        return np.atleast_3d(planes[0])[None] if count == 1 else np.stack([np.atleast_3d(plane) for plane in planes])

    def _read_run(self, first_plane: int, most: int, tile: Tile) -> Image:
        """Read planes along the fastest axis in one go, so that a chunk of many planes is decoded once."""
        spans = {"Y": tile[0], "X": tile[1]}
        key = [spans.get(axis, slice(None)) for axis in self.axes]
        for place, index in zip(self._stack_places, np.unravel_index(first_plane, self._stack_shape), strict=True):
            key[place] = slice(int(index), int(index) + (most if place == self._stack_places[-1] else 1))
        with reading(self.path):
            pixels, axes = in_order(np.asarray(self.array[tuple(key)]), self.axes)
        image = Image(pixels, axes, channel_names=self.channel_names)
        return self.interpret(image) if self.interpret else image


class _StreamedFrame(Frame):
    def __init__(self, info: ImageInfo, reader: RegionReader) -> None:
        super().__init__(info, _BLOCK_SHAPE)
        self._reader = reader

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        depths = block[0]
        return self._reader.read(self.info.first_plane + depths.start, depths.stop - depths.start, block[1:])
