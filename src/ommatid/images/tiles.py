"""Cutting planes into tiles and volumes into blocks. Sizes are in pixels, in the order depth, rows, columns."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

# The rows and the columns of a rectangle.
Tile = tuple[slice, slice]
# The depths, the rows and the columns of a box.
Block = tuple[slice, slice, slice]
_Item = TypeVar("_Item")


class PlaneLike(Protocol):
    """What a two-dimensional algorithm needs of its image. An array has it, and so does `Frame.plane`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns, and then the channels if there are several."""

    @property
    def dtype(self) -> np.dtype:
        """The type in which the pixels are stored."""

    def __getitem__(self, tile: Tile, /) -> np.ndarray: ...


def round_up(number: int, step: int) -> int:
    """Return the least multiple of ``step`` that is not below ``number``."""
    return math.ceil(number / step) * step


def even_side(length: int, longest: int, alignment: int = 1) -> int:
    """Return the side of aligned tiles that share ``length`` evenly, and are at most about ``longest``.

    Examples
    --------
    >>> even_side(1100, 1000, 8)
    552
    """
    count = math.ceil(length / longest)
    return round_up(math.ceil(length / count), alignment)


def spans(length: int, side: int) -> list[slice]:
    """Return slices of at most ``side`` that cover ``length``."""
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


def spread_over(items: Sequence[_Item], most: int) -> list[_Item]:
    """Return at most so many of the items, evenly spread over them.

    Examples
    --------
    >>> spread_over(range(10), 2)
    [2, 7]
    """
    count = min(most, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def tiles(shape: Sequence[int], size: tuple[int, int]) -> Iterator[Tile]:
    """Yield tiles of at most ``size`` that cover an image, in reading order."""
    for rows in spans(shape[0], size[0]):
        for columns in spans(shape[1], size[1]):
            yield rows, columns


def blocks(shape: Sequence[int], size: Sequence[int]) -> Iterator[Block]:
    """Yield blocks of at most ``size`` that cover a volume, one slab of planes after another."""
    for depths in spans(shape[0], size[0]):
        for rows, columns in tiles(shape[1:], (size[1], size[2])):
            yield depths, rows, columns


def lengths_of(block: Sequence[slice]) -> tuple[int, ...]:
    """Return the lengths of a tile's or a block's sides."""
    return tuple(span.stop - span.start for span in block)


def shifted(span: slice, offset: int) -> slice:
    """Return a span that begins and ends ``offset`` further on."""
    return slice(span.start + offset, span.stop + offset)


def tile_around(shape: Sequence[int], centre: Sequence[float], side: int) -> Tile:
    """Return a square of this side around a (row, column), moved and cut so that it lies within the image."""
    top, left = (max(0, min(int(centre[axis]) - side // 2, shape[axis] - side)) for axis in (0, 1))
    return slice(top, min(shape[0], top + side)), slice(left, min(shape[1], left + side))


def span_with_halo(span: slice, halo: int, length: int) -> tuple[slice, slice]:
    """Return a span grown by ``halo`` as far as ``length`` allows, and the span's place within that."""
    outer = slice(max(0, span.start - halo), min(length, span.stop + halo))
    inner = slice(span.start - outer.start, span.stop - outer.start)
    return outer, inner


def aligned_halo(span: slice, halo: int, alignment: int, length: int) -> tuple[slice, slice]:
    """Do as `span_with_halo` does, for a span that need not begin or end on a multiple of ``alignment``."""
    aligned = slice(span.start // alignment * alignment, round_up(span.stop, alignment))
    outer, _ = span_with_halo(aligned, halo, length)
    return outer, slice(span.start - outer.start, span.stop - outer.start)


def with_halo(tile: Tile, halo: int, shape: Sequence[int]) -> tuple[Tile, Tile]:
    """Return a tile grown by ``halo`` as far as the image reaches, and the tile's place within that."""
    outer_rows, inner_rows = span_with_halo(tile[0], halo, shape[0])
    outer_columns, inner_columns = span_with_halo(tile[1], halo, shape[1])
    return (outer_rows, outer_columns), (inner_rows, inner_columns)
