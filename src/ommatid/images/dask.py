"""Frames from Dask arrays, and Dask arrays from frames. Dask is an extra, so this module is imported only if needed."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import dask
import dask.array
import numpy as np

from ommatid.images.frame import DerivedFrame, Frame, select_channels
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, lengths_of, shifted, spans
from ommatid.threads import Map

_TASKS_AT_A_TIME = 256


class DaskFrame(Frame):
    """A frame whose pixels are a Dask ``array`` of (depths, rows, columns, channels)."""

    def __init__(self, info: ImageInfo, array: Any) -> None:
        super().__init__(info)
        self.array = array

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        # Each caller reads its block by itself, so that no chunks pile up in memory.
        return self.array[block].compute(scheduler="synchronous")

    def at_depth(self, depth: int) -> Frame:
        return DaskFrame(self._info_at_depth(depth), self.array[depth : depth + 1]) if self.is_volume else self

    def _take(self, channels: list[int]) -> Frame:
        return DaskFrame(self._info_of_channels(channels), select_channels(channels, self.array))

    def scan(self, look: Callable[[np.ndarray, Block], Any], blocks: Iterable[Block], parallel_map: Map) -> Iterable:
        """Look at all blocks in one graph, so that a chunk is computed once, and on whichever worker holds it."""
        task = dask.delayed(look, pure=False)
        tasks = [task(self.array[block], dask.delayed(block, traverse=False)) for block in blocks]
        return dask.compute(*tasks)


def dask_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Map a function over some items, on whichever of Dask's schedulers is in use."""
    arguments = [dask.delayed(item, traverse=False) for item in items]
    task = dask.delayed(function, pure=False)
    for start in range(0, len(arguments), _TASKS_AT_A_TIME):
        yield from dask.compute(*map(task, arguments[start : start + _TASKS_AT_A_TIME]))


def to_dask(frames: Iterable[Frame]) -> Any:
    """Return the frames of one image as a Dask array of (planes, rows, columns, channels), with a chunk a block."""
    return dask.array.concatenate([_lazy_array(frame) for frame in frames])


def _lazy_array(frame: Frame) -> Any:
    grid = [spans(length, side) for length, side in zip(frame.shape, frame.block_shape, strict=False)]
    chunks = (*map(lengths_of, grid), frame.shape[3:])
    meta = np.empty((0,) * 4, frame.dtype)
    name = f"ommatid-{uuid.uuid4().hex}"
    if not (isinstance(frame, DerivedFrame) and isinstance(frame.source, DaskFrame)):
        return dask.array.map_blocks(_Reader(frame, grid), chunks=chunks, meta=meta, name=name)

    # Each task gets its window of the input through the graph, and so the frame need not carry the input along.
    windows = _windows(frame, frame.source.array, grid)
    unbound = frame.with_source(_Window(frame.source.info))
    return dask.array.map_blocks(_WindowReader(unbound, grid), windows, chunks=chunks, meta=meta, name=name)


def _windows(frame: DerivedFrame, array: Any, grid: Sequence[Sequence[slice]]) -> Any:
    """Return an array that has one chunk for each block of the frame: the window of ``array`` that the block needs."""
    for axis, axis_spans in enumerate(grid):
        parts = []
        for span in axis_spans:
            depths, rows, columns = (span if other == axis else grid[other][0] for other in range(3))
            window = frame.window((depths, rows, columns))[axis]
            parts.append(array[(slice(None),) * axis + (window,)].rechunk({axis: -1}))
        array = dask.array.concatenate(parts, axis=axis)
    return array.rechunk({3: -1})


def _block_at(grid: Sequence[Sequence[slice]], block_id: Sequence[int]) -> Block:
    return grid[0][block_id[0]], grid[1][block_id[1]], grid[2][block_id[2]]


class _Reader:
    """The task that reads one block of a frame."""

    def __init__(self, frame: Frame, grid: Sequence[Sequence[slice]]) -> None:
        self._frame = frame
        self._grid = grid

    def __call__(self, block_id: Sequence[int] = ()) -> np.ndarray:
        return self._frame.read(_block_at(self._grid, block_id))


class _WindowReader:
    """The task that computes one block of a derived frame from the pixels of its window."""

    def __init__(self, frame: DerivedFrame, grid: Sequence[Sequence[slice]]) -> None:
        self._frame = frame
        self._grid = grid

    def __call__(self, pixels: np.ndarray, block_id: Sequence[int] = ()) -> np.ndarray:
        block = _block_at(self._grid, block_id)
        corner = [span.start for span in self._frame.window(block)]
        return self._frame.with_source(_Window(self._frame.source.info, pixels, corner)).read(block)


class _Window(Frame):
    """A frame of which only the ``pixels`` from one ``corner`` on are at hand."""

    def __init__(self, info: ImageInfo, pixels: Any = None, corner: Sequence[int] = ()) -> None:
        super().__init__(info)
        self._pixels = pixels
        self._corner = corner

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        return self._pixels[tuple(shifted(span, -start) for span, start in zip(block, self._corner, strict=True))]
