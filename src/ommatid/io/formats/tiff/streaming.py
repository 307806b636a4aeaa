"""Reading a TIFF a region at a time. Tifffile's own Zarr store is several times slower, and needs an extra."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from ommatid.images.axes import AXES
from ommatid.images.image import Image
from ommatid.images.info import Storage
from ommatid.io.formats.failures import MAX_BYTES, reading, truncated
from ommatid.io.formats.regions import MAX_CHUNK_BYTES, RegionReader, check_planes
from ommatid.io.formats.stored import FileParts, Stored, shown
from ommatid.io.formats.tiff.metadata import SampleMeaning, axes_of, orientation_of, read_channel_names
from ommatid.io.formats.tiff.reading import main_pieces, read_pieces
from ommatid.io.formats.tiff.sizes import read_calibration

# Smaller files are read whole, unless they are tiled.
LARGE_BYTES = 2**26
# Decoded strips are kept for this many rows, which covers a row of tiles with their halos.
_CACHED_ROWS = 1300


def open_tiff(
    path: Path, show: Callable[[Stored], Image] = shown, *, or_read: bool = False
) -> RegionReader | FileParts[Stored] | None:
    """Open a tiled or large TIFF, if its layout lets regions be read. Any other file gives None.

    With ``or_read``, any other TIFF is read page by page while it is open, since opening takes as long as a small read.
    """
    with reading(path):
        with path.open("rb") as handle:
            if not imagecodecs.tiff_check(handle.read(32)):
                return None
        with tifffile.TiffFile(path) as file:
            check_planes(path, (file.pages.first.imagelength, file.pages.first.imagewidth), 1)
            pieces = main_pieces(file, path)
            reader = _open_piece(file, pieces[0], path, show) if len(pieces) == 1 else None
            return reader or (read_pieces(file, pieces, path, by_page=True) if or_read else None)


def _open_piece(file: Any, piece: Any, path: Path, show: Callable[[Stored], Image]) -> RegionReader | None:
    series = piece if isinstance(piece, tifffile.TiffPageSeries) else tifffile.TiffPageSeries([piece], parent=file)
    page = series.keyframe
    samples = SampleMeaning.of(file, page, path)
    # Whether a page is print on a transparent ground can only be told from all of it.
    whole_is_better = series.nbytes <= (MAX_BYTES if samples.has_alpha else LARGE_BYTES)
    if orientation_of(page) != 1 or series.is_multifile or (whole_is_better and not page.is_tiled):
        return None

    array: Any
    if series.dataoffset is not None:
        array = _Unbroken(path, series)
    elif _is_in_pages(series) and _segment_bytes(page) <= MAX_CHUNK_BYTES:
        array = _Segments(path, series)
    else:
        return None
    axes = "".join(axis if axis in AXES else "I" for axis in axes_of(file, series))
    names = read_channel_names(file, piece, series.shape[axes.index("C")]) if "C" in axes else ()
    calibration = read_calibration(file, series)
    storage = Storage(is_streamed=True, is_tiled=page.is_tiled)
    return RegionReader(path, array, axes, storage, calibration, names, lambda image: show(samples.interpret(image)))


def _is_in_pages(series: Any) -> bool:
    """Say whether the series' last dimensions are those of its flat pages."""
    page = series.keyframe
    same_shape = series.shape[-page.ndim :] == page.shape
    same_rows = series.axes[-page.ndim :].find("YX") == page.axes.find("YX")
    return same_shape and same_rows and page.imagedepth == 1 and len(series) * page.size == series.size


def _segment_size(page: Any) -> tuple[int, int]:
    """Return the rows and columns of a tile or a strip."""
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def _segment_bytes(page: Any) -> int:
    interleaved_samples = page.shaped[4]
    return math.prod(_segment_size(page)) * interleaved_samples * page.dtype.itemsize


