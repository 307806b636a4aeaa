"""Reading any window of a plane at another size. A pixel's value does not depend on the window."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, Tile
from ommatid.threads import Map

Array = np.ndarray


def zoomed_size(size: tuple[int, ...], zoom: float) -> tuple[int, int]:
    """Return the rows and columns, times ``zoom``."""
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))


def read_resized(read: Callable[[Tile], Array], old: tuple[int, ...], new: tuple[int, ...], window: Tile) -> Array:
    """Return a ``window`` of the (planes, rows, columns) that ``read`` gives, as if their size were ``new``.

    This is linear interpolation, widened to average where it shrinks.
    """
    if tuple(old[:2]) == tuple(new[:2]):
        return read(window)
    (rows, down), (columns, across) = (_taps(old[axis], new[axis], window[axis]) for axis in (0, 1))
    top, left = int(rows.min()), int(columns.min())
    planes = read(np.s_[top : int(rows.max()) + 1, left : int(columns.max()) + 1])
    return _resize(np.ascontiguousarray(planes, np.float32), rows - top, down, columns - left, across)


def _taps(old: int, new: int, span: slice) -> tuple[Array, Array]:
    """Return the old pixels that make each new one, and their weights, as (new, taps)."""
    reach = max(1.0, old / new)
    centres = (np.arange(*span.indices(new))[:, None] + 0.5) * old / new - 0.5
    places = np.floor(centres - reach) + 1 + np.arange(math.ceil(2 * reach))
    weights = (1 - np.abs(places - centres) / reach).clip(0)
    return places.clip(0, old - 1).astype(np.int64), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _resize(planes: Array, rows: Array, down: Array, columns: Array, across: Array) -> Array:
    result = np.zeros((len(planes), len(rows), len(columns)), np.float32)
    narrow = np.empty((planes.shape[1], len(columns)), np.float32)
    for plane in range(len(planes)):
        for y in range(planes.shape[1]):
            for x in range(len(columns)):
                total = np.float32(0)
                for tap in range(columns.shape[1]):
                    total += across[x, tap] * planes[plane, y, columns[x, tap]]
                narrow[y, x] = total
        for y in range(len(rows)):
            for tap in range(rows.shape[1]):
                source, target, weight = narrow[rows[y, tap]], result[plane, y], down[y, tap]
                for x in range(len(columns)):
                    target[x] += weight * source[x]
    return result


class ResizedFrame(Frame):
    """A frame whose planes are those of its ``source`` at another ``size``, in the same type."""

    def __init__(self, source: Frame, size: tuple[int, int], block_shape: Sequence[int] | None = None) -> None:
        super().__init__(source.info.with_lengths(Y=size[0], X=size[1]), block_shape)
        self._source = source
        self.is_computed = source.is_computed

    def read(self, block: Block, parallel_map: Map = map) -> Array:
        depth = block[0].stop - block[0].start

        def read_planes(window: Tile) -> Array:
            pixels = self._source.read((block[0], *window), parallel_map)
            return np.moveaxis(pixels, 3, 1).reshape(-1, *pixels.shape[1:3])

        planes = read_resized(read_planes, self._source.size, self.size, block[1:])
        pixels = np.moveaxis(planes.reshape(depth, -1, *planes.shape[1:]), 1, 3)
        return (pixels if self.dtype.kind == "f" else np.rint(pixels)).astype(self.dtype, copy=False)


def resized(frame: Frame, size: tuple[int, int]) -> Frame:
    """Return the frame with planes of this size."""
    return frame if frame.size == size else ResizedFrame(frame, size)


def nearest(values: Array, size: tuple[int, int]) -> Array:
    """Return labels or a mask at another size, by the nearest neighbour."""
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(values.shape, size, strict=False))
    return values[rows[:, None], columns]
