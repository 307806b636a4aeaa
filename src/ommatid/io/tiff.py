"""Reading TIFF, through tifffile. It returns what is left of a truncated file, so wholeness is checked here."""

import struct
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ommatid.errors import InputError
from ommatid.io.image import Calibration, Image, check_size, in_order, truncated
from ommatid.io.stored import Stored, upright

_IMAGEJ_KEPT = ("unit", "yunit", "zunit", "spacing", "finterval", "fps", "tunit")
_OME_KEPT = [
    name + unit
    for name in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
    for unit in ("", "Unit")
]
_MIN_IS_WHITE, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 2, 3, 5, 6


def read_tiff(path: Path) -> Stored:
    with tifffile.TiffFile(path) as file:
        parts = whole_series(file, path)
        first, page = parts[0], parts[0].keyframe
        check_size(path, (len(parts), *first.shape)[len(parts) == 1 :], first.dtype.itemsize)
        pixels, axes = first.asarray(), first.axes
        if len(parts) > 1:
            pixels = np.stack([pixels, *(part.asarray() for part in parts[1:])])
            axes = "I" + axes
        pixels, axes = in_order(pixels, axes)
        orientation = page.tags.valueof("Orientation", 1)
        image = Image(upright(pixels, axes, orientation), axes, "TIFF", calibration(file, orientation > 4))
        return interpreter(file, page)(image)


def interpreter(file: Any, page: Any) -> Callable[[Image], Stored]:
    """A function that says what the samples of this page, or of any region of it, mean."""
    colours, palette = {_RGB: 3, _YCBCR: 3, _CMYK: 4}.get(page.photometric, 1), None
    if page.photometric == _PALETTE and not file.is_imagej:  # ImageJ's are only ways to show grey.
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)

    def interpret(image: Image) -> Stored:
        pixels, axes = image.pixels, image.axes
        alpha = "S" in axes and pixels.shape[-1] == colours + 1 and (colours > 1 or any(page.extrasamples))
        if "S" in axes and pixels.shape[-1] != colours + alpha and "C" not in axes:
            pixels, axes = in_order(pixels, axes.replace("S", "C"))
        elif page.photometric == _CMYK:
            top, alpha = np.iinfo(pixels.dtype).max, False
            pixels = np.rint((top - pixels[..., :3]) * (1 - pixels[..., 3:4] / top)).astype(pixels.dtype)
        white = 2**page.bitspersample - 1 if page.photometric == _MIN_IS_WHITE and pixels.dtype.kind in "bu" else None
        return Stored(
            replace(image, pixels=pixels, axes=axes, palette=palette), alpha, white, page.compression in (6, 7)
        )

    return interpret


def whole_series(file: Any, path: Path) -> list[Any]:
    """The file's full-size series, which must all be there and be of one size."""
    pages, size = list(file.pages), file.filehandle.size
    if not pages:
        raise truncated(path)
    file.filehandle.seek(file.pages.next_page_offset)
    further = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]
    ends = [max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) for page in pages]
    if file.is_imagej and len(pages) == 1:
        ends.append(pages[0].dataoffsets[0] + file.imagej_metadata.get("images", 1) * sum(pages[0].databytecounts))
    if further or max(ends) > size:
        raise truncated(path)
    parts = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    if len({(part.shape, part.dtype) for part in parts}) > 1:
        raise InputError(f"{path} holds images that differ in size or type; save them as separate files")
    return parts


def calibration(file: Any, transposed: bool) -> Calibration:
    page = file.pages.first
    resolution = page.resolution[:: -1 if transposed else 1] if "XResolution" in page.tags else None
    imagej = (
        {key: value for key, value in file.imagej_metadata.items() if key in _IMAGEJ_KEPT} if file.is_imagej else None
    )
    ome = None
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        entries = (images[0] if isinstance(images, list) else images)["Pixels"]
        ome = {key: entries[key] for key in _OME_KEPT if key in entries}
    return Calibration(resolution if resolution and all(resolution) else None, int(page.resolutionunit), imagej, ome)
