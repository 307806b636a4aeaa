"""Reading the everyday formats, through Pillow. It cuts 16-bit PNG to 8 bits, so imagecodecs decodes that."""

from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageSequence

from ommatid.io.image import Calibration, Image, check_size
from ommatid.io.stored import Stored, upright

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")
_ORIENTATION_TAG, _PNG_BIT_DEPTH = 274, 24


def open_picture(path: Path) -> PIL.Image.Image:
    """Read the header. Pillow's limit is below a stitched scan's size, so `check_size` stands in for it."""
    limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
    try:
        return PIL.Image.open(path, formats=FORMATS)
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = limit


def frame_count(file: PIL.Image.Image) -> int:
    """The further frames of a camera's JPEG are previews, and do not count."""
    return 1 if file.format == "MPO" else getattr(file, "n_frames", 1)


def read_picture(path: Path, head: bytes) -> Stored:
    with open_picture(path) as file:
        kind = "JPEG" if file.format == "MPO" else str(file.format)
        frames = frame_count(file)
        deep = kind == "PNG" and head[_PNG_BIT_DEPTH] == 16
        check_size(path, (frames, file.height, file.width)[frames == 1 :], len(file.getbands()) * (1 + deep))
        palette = None
        if deep:
            pixels = imagecodecs.png_decode(path.read_bytes())
        elif frames > 1:
            pixels = np.stack([np.asarray(frame.convert("RGB")) for frame in PIL.ImageSequence.Iterator(file)])
        elif file.mode == "P":
            pixels, palette = np.asarray(file), np.zeros((256, 3), np.uint8)
            colours = np.reshape(file.getpalette() or [], (-1, 3))
            palette[: len(colours)] = colours
        else:
            pixels = np.asarray(file.convert("RGB") if file.mode in ("CMYK", "YCbCr", "PA") else file)
            # Pillow widens 16-bit PGM to 32 bits, and stores True as 255.
            pixels = (
                pixels.astype(np.uint16)
                if file.mode == "I"
                else pixels.view(np.uint8) > 0
                if file.mode == "1"
                else pixels
            )
        axes = "I" * (frames > 1) + "YX" + "S" * (pixels.ndim > 2)
        orientation = file.getexif().get(_ORIENTATION_TAG, 1)
        dpi = file.info.get("dpi", (0, 0))[:: -1 if orientation > 4 else 1]
        size = Calibration((float(dpi[0]), float(dpi[1])) if min(dpi) > 0 else None)
        image = Image(upright(pixels, axes, orientation), axes, kind, size, palette)
        return Stored(image, alpha="S" in axes and pixels.shape[-1] in (2, 4), lossy=kind == "JPEG")
