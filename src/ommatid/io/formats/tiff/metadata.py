"""What a TIFF's tags say about its pixels: their meaning, their channels' names and how they are shown."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from ommatid.errors import InputError
from ommatid.images.axes import in_order
from ommatid.images.display import IMAGEJ_ENTRIES, Display, is_look_up_table
from ommatid.images.image import Image
from ommatid.io.formats.stored import Stored
from ommatid.io.formats.tiff.ome import ome_pixels

_COLOURS = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
# The decoders of these give RGB by themselves.
_CONVERT_YCBCR = (*_JPEG, COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG2000, COMPRESSION.JPEG_2000_LOSSY)


@dataclass(frozen=True, eq=False)
class SampleMeaning:
    """What the samples of a page mean. It can interpret any region of that page."""

    photometric: int
    has_alpha: bool
    bits: int
    palette: np.ndarray | None
    is_ycbcr: bool
    lossy: bool
    planar: bool
    tiled: bool

    @classmethod
    def of(cls, file: Any, page: Any, path: Path) -> "SampleMeaning":
        """Read the meaning of the samples from a page's tags. Refuse colours that cannot be made RGB."""
        is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _CONVERT_YCBCR
        if page.photometric in _LAB or (is_ycbcr and page.dtype != np.uint8):
            raise InputError(f"{path} holds {page.photometric.name} colours; save it as RGB")
        colours = _COLOURS.get(page.photometric, 1)
        # A fourth sample that the file says nothing about is alpha. One that it calls unspecified is data.
        is_declared = any(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples)
        has_alpha = page.samplesperpixel == colours + 1 and (is_declared or (colours > 1 and not page.extrasamples))
        return cls(
            photometric=page.photometric,
            has_alpha=has_alpha,
            bits=page.bitspersample,
            palette=_palette(file, page),
            is_ycbcr=is_ycbcr,
            lossy=page.compression in _JPEG,
            planar=page.planarconfig == PLANARCONFIG.SEPARATE,
            tiled=page.is_tiled,
        )

    def interpret(self, image: Image) -> Stored:
        """Return the meaning of an image whose axes are in order."""
        pixels = image.pixels
        axes = image.axes
        alpha = self.has_alpha and "S" in axes
        if "S" in axes:
            if pixels.shape[-1] != _COLOURS.get(self.photometric, 1) + alpha and "C" not in axes:
                pixels, axes = in_order(pixels, axes.replace("S", "C"))
            elif self.photometric == PHOTOMETRIC.SEPARATED:
                pixels, alpha = _cmyk_to_rgb(pixels), False
            elif self.is_ycbcr:
                pixels, alpha = _ycbcr_to_rgb(pixels), False

        largest = 2**self.bits - 1 if pixels.dtype.kind in "bu" else None
        return Stored(
            replace(image, pixels=pixels, axes=axes, palette=self.palette),
            alpha=alpha,
            maximum=largest if pixels.dtype == np.uint8 and self.bits in (2, 4) else None,
            white=largest if self.photometric == PHOTOMETRIC.MINISWHITE else None,
            lossy=self.lossy,
            planar=self.planar and "S" in axes,
            tiled=self.tiled,
        )


def _palette(file: Any, page: Any) -> np.ndarray | None:
    if page.photometric != PHOTOMETRIC.PALETTE:
        return None
    # The standard asks for 16 bits a colour, but some programs write 8.
    colours = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    # ImageJ saves its look-up tables, which are only ways to show grey, as it saves true palettes.
    if file.is_imagej and is_look_up_table(colours):
        return None
    return np.pad(colours, [(0, max(0, 256 - len(colours))), (0, 0)])


def _cmyk_to_rgb(pixels: np.ndarray) -> np.ndarray:
    full = np.iinfo(pixels.dtype).max
    not_black = 1 - pixels[..., 3:4] / full
    return np.rint((full - pixels[..., :3]) * not_black).astype(pixels.dtype)


def _ycbcr_to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Convert to RGB by TIFF's default coefficients, which are JPEG's."""
    luminance = pixels[..., 0].astype(np.float32)
    blue = luminance + 1.772 * (pixels[..., 1] - np.float32(128))
    red = luminance + 1.402 * (pixels[..., 2] - np.float32(128))
    green = (luminance - 0.299 * red - 0.114 * blue) / 0.587
    return np.rint(np.stack([red, green, blue], axis=-1)).clip(0, 255).astype(np.uint8)


def axes_of(file: Any, piece: Any) -> str:
    """ImageJ calls any stack's planes slices. Those that have an interval in time, and no spacing, are frames."""
    entries = (file.imagej_metadata or {}) if file.is_imagej else {}
    is_timed = "spacing" not in entries and not entries.keys().isdisjoint({"finterval", "fps"})
    return piece.axes.replace("Z", "T") if is_timed and "T" not in piece.axes else piece.axes


def orientation_of(page: Any) -> int:
    """Return the page's orientation tag. 1 is upright."""
    return int(page.tags.valueof("Orientation", 1))


def read_channel_names(file: Any, piece: Any, count: int) -> tuple[str, ...]:
    """Return the names of the ``count`` channels of one of a file's series, if it names them all."""
    names: list[Any] = []
    if file.is_ome:
        names = [channel.get("Name") for channel in ome_pixels(file, piece).iterfind("{*}Channel")]
    elif file.is_imagej:
        # There is a label for each plane, and channels vary fastest.
        names = _as_list(file.imagej_metadata.get("Labels"))[:count]
    elif file.is_shaped:
        names = _as_list(file.shaped_metadata[0].get("channel_names"))
    if len(names) != count or any(name in (None, "") for name in names):
        return ()
    return tuple(str(name).splitlines()[0] for name in names)


def read_display(path: Path) -> Display | None:
    """Return a file's colour tables and display ranges. None unless it is a TIFF."""
    try:
        file = tifffile.TiffFile(path)
    except (tifffile.TiffFileError, OSError):
        return None
    with file:
        entries = (file.imagej_metadata or {}) if file.is_imagej else {}
        colour_map = file.pages.first.colormap if file.is_imagej else None
        channels = ome_pixels(file, None).findall("{*}Channel") if file.is_ome else []
        colours = [channel.get("Color", "") for channel in channels]
        return Display(
            {key: entries[key] for key in IMAGEJ_ENTRIES if key in entries},
            colour_map if colour_map is not None and colour_map.shape == (3, 256) else None,
            list(map(int, colours)) if all(colour.lstrip("-").isdigit() for colour in colours) else (),
        )


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
