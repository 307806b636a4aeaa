"""Images that stay on disk, and are read a region at a time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.io.image import AXES, Calibration, Image, axis_names, in_order, reading
from ommatid.tiles import Tile

MAX_PLANE_PIXELS, MAX_PLANES, MAX_CHUNK_BYTES = 2**36, 10**6, 2**30


def check_planes(path: Path, size: tuple[int, int], count: int) -> None:
    """Refuse, from its header, a file too large to stream."""
    if math.prod(size) > MAX_PLANE_PIXELS or count > MAX_PLANES:
        raise InputError(
            f"{path} claims a size of {count} x {size[0]} x {size[1]}, over the limit of {MAX_PLANES:,} planes "
            f"or {MAX_PLANE_PIXELS:,} pixels a plane; split it"
        )


class Axis(NamedTuple):
    """Where an axis's first pixel lies, and how far the next one is."""

    unit: str | None = None
    scale: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True, eq=False)
class Chunked:
    """``array`` can be sliced, and has a letter of ``axes`` for each dimension, in the file's order.

    ``show`` turns stored values into shown ones. ``frame`` and ``zarr_format`` are an OME-Zarr's own.
    """

    path: Path
    array: Any
    axes: str
    calibration: Calibration = field(default_factory=Calibration)
    show: Callable[[Image], Image] | None = None
    tiled: bool = False
    frame: Mapping[str, Axis] = field(default_factory=dict)
    zarr_format: int | None = None

    def __post_init__(self) -> None:
        check_planes(self.path, self.outline.size, math.prod(self.outline.stack_shape))

    @property
    def outline(self) -> Image:
        """An image of this shape and these axes, whose pixels are blank and take no memory."""
        return Image(*in_order(np.broadcast_to(np.uint8(0), self.array.shape), self.axes), calibration=self.calibration)

    def named(self, axes: str | None) -> "Chunked":
        """With the user's names for the axes that are longer than 1."""
        if axes is None:
            return self
        kept = [
            at for at, (axis, n) in enumerate(zip(self.axes, self.array.shape, strict=True)) if n > 1 or axis in "YX"
        ]
        old = "".join(self.axes[at] for at in kept)
        names = dict(
            zip(kept, axis_names(axes, old, tuple(self.array.shape[at] for at in kept), self.path), strict=True)
        )
        return replace(self, axes="".join(names.get(at, "I") for at in range(len(self.axes))))

    def planes(self) -> list["Plane"]:
        """In the order of `Image.planes`."""
        stacked = sorted(
            (at for at, axis in enumerate(self.axes) if axis in "ITZ"), key=lambda at: AXES.index(self.axes[at])
        )
        indices = np.ndindex(*(self.array.shape[at] for at in stacked))
        return [Plane(self, dict(zip(stacked, index, strict=True))) for index in indices]


@dataclass(frozen=True, eq=False)
class Plane:
    """One time and depth. Like an array of (rows, columns) or (rows, columns, channels), it can be cut into tiles."""

    source: Chunked
    index: Mapping[int, int]

    def __getitem__(self, tile: Tile) -> np.ndarray:
        source, spans = self.source, dict(zip("YX", tile, strict=True))
        key = [spans.get(axis, slice(None)) for axis in source.axes]
        for at, index in self.index.items():
            key[at] = slice(index, index + 1)
        with reading(source.path):
            image = Image(*in_order(np.asarray(source.array[tuple(key)]), source.axes))
        return (source.show(image) if source.show else image).planes()[0]

    @cached_property
    def _corner(self) -> np.ndarray:
        return self[slice(0, 1), slice(0, 1)].copy()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.outline.size + self._corner.shape[2:]

    @property
    def ndim(self) -> int:
        return self._corner.ndim

    @property
    def dtype(self) -> np.dtype:
        return self._corner.dtype
