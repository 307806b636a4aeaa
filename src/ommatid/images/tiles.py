"""Cutting an image into tiles. Sizes are in pixels, and (rows, columns)."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

# The rows and the columns of a rectangle.
Tile = tuple[slice, slice]
_Item = TypeVar("_Item")


class Source(Protocol):
    """An image that can be read a tile at a time: an array, or one plane of a TIFF or a Zarr."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns, and then the channels if there are several."""

    @property
    def dtype(self) -> np.dtype:
        """The type in which the pixels are stored."""

    def __getitem__(self, tile: Tile, /) -> np.ndarray: ...


class Sink(Protocol):
    """Where the results for a stack of planes go. Any thread may write any tile."""

    def has(self, plane: int, tile: Tile) -> bool:
        """Whether an earlier run has left this tile, so that it need not be computed."""

    def write(self, plane: int, tile: Tile, pixels: np.ndarray) -> None:
        """Store one tile's pixels, which have any channels last."""


class ArraySink:
    """A `Sink` that fills an ``array`` of shape (planes, rows, columns), or that and channels."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def has(self, plane: int, tile: Tile) -> bool:
        """Never: an array starts out empty."""
        return False

    def write(self, plane: int, tile: Tile, pixels: np.ndarray) -> None:
        """Copy one tile's pixels into the array."""
        self.array[plane][tile] = pixels


def round_up(number: int, step: int) -> int:
    """The least multiple of ``step`` that is not below ``number``."""
    return math.ceil(number / step) * step


def even_side(length: int, longest: int, alignment: int = 1) -> int:
    """The side of aligned tiles that share ``length`` evenly, and are at most about ``longest``.

    Examples
    --------
    >>> even_side(1100, 1000, 8)
    552
    """
    count = math.ceil(length / longest)
    return round_up(math.ceil(length / count), alignment)


def spans(length: int, side: int) -> list[slice]:
    """Slices of at most ``side`` that cover ``length``."""
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


def spread_over(items: Sequence[_Item], most: int) -> list[_Item]:
    """At most so many, evenly spread.

    Examples
    --------
    >>> spread_over(range(10), 2)
    [2, 7]
    """
    count = min(most, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def tiles(shape: Sequence[int], size: tuple[int, int]) -> Iterator[Tile]:
    """Tiles of at most ``size`` that cover an image, in reading order."""
    for rows in spans(shape[0], size[0]):
        for columns in spans(shape[1], size[1]):
            yield rows, columns


def span_with_halo(span: slice, halo: int, length: int) -> tuple[slice, slice]:
    """A span grown by ``halo`` as far as ``length`` allows, and the span's place within that."""
    outer = slice(max(0, span.start - halo), min(length, span.stop + halo))
    inner = slice(span.start - outer.start, span.stop - outer.start)
    return outer, inner


def aligned_halo(span: slice, halo: int, alignment: int, length: int) -> tuple[slice, slice]:
    """As `span_with_halo`, for a span that need not begin or end on a multiple of ``alignment``."""
    aligned = slice(span.start // alignment * alignment, round_up(span.stop, alignment))
    outer, _ = span_with_halo(aligned, halo, length)
    return outer, slice(span.start - outer.start, span.stop - outer.start)


def with_halo(tile: Tile, halo: int, shape: Sequence[int]) -> tuple[Tile, Tile]:
    """A tile grown by ``halo`` as far as the image reaches, and the tile's place within that."""
    outer_rows, inner_rows = span_with_halo(tile[0], halo, shape[0])
    outer_columns, inner_columns = span_with_halo(tile[1], halo, shape[1])
    return (outer_rows, outer_columns), (inner_rows, inner_columns)
