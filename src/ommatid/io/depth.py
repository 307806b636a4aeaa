"""The volumes in an image. Only an axis called Z is depth: never time, nor pages of unstated meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import OME_NAMES, Calibration
from ommatid.images.image import Image
from ommatid.images.tiles import Source, Tile
from ommatid.io.formats.regions import Chunked, Plane
from ommatid.volumes import Block, Layer, Spacing, Volume


@dataclass(frozen=True)
class StackedImage(Image):
    """One plane, which is that of this ``number`` in a ``stack``."""

    stack: Image | None = None
    number: int = 0


def volumes_in(planes: Sequence[Source], depth: int, name: object, spacing: Spacing | None) -> list[Volume]:
    """One for each time. ``depth`` is the number of planes in each."""
    volumes = []
    for start in range(0, len(planes), depth):
        own = str(name) if len(planes) == depth else f"{name} (volume {start // depth + 1})"
        first = planes[start]
        read = partial(_read_block, first) if isinstance(first, Plane) else None
        volumes.append(Volume(planes[start : start + depth], own, spacing, read))
    return volumes


def depth_of(image: Image | Chunked) -> int:
    """Its planes along Z, or 0 if it has no such axis."""
    form = image.outline if isinstance(image, Chunked) else image
    return form.stack_shape[-1] if "Z" in form.axes else 0


def volumes_of(image: Image | Chunked, name: object) -> list[Volume]:
    """None unless it has depth. Together they hold its planes, in their order."""
    depth = depth_of(image)
    return volumes_in(image.planes(), depth, name, image.calibration.spacing) if depth else []


def layers_of(image: Image, channels: Sequence[int], name: str) -> list[Layer | None]:
    """For each of its planes, that plane within its volume if it has one. The volume has only these ``channels``."""
    if isinstance(image, StackedImage) and image.stack:
        return [layers_of(image.stack, channels, image.stack.name)[image.number]]
    if not depth_of(image):
        return [None] * math.prod(image.stack_shape)
    planes = [SomeChannels(np.atleast_3d(plane), list(channels)) for plane in image.planes()]
    volumes = volumes_in(planes, depth_of(image), name, image.calibration.spacing)
    return [layer for volume in volumes for layer in volume.layers]


def _read_block(first: Plane, block: Block) -> np.ndarray:
    """In one read, so that a chunk of many planes is decoded once."""
    depths, rows, columns = block
    place: dict[int, int | slice] = {**first.index, first.source.axes.index("Z"): depths}
    return np.stack(first.source.read(place, (rows, columns)).planes())


@dataclass(frozen=True)
class SomeChannels:
    """Some of the channels of (rows, columns, channels) as a `Source`, without a copy of the whole."""

    pixels: np.ndarray
    numbers: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        """See `Source`."""
        return (*self.pixels.shape[:2], len(self.numbers))

    @property
    def dtype(self) -> np.dtype:
        """See `Source`."""
        return self.pixels.dtype

    def __getitem__(self, tile: Tile, /) -> np.ndarray:
        return self.pixels[tile][..., self.numbers]


def as_depth(axes: str, name: str) -> str:
    """The axes of an array whose caller gives a spacing, and so says that it is a volume."""
    if "Z" not in axes and "I" not in axes:
        raise InputError(f"a spacing is given, but {name} has the axes {axes}; give a volume, or leave the spacing out")
    return axes if "Z" in axes else axes.replace("I", "Z")


def checked_spacing(spacing: Any) -> Spacing:
    """From a caller's three numbers."""
    if np.shape(spacing) != (3,) or not all(0 < side < math.inf for side in spacing):
        raise InputError(f"spacing is {spacing!r}; give a voxel's depth, height and width, each above 0")
    return Spacing(*map(float, spacing))  # type: ignore[arg-type]


def with_spacing(image: Image, spacing: Any, name: str) -> Image:
    """As a volume with voxels of these sides, in micrometres. Without any it stays as it is."""
    if spacing is None:
        return image
    sides = dict(zip((OME_NAMES[axis] for axis in "ZYX"), checked_spacing(spacing), strict=False))
    return replace(image, axes=as_depth(image.axes, name), calibration=Calibration(ome=sides))
