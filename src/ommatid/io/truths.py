"""Reading what an image should become. That may be another image or labels, which is not yet known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ommatid.images.image import Image
from ommatid.io.formats.stored import Stored, as_grey, merge_equal_colours, shown, without_alpha
from ommatid.io.readers import check_lossless


class Truth(NamedTuple):
    """A truth as it is ``shown``, and as ``indexed`` values with their palette if the two differ."""

    shown: Image
    indexed: Image | None


def as_truth(stored: Stored, source: object, *, strokes: bool) -> Truth:
    """Take a file as ground truth.

    Of a transparent layer only what is painted counts, and in ``strokes`` 0 does not.
    """
    if strokes:
        check_lossless(stored, source)
    image, opacity = without_alpha(stored)
    seen = merge_equal_colours(shown(replace(stored, image=image, alpha=False, keyed_opacity=None)))
    if opacity is not None and not opacity.all():
        seen = merge_equal_colours(_painted(seen, opacity, strokes))

    palette = image.palette if image.palette is not None else _grey_palette(stored)
    if palette is None or image.pixels.dtype != np.uint8 or "S" in image.axes:
        return Truth(seen, None)
    return Truth(seen, replace(image, palette=palette))


def _painted(image: Image, opacity: np.ndarray, strokes: bool) -> Image:
    painted = opacity > 0
    paint = image.pixels[painted]
    if not strokes and (paint == paint[0]).all():
        # In a mask of one colour, the opacity is all that there is to see.
        return as_grey(image, opacity)
    pixels = image.pixels * (painted[..., None] if "S" in image.axes else painted)
    if strokes:
        # Black paint would pass for none, so it becomes the next grey.
        black = ~pixels.reshape(*painted.shape, -1).any(axis=-1)
        pixels[painted & black] = 1 / 255 if pixels.dtype.kind == "f" else 1
    return replace(image, pixels=pixels)


def _grey_palette(stored: Stored) -> np.ndarray | None:
    """Return the palette that inverts or stretches grey values as they are shown, if they are."""
    if stored.white is None and stored.maximum is None:
        return None
    values = np.arange(256, dtype=np.uint8).clip(max=min(stored.maximum or 255, 255))
    ramp = replace(stored, image=Image(values[None], "YX"), alpha=False)
    if stored.image.pixels.dtype != np.uint8:
        return None
    return shown(ramp).pixels.T.repeat(3, axis=1)
