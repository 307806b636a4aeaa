"""Reading and writing TIFF a tile at a time."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from ommatid.io.chunked import MAX_CHUNK_BYTES, Chunked, check_planes
from ommatid.io.image import AXES, Image, reading, truncated
from ommatid.io.outputs import replacing
from ommatid.io.stored import shown
from ommatid.io.tiff import calibration, interpreter, whole_series
from ommatid.io.writers import tiff_options

# Smaller files are read whole, unless they are tiled.
LARGE_BYTES = 2**26
# Decoded strips are kept for this many rows, which covers a row of tiles with their halos.
_CACHED_ROWS = 1300


class _Segments:
    """A series that is stored in tiles or strips. A slice decodes only those that it touches."""

    def __init__(self, path: Path, series: Any) -> None:
        page = series.keyframe
        self.shape, self._path, self._dtype = series.shape, path, series.dtype
        self._pages = np.arange(len(series)).reshape(series.shape[: -page.ndim])
        self._places = np.array([(own.dataoffsets, own.databytecounts) for own in series], np.int64)
        self._decode = page.decode
        self._tables = page.jpegtables
        self._shaped = page.shaped
        self._page_axes = page.axes
        self._size = _segment_size(page)
        self._counts = [-(-length // side) for length, side in zip(page.shaped[2:4], self._size, strict=True)]
        if self._places.shape[2] != page.shaped[0] * math.prod(self._counts):
            raise truncated(path)
        kept = LARGE_BYTES // _segment_bytes(page) if page.is_tiled else _CACHED_ROWS // self._size[0] + 2
        self._segment = lru_cache(max(2, kept) * page.shaped[0])(self._read)

    def _read(self, page: int, number: int) -> np.ndarray | None:
        offset, length = self._places[page, :, number]
        with self._path.open("rb") as file:
            file.seek(offset)
            return self._decode(file.read(length) or None, number, jpegtables=self._tables)[0]

    def _region(self, page: int, rows: range, columns: range) -> np.ndarray:
        (height, width), (down, across) = self._size, self._counts
        region = np.zeros((self._shaped[0], len(rows), len(columns), self._shaped[4]), self._dtype)
        touched = [range(span[0] // side, span[-1] // side + 1) for span, side in ((rows, height), (columns, width))]
        for sample, i, j in product(range(len(region)), *touched):
            if (segment := self._segment(page, (sample * down + i) * across + j)) is not None:
                top, left = i * height - rows.start, j * width - columns.start
                part = segment[0, max(0, -top) : len(rows) - top, max(0, -left) : len(columns) - left]
                region[sample, max(0, top) :, max(0, left) :][: len(part), : part.shape[1]] = part
        return region

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        pages, spans = self._pages[key[: self._pages.ndim]], key[self._pages.ndim :]
        y = self._page_axes.index("Y")
        rows, columns = (range(length)[span] for length, span in zip(self._shaped[2:4], spans[y:], strict=False))
        regions = np.array([self._region(page, rows, columns) for page in pages.ravel().tolist()])
        shape = list(self.shape[self._pages.ndim :])
        shape[y : y + 2] = len(rows), len(columns)
        samples = [*[slice(None)] * pages.ndim, *spans[:y], slice(None), slice(None), *spans[y + 2 :]]
        return regions.reshape(*pages.shape, *shape)[tuple(samples)]


class _Unbroken:
    """A series that is stored in one uncompressed run. Mapping it anew for each slice lets go of what was read."""

    def __init__(self, path: Path, series: Any) -> None:
        self.shape, self._path, self._offset = series.shape, path, series.dataoffset
        self._dtype = series.dtype.newbyteorder(series.parent.byteorder)
        if self._offset + series.nbytes > path.stat().st_size:
            raise truncated(path)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        mapped = np.memmap(self._path, self._dtype, "r", self._offset, self.shape)
        return np.array(mapped[key], self._dtype.newbyteorder("="))


def _segment_size(page: Any) -> tuple[int, int]:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def _segment_bytes(page: Any) -> int:
    return math.prod(_segment_size(page)) * page.shaped[4] * page.dtype.itemsize


def open_tiff(path: Path) -> Chunked | None:
    """A tiled or large TIFF, if its layout lets regions be read. Any other file gives None."""
    with reading(path), path.open("rb") as handle:
        if not imagecodecs.tiff_check(handle.read(32)):
            return None
        with tifffile.TiffFile(path) as file:
            check_planes(path, (file.pages.first.imagelength, file.pages.first.imagewidth), 1)
            series, *others = whole_series(file, path)
            page = series.keyframe
            upright = page.tags.valueof("Orientation", 1) == 1
            if others or not upright or series.is_multifile or not (page.is_tiled or series.nbytes > LARGE_BYTES):
                return None
            array: Any
            if series.dataoffset is not None:
                array = _Unbroken(path, series)
            elif _in_pages(series) and _segment_bytes(page) <= MAX_CHUNK_BYTES:
                array = _Segments(path, series)
            else:
                return None
            axes = "".join(axis if axis in AXES else "I" for axis in series.axes)
            interpret = interpreter(file, page)
            size = calibration(file, transposed=False)
            return Chunked(path, array, axes, size, lambda image: shown(interpret(image)), page.is_tiled)


def _in_pages(series: Any) -> bool:
    """Whether the series' last dimensions are those of its flat pages."""
    page = series.keyframe
    same = series.shape[-page.ndim :] == page.shape and series.axes[-page.ndim :].find("YX") == page.axes.find("YX")
    return same and page.imagedepth == 1 and len(series) * page.size == series.size


def write_pieces(path: Path, like: Image, pieces: Iterable[np.ndarray], tile: int | None) -> None:
    """Write an image of the form of ``like`` from its square tiles in reading order, or from its whole planes.

    Channels come last in each piece. In a tiled file they stay there, so that each tile is written once.
    """
    if tile and "C" in like.axes:
        pixels = np.moveaxis(like.pixels, like.axes.index("C"), -1)
        like = replace(like, pixels=pixels, axes=like.axes.replace("C", "") + "S")
        options = tiff_options(like, tiled=True) | {"photometric": "minisblack", "planarconfig": "contig"}
    else:
        options = tiff_options(like, tiled=bool(tile))
        pieces = (page for piece in pieces for page in np.moveaxis(piece, 2, 0)) if "C" in like.axes else pieces
    with replacing(path) as partial:
        options |= {"shape": like.pixels.shape, "dtype": like.pixels.dtype, "tile": tile and (tile, tile)}
        tifffile.imwrite(partial, iter(pieces), buffersize=LARGE_BYTES // 2, **options)
