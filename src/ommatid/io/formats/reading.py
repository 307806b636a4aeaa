"""Telling an image file's format from its content, whatever its name, and reading it as it is stored."""

import logging
from dataclasses import replace
from pathlib import Path

import imagecodecs

from ommatid.errors import InputError
from ommatid.images.axes import in_order
from ommatid.images.image import Image
from ommatid.io.formats import vendors
from ommatid.io.formats.failures import check_finite_file, check_size, reading
from ommatid.io.formats.mrc import is_mrc, read_mrc
from ommatid.io.formats.nifti import read_nifti
from ommatid.io.formats.pdf import is_pdf, read_pdf
from ommatid.io.formats.pictures import frame_count, open_picture, read_picture
from ommatid.io.formats.regions import RegionReader
from ommatid.io.formats.stored import FileParts, Stored
from ommatid.io.formats.tiff.reading import read_tiff
from ommatid.io.formats.zarr.reading import open_zarr
from ommatid.io.paths import is_zarr, suffix_of, volume_format

_HEAD_BYTES = 32

# Tifffile logs the damage that the readers report. Without a handler, Python would print that too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_parts(path: Path, *, by_page: bool = True, finite: bool = True, dpi: float | None = None) -> FileParts[Stored]:
    """Read a file's content. Unless ``by_page``, a TIFF's pages are one stack if they differ only in resolution.

    With ``finite``, NaN and infinity are refused. A PDF's pages that are more than a scan are drawn at this ``dpi``.
    """
    with reading(path):
        parts = _open(path, by_page, dpi)
    return checked_parts(parts, path, finite=finite)


def checked_parts(parts: FileParts[Stored], path: Path, *, finite: bool = True) -> FileParts[Stored]:
    """Return a file's parts, each of which is refused when its turn comes if it holds no usable numbers."""
    return FileParts(parts.length, (_checked(stored, path, finite) for stored in parts.items))


def _open(path: Path, by_page: bool, dpi: float | None) -> FileParts[Stored]:
    if is_zarr(path):
        return FileParts(1, [_read_all(open_zarr(path), "ZARR")])
    if vendors.may_hold_scenes(path):
        return FileParts(1, [_read_all(vendors.open_scene(path, None), suffix_of(path)[1:].upper())])
    head = _head(path)
    if not head:
        raise InputError(f"{path} is empty; copy or export it again")
    if imagecodecs.tiff_check(head):
        return read_tiff(path, by_page=by_page)
    if kind := volume_format(path):
        return FileParts(1, [{"NIFTI": read_nifti, "MRC": read_mrc}[kind](path)])
    if is_pdf(head):
        return read_pdf(path, dpi)
    return FileParts(1, [read_picture(path)])


def _read_all(reader: RegionReader, format_name: str) -> Stored:
    check_size(reader.path, reader.array.shape, reader.describe().dtype.itemsize)
    pixels, axes = in_order(reader.array[(slice(None),) * len(reader.axes)], reader.axes)
    return Stored(Image(pixels, axes, format_name, reader.calibration, channel_names=reader.channel_names))


def _checked(stored: Stored, path: Path, finite: bool) -> Stored:
    pixels = stored.image.pixels
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{path} holds {pixels.dtype} values; save it with integers or floats")
    if finite:
        check_finite_file(pixels, path)
    return replace(stored, image=replace(stored.image, name=path.name))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def is_image_file(path: Path) -> bool:
    """Say whether, by its header, a file is TIFF, DICOM, a map of EMDB's or one of the everyday formats."""
    try:
        if not path.is_file():
            return False
        if suffix_of(path) == ".map":
            return is_mrc(path)
        if not (imagecodecs.tiff_check(_head(path)) or vendors.is_dicom(path)):
            open_picture(path).close()
    except (OSError, ValueError):
        return False
    return True


def needs_tiff(path: Path, most_pixels: int | None = None) -> bool:
    """Say whether, by its header, a file may hold several planes or more pixels than that. A bad one does not."""
    if is_zarr(path) or volume_format(path) or vendors.may_hold_scenes(path):
        return True
    try:
        head = _head(path)
        if imagecodecs.tiff_check(head) or is_pdf(head):
            return True
        with open_picture(path) as picture:
            return frame_count(picture) > 1 or (
                most_pixels is not None and picture.width * picture.height > most_pixels
            )
    except (OSError, ValueError, EOFError):
        return False
