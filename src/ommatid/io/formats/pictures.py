"""Reading the everyday formats, through Pillow. It cuts deep colour to 8 bits, so that is decoded apart."""

import re
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageSequence

from ommatid.images.calibration import Calibration
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_size
from ommatid.io.formats.stored import Stored, is_transposed, upright

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")
_ORIENTATION_TAG = 274
# Where a PNG's header has its bits a sample.
_PNG_DEPTH_BYTE = 24
# After the kind, the width and the height comes the largest value. Comments may stand anywhere between.
_PNM_HEADER = re.compile(rb"P[2356](?:(?:\s|#.*\n)+(\d+)){3}\s")
_PNM_HEADER_BYTES = 4096


def open_picture(path: Path) -> PIL.Image.Image:
    """Read the header. Pillow's limit is below a stitched scan's size, so `check_size` stands in for it."""
    limit = PIL.Image.MAX_IMAGE_PIXELS
    PIL.Image.MAX_IMAGE_PIXELS = None
    try:
        return PIL.Image.open(path, formats=FORMATS)
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = limit


def frame_count(picture: PIL.Image.Image) -> int:
    """Count a picture's frames. The further frames of a camera's JPEG are previews, and do not count."""
    return 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)


def read_picture(path: Path) -> Stored:
    """Read a file in one of `FORMATS`, with all its frames."""
    with path.open("rb") as file:
        head = file.read(_PNM_HEADER_BYTES)
    with open_picture(path) as picture:
        file_format = "JPEG" if picture.format == "MPO" else str(picture.format)
        maximum = _stated_maximum(picture, head)
        frames = frame_count(picture)
        shape = (picture.height, picture.width) if frames == 1 else (frames, picture.height, picture.width)
        check_size(path, shape, len(picture.getbands()) * (2 if maximum > 255 else 1))

        palette = None
        if frames > 1:
            pixels = np.stack([np.asarray(frame.convert("RGB")) for frame in PIL.ImageSequence.Iterator(picture)])
            maximum = 255
        elif picture.mode == "P":
            pixels, palette = np.asarray(picture), palette_of(picture)
        else:
            pixels = _stored_values(picture, path, head, maximum)

        axes = "IYXS" if frames > 1 else "YXS"[: pixels.ndim]
        orientation = picture.getexif().get(_ORIENTATION_TAG, 1)
        pixels = upright(pixels, axes, orientation)
        opacity = keyed_opacity(picture) if frames == 1 and pixels.dtype == np.uint8 else None
        image = Image(pixels, axes, file_format, _calibration(picture, orientation), palette, orientation=orientation)
    return Stored(
        image,
        alpha="S" in axes and pixels.shape[-1] in (2, 4),
        maximum=None if maximum in (255, 65535) else maximum,
        lossy=file_format == "JPEG",
        keyed_opacity=None if opacity is None else upright(opacity, "YX", orientation),
    )


def keyed_opacity(picture: PIL.Image.Image) -> np.ndarray | None:
    """Return each pixel's opacity, if the picture makes some colours or entries of its palette transparent."""
    return np.asarray(picture.convert("RGBA"))[..., 3] if "transparency" in picture.info else None


def _stated_maximum(picture: PIL.Image.Image, head: bytes) -> int:
    """Return the value that stands for white, as far as the header tells."""
    if picture.format == "PNG" and picture.mode not in ("1", "P"):
        return 2 ** head[_PNG_DEPTH_BYTE] - 1
    header = _PNM_HEADER.match(head)
    return int(header[1]) if header else 255


def _stored_values(picture: PIL.Image.Image, path: Path, head: bytes, maximum: int) -> np.ndarray:
    in_colour = picture.mode in ("RGB", "RGBA")
    if picture.format == "PNG" and maximum > 255:
        return imagecodecs.png_decode(path.read_bytes())
    if picture.format == "JPEG2000" and in_colour:
        return imagecodecs.jpeg2k_decode(path.read_bytes())
    if head.startswith(b"P6") and maximum > 255 and (header := _PNM_HEADER.match(head)):
        values = np.fromfile(path, ">u2", picture.height * picture.width * 3, offset=header.end())
        return values.reshape(picture.height, picture.width, 3).astype(np.uint16)

    pixels = pixels_of(picture)
    if picture.mode == "I":
        pixels = pixels.astype(np.uint16)  # Pillow widens 16-bit PGM to 32 bits.
    if maximum not in (255, 65535):
        # Pillow has stretched the values to their type's range, which loses none.
        pixels = np.rint(pixels * (maximum / np.iinfo(pixels.dtype).max)).astype(pixels.dtype)
    return pixels


def pixels_of(picture: PIL.Image.Image) -> np.ndarray:
    """Return a picture without a palette, as grey or RGB with any alpha."""
    if picture.mode in ("CMYK", "YCbCr", "PA", "HSV", "LAB", "RGBX"):
        return np.asarray(picture.convert("RGB"))
    if picture.mode == "1":
        # Pillow stores True as 255, which NumPy's logic does not expect.
        return np.asarray(picture).view(np.uint8) > 0
    return np.asarray(picture)


def palette_of(picture: PIL.Image.Image) -> np.ndarray:
    """Return a palette picture's colours, filled up to (256, 3)."""
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(colours)] = colours
    return palette


def _calibration(picture: PIL.Image.Image, orientation: int) -> Calibration:
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    if not (across > 0 and down > 0):
        return Calibration()
    return Calibration((down, across) if is_transposed(orientation) else (across, down))
