"""Telling an image file's format from its content, whatever its name, and reading it as it is stored."""

import logging
from dataclasses import replace
from pathlib import Path

import imagecodecs

from ommatid.errors import InputError
from ommatid.images.axes import in_order
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_finite_file, check_size, reading
from ommatid.io.formats.mrc import read_mrc
from ommatid.io.formats.nifti import read_nifti
from ommatid.io.formats.pdf import is_pdf, read_pdf
from ommatid.io.formats.pictures import frame_count, open_picture, read_picture
from ommatid.io.formats.stored import Parts, Stored
from ommatid.io.formats.tiff.reading import read_tiff
from ommatid.io.formats.zarr.reading import open_zarr
from ommatid.io.paths import VOLUME_FORMATS, is_zarr, suffix_of

_HEAD_BYTES = 32

# Tifffile logs the damage that the readers report. Without a handler, Python would print that too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_parts(path: Path, *, by_page: bool = True, finite: bool = True) -> Parts[Stored]:
    """A file's content. Unless ``by_page``, a TIFF's pages are one stack if they differ only in resolution.

    With ``finite``, NaN and infinity are refused.
    """
    with reading(path):
        parts = _open(path, by_page)
    return Parts(parts.length, (_checked(stored, path, finite) for stored in parts.items))


def _open(path: Path, by_page: bool) -> Parts[Stored]:
    if is_zarr(path):
        return Parts(1, [_read_zarr(path)])
    head = _head(path)
    if not head:
        raise InputError(f"{path} is empty; copy or export it again")
    if imagecodecs.tiff_check(head):
        return read_tiff(path, by_page=by_page)
    if suffix_of(path) in VOLUME_FORMATS:
        return Parts(1, [{"NIFTI": read_nifti, "MRC": read_mrc}[VOLUME_FORMATS[suffix_of(path)]](path)])
    if is_pdf(head):
        return read_pdf(path)
    return Parts(1, [read_picture(path)])


def _read_zarr(path: Path) -> Stored:
    source = open_zarr(path)
    check_size(path, source.array.shape, source.array.dtype.itemsize)
    pixels, axes = in_order(source.array[...], source.axes)
    return Stored(Image(pixels, axes, "ZARR", source.calibration, channel_names=source.channel_names))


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
    """Whether, by its header, a file is a TIFF or one of the everyday formats."""
    try:
        if not path.is_file():
            return False
        if not imagecodecs.tiff_check(_head(path)):
            open_picture(path).close()
    except (OSError, ValueError):
        return False
    return True


def needs_tiff(path: Path, most_pixels: int | None = None) -> bool:
    """Whether, by its header, a file may hold several planes or more pixels than that. A bad one does not."""
    if is_zarr(path) or suffix_of(path) in VOLUME_FORMATS:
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
