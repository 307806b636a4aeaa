"""The square tiles in which the page shows an image and its strokes. At level n, a pixel stands for 2^n each way."""

import io
from typing import NamedTuple

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.frame import WHOLE, Frame
from ommatid.images.tiles import Tile
from ommatid.painting.contrast import Contrast

TILE = 512
# Of channels that are not RGB. Green and magenta come first, since colour-blind readers can tell them apart.
_CHANNEL_COLOURS = np.array([(0, 1, 0), (1, 0, 1), (0, 0.6, 1), (1, 0.7, 0), (1, 0, 0), (0, 1, 1)], np.float32)


class Look(NamedTuple):
    """One ``channel``, or None for all; and what is shown as ``black`` and ``white``. Its usual range is 0 to 1."""

    channel: int | None = None
    black: float = 0.0
    white: float = 1.0


def tile_at(size: tuple[int, int], side: int, row: int, column: int) -> Tile:
    """Return the pixels of one square of a grid. Refuse one outside the image."""
    if row * side >= size[0] or column * side >= size[1]:
        raise InputError("that tile lies outside the image; reload the page")
    return slice(row * side, min(size[0], (row + 1) * side)), slice(column * side, min(size[1], (column + 1) * side))


def image_tile(plane: Frame, level: int, row: int, column: int, look: Look, contrast: Contrast) -> bytes:
    """Return a tile as BMP, which takes no time to make, and whose size is no matter within one computer."""
    pixels = plane[WHOLE][0]
    is_rgb = pixels.shape[2] == 3 and plane.info.may_be_rgb and look.channel is None
    low, high = contrast.together if is_rgb else contrast.by_channel
    if look.channel is not None:
        channel = min(look.channel, pixels.shape[2] - 1)
        pixels, low, high = pixels[..., channel, None], low[channel], high[channel]

    values = _reduced(pixels[tile_at(plane.size, TILE << level, row, column)], level)
    with np.errstate(over="ignore"):
        shown = ((values - low) / (high - low) - look.black) / max(look.white - look.black, 1e-6)
    shown = np.nan_to_num(shown.clip(0, 1))
    if shown.shape[2] > 1 and not is_rgb:
        shown = (shown @ np.resize(_CHANNEL_COLOURS, (shown.shape[2], 3))).clip(0, 1)
    shown = (255 * shown + 0.5).astype(np.uint8)
    file = io.BytesIO()
    PIL.Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown).save(file, "BMP")
    return file.getvalue()


def _reduced(pixels: np.ndarray, level: int) -> np.ndarray:
    """Return the mean of four pixels of each block, which calms fine patterns and costs the same at any level."""
    if level == 0:
        return pixels.astype(np.float32)
    some = pixels[:: 1 << (level - 1), :: 1 << (level - 1)]
    some = np.pad(some, [(0, len(some) % 2), (0, some.shape[1] % 2), (0, 0)], "edge").astype(np.float32)
    return (some[::2, ::2] + some[1::2, ::2] + some[::2, 1::2] + some[1::2, 1::2]) / 4


def label_tile(labels: np.ndarray, level: int, row: int, column: int) -> bytes:
    """Return a byte for each pixel, or nothing if none is painted. A block shows its largest, so no stroke vanishes."""
    values = labels[tile_at(labels.shape, TILE << level, row, column)]
    for _ in range(level):
        values = _larger_of_pairs(_larger_of_pairs(values).T).T
    return values.tobytes() if values.any() else b""


def _larger_of_pairs(rows: np.ndarray) -> np.ndarray:
    larger = rows[::2].copy(order="K")
    np.maximum(larger[: len(rows) // 2], rows[1::2], out=larger[: len(rows) // 2])
    return larger
