"""Keeping tiles until they are wanted: in memory while they are few, and then in a temporary file."""

import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import imagecodecs
import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, Tile, blocks, lengths_of
from ommatid.threads import Map, working

# A cache holds this many bytes of plain arrays, and this many compressed bytes, before it turns to the disk.
_ARRAY_BYTES = 2**26
_MEMORY_BYTES = 2**24


class TileCache:
    """Keeps arrays in memory, and bytes in a temporary file once there are many. Any thread may use it.

    The file has no name, so it is gone when the cache is, even if the run is killed.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._items: list[np.ndarray | tuple[int, int]] = []
        self._room = _ARRAY_BYTES
        self._lock = threading.Lock()

    def reserve(self, nbytes: int) -> bool:
        """Say whether so many more bytes may be put as plain arrays. If not, the caller should `compress` them."""
        with self._lock:
            has_room = nbytes <= self._room
            self._room -= nbytes * has_room
        return has_room

    def put(self, item: np.ndarray | bytes) -> int:
        """Keep an item, and return the number by which to `fetch` it."""
        with self._lock:
            self._items.append(self._append_to_file(item) if isinstance(item, bytes) else item)
            return len(self._items) - 1

    def _append_to_file(self, content: bytes) -> tuple[int, int]:
        try:
            start = self._file.seek(0, 2)
            written = 0
            while written < len(content):
                written += self._file.write(memoryview(content)[written:])
        except OSError as error:
            raise InputError(
                f"the temporary folder {tempfile.gettempdir()} cannot be written: {error.strerror or error}; "
                "free some space there, or set TMPDIR to a larger folder"
            ) from error
        return start, written

    def fetch(self, number: int) -> np.ndarray | bytes:
        """Return an item as it was put."""
        item = self._items[number]
        if not isinstance(item, tuple):
            return item
        with self._lock:
            self._file.seek(item[0])
            return self._file.read(item[1])

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the items themselves to another process, which cannot see the file."""
        return _cache_of, ([self.fetch(number) for number in range(len(self._items))],)


def _cache_of(items: Sequence[np.ndarray | bytes]) -> TileCache:
    cache = TileCache()
    for item in items:
        cache.put(item)
    return cache


def compress(pixels: np.ndarray) -> bytes:
    """Return an array's values in a small share of the room. Its type and shape are not kept."""
    return bytes(imagecodecs.zstd_encode(pixels.tobytes(), 1))


def decompress(item: np.ndarray | bytes, dtype: Any, shape: Sequence[int]) -> np.ndarray:
    """Return the array that was given to `compress`. An array that was never compressed passes through."""
    if isinstance(item, bytes):
        return np.frombuffer(imagecodecs.zstd_decode(item), dtype).reshape(shape)
    return item


def assemble(
    window: Tile, shape: Sequence[int], side: Sequence[int], dtype: np.dtype, read: Callable[[int, Tile], np.ndarray]
) -> np.ndarray:
    """Return any window of a plane that is kept in tiles. ``read`` takes a tile's number, and gives a part of it."""
    (top, bottom, _), (left, right, _) = (span.indices(length) for span, length in zip(window, shape, strict=False))
    result = np.empty((bottom - top, right - left, *shape[2:]), dtype)
    across = -(-shape[1] // side[1])
    for y in range(top // side[0] * side[0], bottom, side[0]):
        for x in range(left // side[1] * side[1], right, side[1]):
            first_row, first_column = max(top, y), max(left, x)
            part = np.s_[first_row - y : bottom - y, first_column - x : right - x]
            pixels = read(y // side[0] * across + x // side[1], part)
            result[first_row - top :, first_column - left :][: pixels.shape[0], : pixels.shape[1]] = pixels
    return result


class StoredPlane(Frame):
    """A plane that has been computed tile by tile, and waits in a cache. ``items`` are its tiles' numbers there."""

    def __init__(self, info: ImageInfo, side: Sequence[int], cache: TileCache, items: Sequence[int]) -> None:
        super().__init__(info, (1, *side))
        self._cache = cache
        self._items = items
        self._tiles = [block[1:] for block in blocks(self.shape, self.block_shape)]

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        def read_part(number: int, part: Tile) -> np.ndarray:
            shape = (*lengths_of(self._tiles[number]), self.shape[3])
            return decompress(self._cache.fetch(self._items[number]), self.dtype, shape)[part]

        return assemble(block[1:], self.shape[1:], self.block_shape[1:], self.dtype, read_part)[None]


class RememberedFrame(Frame):
    """A frame that keeps the last blocks that it computed, up to ``most_bytes``, for a viewer that comes back to them.

    One block is computed at a time, on all cores.
    """

    def __init__(self, source: Frame, most_bytes: int) -> None:
        super().__init__(source.info, source.block_shape)
        self._source = source
        self._most_bytes = most_bytes
        self._blocks = list(blocks(self.shape, self.block_shape))
        self._remembered: OrderedDict[int, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        slab_depth = self.block_shape[0]
        blocks_a_slab = len(self._blocks) // -(-self.shape[0] // slab_depth)

        def read_plane(depth: int) -> np.ndarray:
            slab, within = divmod(depth, slab_depth)

            def read_part(number: int, part: Tile) -> np.ndarray:
                return self._whole_block(slab * blocks_a_slab + number)[within][part]

            return assemble(block[1:], self.shape[1:], self.block_shape[1:], self.dtype, read_part)

        return np.stack([read_plane(depth) for depth in range(block[0].start, block[0].stop)])

    def _whole_block(self, number: int) -> np.ndarray:
        with self._lock:
            if number not in self._remembered:
                with working(None) as workers:
                    self._remembered[number] = self._source.read(self._blocks[number], workers.local)
            self._remembered.move_to_end(number)
            pixels = self._remembered[number]
            while sum(kept.nbytes for kept in self._remembered.values()) > max(self._most_bytes, pixels.nbytes):
                self._remembered.popitem(last=False)
        return pixels
