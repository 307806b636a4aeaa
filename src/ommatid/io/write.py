"""Writing images. The suffix names the format."""

import io
import struct
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import PIL.Image
import PIL.PngImagePlugin

from ommatid.errors import InputError
from ommatid.images.image import Image
from ommatid.io.formats.mrc import write_mrc
from ommatid.io.formats.nifti import write_nifti
from ommatid.io.formats.tiff.writing import write_tiff
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import VOLUME_FORMATS, PathLike, suffix_of

FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".webp": "WEBP",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
} | VOLUME_FORMATS
_METRES_AN_INCH = 0.0254
# A PNG's signature and header chunk, after which its pixel size may stand.
_PNG_HEADER_BYTES = 33


class _PictureFormat(NamedTuple):
    types: tuple[str, ...]
    largest_side: int
    largest_dpi: float
    options: dict[str, Any]


_PICTURE_FORMATS = {
    "PNG": _PictureFormat(("bool", "uint8", "uint16"), 2**31 - 1, (2**31 - 1) * _METRES_AN_INCH, {"compress_level": 3}),
    "BMP": _PictureFormat(("bool", "uint8"), 2**31 - 1, (2**31 - 1) * _METRES_AN_INCH, {}),
    "WEBP": _PictureFormat(("bool", "uint8"), 16383, 0, {"lossless": True}),
    "JPEG": _PictureFormat(("bool", "uint8"), 65500, 65535, {"quality": 95}),
}


def holds(suffix: str, dtype: np.dtype | str, axes: str) -> bool:
    """Whether the format that ``suffix`` names can hold such pixels."""
    file_format = FORMATS.get(suffix.lower())
    if file_format in _PICTURE_FORMATS:
        return np.dtype(dtype).name in _PICTURE_FORMATS[file_format].types and axes in ("YX", "YXS")
    if file_format == "NIFTI":
        return not ({"I", "Z"} <= set(axes) or {"C", "S"} <= set(axes))
    if file_format == "MRC":
        return len(axes) <= 4 and not {"C", "S"} & set(axes)
    return file_format == "TIFF"


def check_format(path: Path, dtype: np.dtype | str, axes: str) -> None:
    """Refuse a name whose format is unknown or would lose something."""
    if suffix_of(path) not in FORMATS:
        raise InputError(f"{path} names no format that ommatid writes; end it with one of {', '.join(FORMATS)}")
    if not holds(suffix_of(path), dtype, axes):
        raise InputError(f"{path} cannot hold {np.dtype(dtype).name} values with axes {axes}; end it with .tif")


def write_image(path: PathLike, image: Image | np.ndarray) -> None:
    """Write an image. The file appears whole or not at all.

    Parameters
    ----------
    path : str or path-like
        Its suffix names the format: PNG, TIFF, BMP, WebP, JPEG, NIfTI or MRC. Missing folders are made.
    image : Image or ndarray
        An `Image` keeps its axes and its pixel size. An array of (rows, columns, 3) is RGB, and any
        other with three axes is a stack.

    Raises
    ------
    InputError
        If the format cannot hold the image's type, axes or size, or the file cannot be written.
    """
    if not isinstance(image, Image):
        image = _named_by_shape(np.asarray(image))
    check_format(Path(path), image.pixels.dtype, image.axes)
    file_format = FORMATS[suffix_of(Path(path))]
    if file_format in _PICTURE_FORMATS:
        _write_picture(path, image, file_format)
    else:
        {"TIFF": write_tiff, "NIFTI": write_nifti, "MRC": write_mrc}[file_format](path, image)


def _named_by_shape(pixels: np.ndarray) -> Image:
    if pixels.ndim not in (2, 3):
        raise InputError(f"the image has shape {pixels.shape}; give an ommatid.io.Image, which names its axes")
    if pixels.ndim == 2:
        return Image(pixels, "YX")
    return Image(pixels, "YXS" if pixels.shape[2] == 3 else "IYX")


def _write_picture(path: PathLike, image: Image, file_format: str) -> None:
    limits = _PICTURE_FORMATS[file_format]
    if max(image.size) > limits.largest_side:
        raise InputError(f"{path} cannot hold more than {limits.largest_side:,} pixels a side; end it with .tif")
    # A microscope's pixels can be too small for the format's field. No size is better than a wrong one.
    dpi = image.calibration.dpi
    if dpi and not 1 <= min(dpi) <= max(dpi) <= limits.largest_dpi:
        dpi = None

    with replacing(path) as partial:
        if image.pixels.dtype == np.uint16 and "S" in image.axes:
            partial.write_bytes(_deep_colour_png(image.pixels, dpi))
            return
        picture = PIL.Image.fromarray(image.pixels)
        if image.palette is not None:
            picture.putpalette(image.palette.tobytes())
            if file_format == "JPEG":
                picture = picture.convert("RGB")
        options = limits.options | ({"dpi": dpi} if dpi else {})
        picture.save(partial, file_format, **options)


def _deep_colour_png(pixels: np.ndarray, dpi: tuple[float, float] | None) -> bytes:
    """Pillow has no mode for 16-bit colour, and imagecodecs writes no pixel size."""
    png = bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    chunk = io.BytesIO()
    if dpi:
        across, down = (round(dots / _METRES_AN_INCH) for dots in dpi)
        in_metres = 1
        PIL.PngImagePlugin.putchunk(chunk, b"pHYs", struct.pack(">IIB", across, down, in_metres))
    return png[:_PNG_HEADER_BYTES] + chunk.getvalue() + png[_PNG_HEADER_BYTES:]
