"""The one loop over the blocks of frames, and the ways to gather its results in memory or in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple, TypeVar

import numpy as np

from ommatid.errors import InputError
from ommatid.images.cache import StoredPlane, TileCache, compress
from ommatid.images.frame import Frame, as_plane
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, Tile, blocks, lengths_of, shifted, spans
from ommatid.threads import Map, Progress, Workers

_Result = TypeVar("_Result")
# A progress bar has this many steps for each page of a file.
_STEPS_A_PAGE = 1000
_STRIP_ROWS = 512


class FrameBlock(NamedTuple):
    """One ``block`` of a ``frame``, which may be sent to another machine."""

    frame: Frame
    block: Block

    def read(self, parallel_map: Map) -> np.ndarray:
        """Return its pixels."""
        return self.frame.read(self.block, parallel_map)


def blocks_of(frames: Iterable[Frame], tile: Sequence[int] | None = None) -> Iterator[FrameBlock]:
    """Yield each frame's cheapest blocks, or blocks whose rows and columns are those of ``tile``."""
    for frame in frames:
        size = (frame.block_shape[0], *tile) if tile else frame.block_shape
        yield from (FrameBlock(frame, block) for block in blocks(frame.shape, size))


def map_blocks(
    work: Callable[[FrameBlock, Map], _Result],
    parts: Iterable[FrameBlock],
    workers: Workers,
    progress: Progress | None = None,
) -> Iterator[tuple[FrameBlock, _Result]]:
    """Yield each block with the result of ``work`` on it, lazily and in order.

    Tiles of planes are shared out among the threads, and the next frame is prepared while they work. A block of
    many planes takes much memory, so all threads work on one at a time. A cluster takes either kind whole.
    """

    def route(part: FrameBlock) -> tuple[bool, bool]:
        return bool(workers.cluster) and part.frame.is_computed, part.frame.block_shape[0] > 1

    # This holds the blocks that have been handed out, and no others, so that finished frames are let go.
    pending: deque[FrameBlock] = deque()

    def hand_out(part: FrameBlock) -> FrameBlock:
        pending.append(part)
        return part

    for (is_remote, is_deep), group in groupby(parts, route):
        if is_deep and not is_remote:
            results: Iterable[_Result] = (work(part, workers.local) for part in map(hand_out, group))
        else:
            parallel_map = workers.on_tiles if is_remote else workers.local
            results = parallel_map(partial(_work_alone, work), map(hand_out, group))
        for result in results:
            part = pending.popleft()
            if part.frame.is_computed:
                report_progress(progress, part.frame.info, _planes_up_to(part))
            yield part, result


def _work_alone(work: Callable[[FrameBlock, Map], _Result], part: FrameBlock) -> _Result:
    return work(part, map)


def _planes_up_to(part: FrameBlock) -> float:
    """Return how much of a frame is done, in planes, once this block and all before it are."""
    depths, rows, columns = part.block
    depth, height, _ = lengths_of(part.block)
    share_of_slab = (rows.start + height * columns.stop / part.frame.shape[2]) / part.frame.shape[1]
    return depths.start + depth * share_of_slab


def report_progress(progress: Progress | None, info: ImageInfo, planes_done: float) -> None:
    """Report how far a job has come through a whole file, when so many planes of one frame are done."""
    if progress:
        pages_done = info.page + (info.first_plane + planes_done) / info.plane_count
        progress(round(_STEPS_A_PAGE * pages_done), _STEPS_A_PAGE * info.page_count)


def peek(frames: Iterable[Frame]) -> tuple[Frame, Iterator[Frame]]:
    """Return the first frame, and all the frames with the first among them."""
    remaining = iter(frames)
    first = next(remaining)
    return first, chain([first], remaining)


