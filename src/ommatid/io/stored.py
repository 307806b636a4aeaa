"""A file's pixels as they are stored, and how palettes and the like turn them into what is shown."""

from dataclasses import dataclass, replace

import numpy as np

from ommatid.io.image import Image

# For each EXIF and TIFF orientation: whether to transpose, then to flip the rows, then the columns.
_ORIENTATIONS = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


@dataclass(frozen=True)
class Stored:
    """``alpha``: the last colour is opacity. ``white``: the value that min-is-white shows as black."""

    image: Image
    alpha: bool = False
    white: int | None = None
    lossy: bool = False


def upright(pixels: np.ndarray, axes: str, orientation: int) -> np.ndarray:
    """Undo an orientation tag."""
    transpose, flip_rows, flip_columns = _ORIENTATIONS.get(orientation, (0, 0, 0))
    y, x = axes.index("Y"), axes.index("X")
    return np.flip(pixels.swapaxes(y, x) if transpose else pixels, (y,) * flip_rows + (x,) * flip_columns)


def as_grey(image: Image, pixels: np.ndarray) -> Image:
    return replace(image, pixels=pixels, axes=image.axes.replace("S", ""))


def without_alpha(stored: Stored) -> tuple[Image, np.ndarray | None]:
    """The image, and its opacity if that varies."""
    if not stored.alpha:
        return stored.image, None
    colours, opacity = stored.image.pixels[..., :-1], stored.image.pixels[..., -1]
    image = as_grey(stored.image, colours[..., 0]) if colours.shape[-1] == 1 else replace(stored.image, pixels=colours)
    return image, opacity if opacity.min() != opacity.max() else None


def shown(stored: Stored) -> Image:
    """With any palette or min-is-white applied, and without alpha."""
    image = without_alpha(stored)[0]
    if image.palette is not None:
        indices = image.pixels.view(np.uint8) if image.pixels.dtype == bool else image.pixels
        image = replace(image, pixels=image.palette[indices], axes=image.axes + "S", palette=None)
    elif stored.white is not None:
        image = replace(image, pixels=~image.pixels if image.pixels.dtype == bool else stored.white - image.pixels)
    return image
