"""Images that stay on disk, and are read a region at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.axes import AXES, STACK_AXES, axis_names, in_order
from ommatid.images.calibration import Axis, Calibration
from ommatid.images.image import Image
from ommatid.images.tiles import Tile
from ommatid.io.formats.failures import reading

MAX_PLANE_PIXELS = 2**36
MAX_PLANES = 10**6
MAX_CHUNK_BYTES = 2**30


def check_planes(path: Path, size: tuple[int, int], count: int) -> None:
    """Refuse, from its header, a file too large to stream."""
    if math.prod(size) > MAX_PLANE_PIXELS or count > MAX_PLANES:
        raise InputError(
            f"{path} claims a size of {count} x {size[0]} x {size[1]}, over the limit of {MAX_PLANES:,} planes "
            f"or {MAX_PLANE_PIXELS:,} pixels a plane; split it"
        )


@dataclass(frozen=True, eq=False)
class Chunked:
    """An image or stack in a file.

    Attributes
    ----------
    array : array_like
        It can be sliced.
    axes : str
        A letter for each of its dimensions, in the file's order.
    show : callable or None
        Turns a region's stored values into shown ones.
    tiled : bool
        Whether the file is stored in tiles.
    frame, zarr_format : mapping of Axis, and int or None
        An OME-Zarr's own axes and version.
    """

    path: Path
    array: Any
    axes: str
    calibration: Calibration = field(default_factory=Calibration)
    channel_names: Sequence[str] = ()
    show: Callable[[Image], Image] | None = None
    tiled: bool = False
    frame: Mapping[str, Axis] = field(default_factory=dict)
    zarr_format: int | None = None

    def __post_init__(self) -> None:
        check_planes(self.path, self.outline.size, math.prod(self.outline.stack_shape))

    @cached_property
    def outline(self) -> Image:
        """An image of this shape and these axes, whose pixels are blank and take no memory."""
        pixels, axes = in_order(np.broadcast_to(np.uint8(0), self.array.shape), self.axes)
        return Image(pixels, axes, calibration=self.calibration)

    @cached_property
    def corner(self) -> Image:
        """The first pixel of the first plane, which has the type and the channels of them all."""
        first = dict.fromkeys((place for place, axis in enumerate(self.axes) if axis in STACK_AXES), 0)
        region = self.read(first, (slice(0, 1), slice(0, 1)))
        return replace(region, pixels=region.pixels.copy())

    @property
    def corners(self) -> Image:
        """A stand-in of one pixel a plane, with all the axes."""
        pixels = np.broadcast_to(self.corner.pixels, self.outline.stack_shape + self.corner.pixels.shape)
        return replace(self.corner, pixels=pixels, axes=self.outline.stack_axes + self.corner.axes)

    @property
    def form(self) -> Image:
        """The `outline`, with the names of the channels that it shows."""
        return replace(self.outline, channel_names=self.corner.channel_names)

    def named(self, axes: str | None) -> "Chunked":
        """With the user's names for the axes that are longer than 1."""
        if axes is None:
            return self
        shape = self.array.shape
        places = [place for place, axis in enumerate(self.axes) if shape[place] > 1 or axis in "YX"]
        own = "".join(self.axes[place] for place in places)
        names = axis_names(axes, own, tuple(shape[place] for place in places), self.path)
        renamed = dict(zip(places, names, strict=True))
        new_axes = "".join(renamed.get(place, "I") for place in range(len(shape)))
        same_channels = names.find("C") == own.find("C")
        return replace(self, axes=new_axes, channel_names=self.channel_names if same_channels else ())

    def then(self, change: Callable[[Image], Image]) -> "Chunked":
        """With a change that is made to each region that is read."""
        show = self.show
        return replace(self, show=lambda image: change(show(image) if show else image))

    def planes(self) -> list["Plane"]:
        """In the order of `Image.planes`."""
        stacked = [place for place, axis in enumerate(self.axes) if axis in STACK_AXES]
        stacked.sort(key=lambda place: AXES.index(self.axes[place]))
        indices = np.ndindex(*(self.array.shape[place] for place in stacked))
        return [Plane(self, dict(zip(stacked, index, strict=True))) for index in indices]

    def read(self, plane: Mapping[int, int | slice], tile: Tile) -> Image:
        """One tile, as it is shown. ``plane`` gives an index or a span for each axis of the stack, by its place."""
        spans = {"Y": tile[0], "X": tile[1]}
        key = [spans.get(axis, slice(None)) for axis in self.axes]
        for place, index in plane.items():
            key[place] = index if isinstance(index, slice) else slice(index, index + 1)
        with reading(self.path):
            pixels, axes = in_order(np.asarray(self.array[tuple(key)]), self.axes)
        image = Image(pixels, axes, channel_names=self.channel_names)
        return self.show(image) if self.show else image


@dataclass(frozen=True, eq=False)
class Plane:
    """One time and depth, as a `ommatid.images.tiles.Source`."""

    source: Chunked
    index: Mapping[int, int]

    def __getitem__(self, tile: Tile) -> np.ndarray:
        (pixels,) = self.source.read(self.index, tile).planes()
        return pixels

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns, and then the channels if there are several."""
        (corner,) = self.source.corner.planes()
        return self.source.outline.size + corner.shape[2:]

    @property
    def dtype(self) -> np.dtype:
        """That of the pixels as they are shown."""
        return self.source.corner.pixels.dtype