def to_array(frames: Iterable[Frame], workers: Workers, progress: Progress | None = None) -> np.ndarray:
    """Read all the frames of one image into an array of (planes, rows, columns, channels)."""
    first, frames = peek(frames)
    result = np.empty((first.info.plane_count, *first.shape[1:]), first.dtype)

    def fill(part: FrameBlock, parallel_map: Map) -> None:
        info = part.frame.info
        if info.page != first.info.page:
            raise InputError(f"{info.name} is one of several pages, which make no single array; give one at a time")
        result[info.first_plane :][part.block] = part.read(parallel_map)

    for _ in map_blocks(fill, blocks_of(frames), workers.here, progress):
        pass
    return result


def read_frame(frame: Frame, workers: Workers) -> np.ndarray:
    """Read one frame into an array of (depths, rows, columns, channels)."""
    result = np.empty(frame.shape, frame.dtype)
    for part, pixels in map_blocks(FrameBlock.read, blocks_of([frame]), workers):
        result[part.block] = pixels
    return result


def read_window(plane: Frame, window: Tile, workers: Workers) -> np.ndarray:
    """Read one window of a plane as (rows, columns), or that and channels. The threads share it in strips."""
    rows, columns = window
    strips = [shifted(span, rows.start) for span in spans(rows.stop - rows.start, _STRIP_ROWS)]
    parts = [FrameBlock(plane, (slice(0, 1), strip, columns)) for strip in strips]
    return as_plane(np.concatenate([pixels[0] for _, pixels in map_blocks(FrameBlock.read, parts, workers)]))


def to_images(frames: Iterable[Frame], workers: Workers, progress: Progress | None = None) -> Iterator[Image]:
    """Read the frames into memory a page at a time, and yield each page. Most files have one."""
    for _, page in groupby(frames, lambda frame: frame.info.page):
        first, page_frames = peek(page)
        yield first.info.as_image(to_array(page_frames, workers, progress))


def planes_in_order(
    frames: Iterable[Frame], workers: Workers, progress: Progress | None = None, *, skipped: int = 0
) -> Iterator[Frame]:
    """Yield the frames' planes in order, each as a frame that is cheap to read by itself.

    Where blocks span many planes, a whole slab of them is computed at once, and waits in a cache. The caller
    promises not to read the first ``skipped`` planes of a frame, so slabs within those are not computed.
    """
    for frame in frames:
        for depths in spans(frame.shape[0], frame.block_shape[0]):
            if frame.block_shape[0] == 1 or depths.stop <= skipped:
                yield from map(frame.at_depth, range(depths.start, depths.stop))
            else:
                yield from _stored_slab(frame, depths, workers, progress)


def _stored_slab(frame: Frame, depths: slice, workers: Workers, progress: Progress | None) -> Iterator[Frame]:
    cache = TileCache()
    parts = [part for part in blocks_of([frame]) if part.block[0] == depths]
    items = []
    for _, pixels in map_blocks(FrameBlock.read, parts, workers, progress):
        planes = list(pixels) if cache.reserve(pixels.nbytes) else workers.local(compress, pixels)
        items.append([cache.put(plane) for plane in planes])
    for depth, plane_items in enumerate(zip(*items, strict=True), depths.start):
        yield StoredPlane(frame.at_depth(depth).info, frame.block_shape[1:], cache, plane_items)


def tiles_in_order(
    frames: Iterable[Frame], tile: Sequence[int], workers: Workers, progress: Progress | None = None
) -> Iterator[np.ndarray]:
    """Yield each plane's tiles in reading order, as (rows, columns, channels)."""
    parts = blocks_of(planes_in_order(frames, workers, progress), tile)
    for _, pixels in map_blocks(FrameBlock.read, parts, workers, progress):
        yield pixels[0]


def whole_planes(frames: Iterable[Frame], workers: Workers, progress: Progress | None = None) -> Iterator[np.ndarray]:
    """Yield each plane whole, as (rows, columns, channels)."""
    parts = blocks_of(planes_in_order(frames, workers, progress))
    for (frame, (_, rows, columns)), pixels in map_blocks(FrameBlock.read, parts, workers, progress):
        if rows.start == columns.start == 0:
            plane = np.empty(frame.shape[1:], frame.dtype)
        plane[rows, columns] = pixels[0]
        if (rows.stop, columns.stop) == frame.size:
            yield plane
