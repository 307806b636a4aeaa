"""A stack along depth as one thing. Its planes stay where they are, in memory or on the disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ommatid.images.tiles import Source, Tile, spans, spread_over, tiles

# The depths, the rows and the columns of a box.
Block = tuple[slice, slice, slice]
# A volume's statistics come from at most so many planes.
_SURVEYED_PLANES = 64


class Spacing(NamedTuple):
    """A voxel's sides, which are in micrometres or else in an unknown unit."""

    deep: float
    down: float
    across: float
    in_microns: bool = True

    @property
    def aspect(self) -> float:
        """How many pixels apart the planes are."""
        return self.deep / self.across


@dataclass(frozen=True, eq=False)
class Volume:
    """Its ``planes``, its ``name`` for messages, any ``spacing``, and any quicker way to ``read`` a block."""

    planes: Sequence[Source]
    name: str
    spacing: Spacing | None = None
    read: Callable[[Block], np.ndarray] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """Depths, rows and columns, and then the channels if there are several."""
        return (len(self.planes), *self.planes[0].shape)

    @property
    def layers(self) -> list["Layer"]:
        """Its planes, each knowing that it is one."""
        return [Layer(self, depth) for depth in range(len(self.planes))]

    @property
    def montage(self) -> Source:
        """Evenly spread planes, one below the other, as an image with the statistics of the whole."""
        return _Montage(spread_over(self.planes, _SURVEYED_PLANES))

    def __getitem__(self, block: Block, /) -> np.ndarray:
        if self.read:
            return self.read(block)
        depths, rows, columns = block
        return np.stack([plane[rows, columns] for plane in self.planes[depths]])


@dataclass(frozen=True)
class Layer:
    """The plane of a ``volume`` at a ``depth``, as a `Source`."""

    volume: Volume
    depth: int

    @property
    def shape(self) -> tuple[int, ...]:
        """See `Source`."""
        return self.volume.planes[self.depth].shape

    @property
    def dtype(self) -> np.dtype:
        """See `Source`."""
        return self.volume.planes[self.depth].dtype

    def __getitem__(self, tile: Tile, /) -> np.ndarray:
        return self.volume.planes[self.depth][tile]


@dataclass(frozen=True)
class _Montage:
    planes: Sequence[Source]

    @property
    def shape(self) -> tuple[int, ...]:
        rows, *others = self.planes[0].shape
        return (rows * len(self.planes), *others)

    @property
    def dtype(self) -> np.dtype:
        return self.planes[0].dtype

    def __getitem__(self, tile: Tile, /) -> np.ndarray:
        height = self.planes[0].shape[0]
        top, bottom, _ = tile[0].indices(self.shape[0])
        parts = []
        for number in range(top // height, (bottom - 1) // height + 1):
            rows = slice(max(0, top - number * height), min(height, bottom - number * height))
            parts.append(self.planes[number][rows, tile[1]])
        return np.concatenate(parts)


def blocks(shape: Sequence[int], size: tuple[int, int, int]) -> Iterator[Block]:
    """Blocks of at most ``size`` that cover a volume, one slab of planes after another."""
    for depths in spans(shape[0], size[0]):
        for rows, columns in tiles(shape[1:], size[1:]):
            yield depths, rows, columns
