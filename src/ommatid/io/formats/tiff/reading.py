"""Reading a whole TIFF, through tifffile. It returns what is left of a truncated file, so wholeness is checked here."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ommatid.errors import InputError
from ommatid.images.axes import in_order
from ommatid.images.calibration import Calibration
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_size, reading, truncated
from ommatid.io.formats.stored import FileParts, Stored, upright
from ommatid.io.formats.tiff.metadata import SampleMeaning, axes_of, orientation_of, read_channel_names
from ommatid.io.formats.tiff.sizes import read_calibration

# The kinds of series that tifffile guesses from the pages alone.
_PLAIN_KINDS = ("generic", "uniform")


def read_tiff(path: Path, *, by_page: bool) -> FileParts[Stored]:
    """Read one part with all planes, or a part for each page where they differ in size or type.

    With ``by_page``, pages that differ only in their pixel size or their channels' names are kept apart too.
    """
    with tifffile.TiffFile(path) as file:
        return read_pieces(file, main_pieces(file, path), path, by_page=by_page)


def read_pieces(file: Any, pieces: list[Any], path: Path, *, by_page: bool) -> FileParts[Stored]:
    """Do as `read_tiff` does, with the `main_pieces` of a file that is open."""
    if len({_form(piece, by_page) for piece in pieces}) == 1 and _are_described_alike(file, pieces, by_page):
        return FileParts(1, [_read_stacked(file, pieces, path)])
    return FileParts(len(pieces), _read_apart(path))


def _read_apart(path: Path) -> Iterator[Stored]:
    with reading(path), tifffile.TiffFile(path) as file:
        for piece in main_pieces(file, path):
            yield _read_stacked(file, [piece], path)


def _form(piece: Any, with_resolution: bool) -> tuple[Any, ...]:
    page = piece.keyframe
    form = (piece.shape, piece.dtype, page.photometric, orientation_of(page))
    return (*form, page.resolution, page.resolutionunit) if with_resolution else form


def _are_described_alike(file: Any, pieces: list[Any], by_page: bool) -> bool:
    """Say whether the images of an OME file may share one pixel size and one set of channels."""
    if not (file.is_ome and by_page):
        return True
    descriptions = [
        (read_calibration(file, piece), read_channel_names(file, piece, piece.sizes.get("channel", 1)))
        for piece in pieces
    ]
    return all(description == descriptions[0] for description in descriptions)


def _read_stacked(file: Any, pieces: list[Any], path: Path) -> Stored:
    first = pieces[0]
    page = first.keyframe
    samples = SampleMeaning.of(file, page, path)
    if len(pieces) == 1:
        check_size(path, first.shape, first.dtype.itemsize)
        pixels, axes = in_order(first.asarray(), axes_of(file, first))
    else:
        check_size(path, (len(pieces), *first.shape), first.dtype.itemsize)
        pixels = np.empty((len(pieces), *first.shape), first.dtype)
        for plane, piece in zip(pixels, pieces, strict=True):
            plane[...] = piece.asarray()
        pixels, axes = in_order(pixels, "I" + first.axes)

    names = read_channel_names(file, first, pixels.shape[axes.index("C")]) if "C" in axes else ()
    orientation = orientation_of(page)
    pixels = upright(pixels, axes, orientation)
    calibration = read_calibration(file, first)
    if file.is_ome and any(read_calibration(file, piece) != calibration for piece in pieces[1:]):
        # A stack has one pixel size, and none is better than a wrong one.
        calibration = Calibration(ome={})
    return samples.interpret(Image(pixels, axes, "TIFF", calibration, channel_names=names, orientation=orientation))


def main_pieces(file: Any, path: Path) -> list[Any]:
    """Return the series or pages that hold the picture at full size, in order. They must all be there.

    Thumbnails, labels, pyramids and masks of valid pixels are left out.
    """
    pages = list(file.pages)
    _check_whole(file, pages, path)
    series = file.series
    if series[0].kind in ("svs", "ndpi", "qpi", "bif", "philips"):
        return series[:1]

    if series[0].kind in _PLAIN_KINDS:
        pieces = [page.aspage() for page in pages]
        # Those that tifffile took for a pyramid's levels are pages of their own, unless they are tiled.
        is_pyramid = len(series[0].levels) > 1 and series[0].keyframe.is_tiled
        are_alike = len({_form(piece, with_resolution=True) for piece in pieces}) == 1
        if is_pyramid or are_alike:
            pieces = series
    else:
        pieces = series
        if series[0].kind == "ome" and any(page is None for piece in series for page in piece):
            raise InputError(f"{path} is one of a set of files, and others are missing; put them in its folder")
    full_size = [piece for piece in pieces if not (piece.keyframe.is_reduced or piece.keyframe.is_mask)]
    return full_size or pieces


def _check_whole(file: Any, pages: list[Any], path: Path) -> None:
    if not pages:
        raise truncated(path)
    # The last page that could be read must not point to another.
    file.filehandle.seek(file.pages.next_page_offset)
    (next_page,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))

    ends = [max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) for page in pages]
    if file.is_imagej and len(pages) == 1:
        # A large ImageJ stack has only one page's tags, and all planes in a row after it.
        planes = file.imagej_metadata.get("images", 1)
        ends.append(pages[0].dataoffsets[0] + planes * sum(pages[0].databytecounts))
    if next_page or max(ends) > file.filehandle.size:
        raise truncated(path)
