"""Keeping tiles until they are wanted, in memory or in a temporary file."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import imagecodecs
import numpy as np

from ommatid.images.tiles import Source, Tile, tiles


class Shelf:
    """Keeps arrays and bytes, the bytes in a ``file`` if it has one. Any thread may fetch them.

    It asks its users to compress what they put, if it ``packs``.
    """

    def __init__(self, file: IO[bytes] | None = None, *, packs: bool = False) -> None:
        self.packs = packs
        self._file = file
        self._items: list[np.ndarray | bytes | tuple[int, int]] = []
        self._lock = threading.Lock()

    def put(self, item: np.ndarray | bytes) -> int:
        """Gives the number by which to `fetch` it."""
        with self._lock:
            if self._file and isinstance(item, bytes):
                self._items.append((self._file.seek(0, 2), self._file.write(item)))
            else:
                self._items.append(item)
            return len(self._items) - 1

    def fetch(self, number: int) -> np.ndarray | bytes:
        """As it was put."""
        item = self._items[number]
        if not isinstance(item, tuple):
            return item
        assert self._file is not None
        with self._lock:
            self._file.seek(item[0])
            return self._file.read(item[1])


@contextmanager
def shelf_on_disk() -> Iterator[Shelf]:
    """Its file is gone afterwards, even if the run is killed."""
    with tempfile.TemporaryFile() as file:
        yield Shelf(file, packs=True)


def assembled(
    window: Tile, shape: Sequence[int], side: tuple[int, int], dtype: np.dtype, read: Callable[[int, Tile], np.ndarray]
) -> np.ndarray:
    """Any window of an image that is kept in tiles. ``read`` takes a tile's number and gives a part of that tile."""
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


class Spool:
    """An `ommatid.images.tiles.Sink` for planes of one ``shape``, written in tiles of one ``side`` and read in any way."""

    def __init__(self, shelf: Shelf, shape: tuple[int, ...], dtype: np.dtype, side: tuple[int, int]) -> None:
        self.shape, self.dtype, self.side = shape, dtype, side
        self._shelf = shelf
        self._tiles = list(tiles(shape, side))
        self._places: dict[tuple[int, int, int], int] = {}

    def has(self, plane: int, tile: Tile) -> bool:
        """Never: it starts out empty."""
        return False

    def write(self, plane: int, tile: Tile, pixels: np.ndarray) -> None:
        """Compressed."""
        content = imagecodecs.zstd_encode(pixels.astype(self.dtype, copy=False).tobytes(), 1)
        self._places[plane, tile[0].start, tile[1].start] = self._shelf.put(bytes(content))

    def read(self, plane: int, number: int) -> np.ndarray:
        """One whole tile."""
        rows, columns = self._tiles[number]
        content = imagecodecs.zstd_decode(bytes(self._shelf.fetch(self._places[plane, rows.start, columns.start])))
        return np.frombuffer(content, self.dtype).reshape(rows.stop - rows.start, -1, *self.shape[2:])

    def plane(self, number: int) -> Source:
        """One whose tiles have all been written."""
        return _Spooled(self, number, self.shape, self.dtype)


@dataclass(frozen=True)
class _Spooled:
    spool: Spool
    plane: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, window: Tile, /) -> np.ndarray:
        def read(number: int, part: Tile) -> np.ndarray:
            return self.spool.read(self.plane, number)[part]

        return assembled(window, self.shape, self.spool.side, self.dtype, read)