class _Unbroken:
    """A series that is stored in one uncompressed run. Mapping it anew for each slice lets go of what was read."""

    def __init__(self, path: Path, series: Any) -> None:
        self.shape = series.shape
        self._path = path
        self._offset = series.dataoffset
        self._dtype = series.dtype.newbyteorder(series.parent.byteorder)
        if self._offset + series.nbytes > path.stat().st_size:
            raise truncated(path)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        mapped = np.memmap(self._path, self._dtype, "r", self._offset, self.shape)
        return np.array(mapped[key], self._dtype.newbyteorder("="))


class _Segments:
    """A series that is stored in tiles or strips. A slice decodes only those that it touches."""

    def __init__(self, path: Path, series: Any) -> None:
        page = series.keyframe
        self.shape = series.shape
        self._path = path
        self._dtype = series.dtype
        self._decode = page.decode
        self._jpeg_tables = page.jpegtables
        self._missing_value = page.nodata
        self._rows_axis = page.axes.index("Y")
        # A page's samples are either separate, each with segments of its own, or interleaved.
        self._separate, _, self._rows, self._columns, self._interleaved = page.shaped
        self._segment_rows, self._segment_columns = _segment_size(page)
        self._down = math.ceil(self._rows / self._segment_rows)
        self._across = math.ceil(self._columns / self._segment_columns)

        self._page_numbers = np.arange(len(series)).reshape(series.shape[: -page.ndim])
        self._offsets = np.array([frame.dataoffsets for frame in series], np.int64)
        self._lengths = np.array([frame.databytecounts for frame in series], np.int64)
        if self._offsets.shape[1] != self._separate * self._down * self._across:
            raise truncated(path)

        kept = LARGE_BYTES // _segment_bytes(page) if page.is_tiled else _CACHED_ROWS // self._segment_rows + 2
        self._segment = lru_cache(max(2, kept) * self._separate)(self._read_segment)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        stack_axes = self._page_numbers.ndim
        rows_axis = stack_axes + self._rows_axis
        pages = self._page_numbers[key[:stack_axes]]
        rows = range(self._rows)[key[rows_axis]]
        columns = range(self._columns)[key[rows_axis + 1]]
        regions = np.array([self._region(page, rows, columns) for page in pages.ravel().tolist()])

        # All samples have been read, so only their slices are left to apply.
        shape = [*pages.shape, *self.shape[stack_axes:]]
        shape[rows_axis : rows_axis + 2] = len(rows), len(columns)
        of_samples = list(key)
        for axis in (*range(stack_axes), rows_axis, rows_axis + 1):
            of_samples[axis] = slice(None)
        return regions.reshape(shape)[tuple(of_samples)]

    def _region(self, page: int, rows: range, columns: range) -> np.ndarray:
        shape = (self._separate, len(rows), len(columns), self._interleaved)
        region = np.full(shape, self._missing_value, self._dtype)
        touched_rows = range(rows[0] // self._segment_rows, rows[-1] // self._segment_rows + 1)
        touched_columns = range(columns[0] // self._segment_columns, columns[-1] // self._segment_columns + 1)
        for sample, down, across in product(range(self._separate), touched_rows, touched_columns):
            segment = self._segment(page, (sample * self._down + down) * self._across + across)
            if segment is None:
                continue
            # The segment's corner in the region. It may lie above or to the left of that.
            top = down * self._segment_rows - rows.start
            left = across * self._segment_columns - columns.start
            part = segment[0, max(0, -top) : len(rows) - top, max(0, -left) : len(columns) - left]
            top, left = max(0, top), max(0, left)
            region[sample, top : top + part.shape[0], left : left + part.shape[1]] = part
        return region

    def _read_segment(self, page: int, number: int) -> np.ndarray | None:
        """Decode one segment, or return None for one that a sparse file leaves out."""
        with self._path.open("rb") as file:
            file.seek(self._offsets[page, number])
            encoded = file.read(self._lengths[page, number])
        segment, *_ = self._decode(encoded or None, number, jpegtables=self._jpeg_tables)
        return segment
