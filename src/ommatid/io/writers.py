"""Writing images. The suffix names the format."""

import io
import struct
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import tifffile

from ommatid.errors import InputError
from ommatid.io.image import Image
from ommatid.io.outputs import PathLike, replacing

FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".webp": "WEBP",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "WEBP": {"lossless": True},
    "JPEG": {"quality": 95},
}


def holds(suffix: str, dtype: np.dtype | str, axes: str) -> bool:
    """Whether the format that ``suffix`` names can hold such pixels."""
    kind = FORMATS.get(suffix.lower())
    types = ("bool", "uint8", "uint16") if kind == "PNG" else ("bool", "uint8")
    return kind == "TIFF" or (kind is not None and np.dtype(dtype).name in types and axes in ("YX", "YXS"))


def check_format(path: Path, dtype: np.dtype | str, axes: str) -> None:
    """Refuse a name whose format is unknown or would lose something."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} names no format that ommatid writes; end it with one of {', '.join(FORMATS)}")
    if not holds(path.suffix, dtype, axes):
        raise InputError(f"{path} cannot hold {np.dtype(dtype).name} values with axes {axes}; end it with .tif")


def write_image(path: PathLike, image: Image | np.ndarray) -> None:
    """Write an `Image` with its axes and pixel size, or a grey or RGB array. The file appears whole or not at all."""
    path = Path(path)
    if not isinstance(image, Image):
        image = Image(image, "YX" if image.ndim == 2 else "YXS" if image.shape[2] == 3 else "IYX")
    check_format(path, image.pixels.dtype, image.axes)
    kind = FORMATS[path.suffix.lower()]
    with replacing(path) as partial:
        if kind == "TIFF":
            tifffile.imwrite(partial, image.pixels, **tiff_options(image))
        elif image.pixels.dtype == np.uint16 and "S" in image.axes:  # Pillow has no such mode.
            partial.write_bytes(_with_dpi(bytes(imagecodecs.png_encode(np.ascontiguousarray(image.pixels))), image))
        else:
            picture = PIL.Image.fromarray(image.pixels)
            if image.palette is not None:
                picture.putpalette(image.palette.tobytes())
            if image.palette is not None and kind == "JPEG":
                picture = picture.convert("RGB")
            dpi = {"dpi": image.calibration.dpi} if image.calibration.dpi else {}
            picture.save(partial, kind, **dpi, **_PILLOW_OPTIONS.get(kind, {}))


def _with_dpi(png: bytes, image: Image) -> bytes:
    """Insert the pixel size after the signature and the header chunk, which take 33 bytes."""
    chunk = io.BytesIO()
    if dpi := image.calibration.dpi:
        PIL.PngImagePlugin.putchunk(chunk, b"pHYs", struct.pack(">IIB", *(round(dots / 0.0254) for dots in dpi), 1))
    return png[:33] + chunk.getvalue() + png[33:]


def tiff_options(image: Image, *, tiled: bool = False) -> dict[str, Any]:
    """tifffile's arguments that keep the axes, the palette and the pixel size, in the dialect they came in."""
    size, dtype = image.calibration, image.pixels.dtype
    options: dict[str, Any] = {"photometric": "rgb" if "S" in image.axes else "minisblack"}
    metadata = {"axes": image.axes} | (size.imagej or size.ome or {})
    if size.resolution:
        options |= {"resolution": size.resolution, "resolutionunit": size.unit}
    if image.palette is not None and (np.arange(255, -1, -1) == image.palette.T).all():
        options["photometric"] = "miniswhite"
    elif image.palette is not None:
        options |= {"photometric": "palette", "colormap": image.palette.T * np.uint16(257)}
    elif "I" not in image.axes:
        imagej_holds = dtype.name in (("uint8",) if "S" in image.axes else ("uint8", "uint16", "int16", "float32"))
        if size.imagej is not None and imagej_holds and not tiled:
            return options | {"imagej": True, "metadata": metadata, "truncate": image.pixels.nbytes > 2**32 - 2**26}
        options["ome"] = size.ome is not None and dtype.name not in ("int64", "uint64", "float16")
    big = image.pixels.nbytes > 2**31
    return options | {"metadata": metadata, "compression": "zlib", "compressionargs": {"level": 1}, "bigtiff": big}
