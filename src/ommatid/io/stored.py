"""A file's pixels as they are stored, before palettes and the like are applied."""

from dataclasses import dataclass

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
