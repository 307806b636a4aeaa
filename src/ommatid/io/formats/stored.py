"""A file's pixels as they are stored, and how palettes and the like turn them into what is shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ommatid.images.axes import in_order
from ommatid.images.image import Image

# For each EXIF and TIFF orientation: whether to transpose, then to flip the rows, then the columns.
_ORIENTATIONS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}

# Of the pixels that are not wholly transparent, at least this share is opaque.
_LEAST_OPAQUE_SHARE = 0.05

T = TypeVar("T")


class FileParts(NamedTuple, Generic[T]):
    """A file's content: one part, or one for each page if they may differ in size. They are read one by one."""

    length: int
    items: Iterable[T]


@dataclass(frozen=True)
class Stored:
    """An image's numbers, and what its file says that they mean.

    Attributes
    ----------
    image : Image
        Upright.
    alpha : bool
        Whether the last colour is opacity.
    maximum : int or None
        The largest value, if that is below the type's and stands for white all the same.
    white : int or None
        For min-is-white, the value that is shown as black.
    lossy : bool
        Whether compression has changed the values.
    planar : bool
        Whether the colours were stored as planes, as a stack of three or four is by programs that do not ask.
    tiled : bool
        Whether it can also be streamed, and so must be shown by rules that need only one tile.
    keyed_opacity : ndarray or None
        Each pixel's opacity, if the file makes some colours or entries of its palette transparent.
    """

    image: Image
    alpha: bool = False
    maximum: int | None = None
    white: int | None = None
    lossy: bool = False
    planar: bool = False
    tiled: bool = False
    keyed_opacity: np.ndarray | None = None


def turns_of(orientation: int) -> tuple[bool, bool, bool]:
    """Say whether stored pixels become upright by transposing, then flipping the rows, then the columns."""
    return _ORIENTATIONS.get(orientation, (False, False, False))


def upright(pixels: np.ndarray, axes: str, orientation: int) -> np.ndarray:
    """Undo an orientation tag."""
    transpose, flip_rows, flip_columns = turns_of(orientation)
    rows = axes.index("Y")
    columns = axes.index("X")
    if transpose:
        pixels = pixels.swapaxes(rows, columns)
    if flip_rows:
        pixels = np.flip(pixels, rows)
    if flip_columns:
        pixels = np.flip(pixels, columns)
    return pixels


def is_transposed(orientation: int) -> bool:
    """Say whether an orientation tag exchanges width and height."""
    return turns_of(orientation)[0]


def as_grey(image: Image, pixels: np.ndarray) -> Image:
    """Return the image with these pixels in place of its colours."""
    return replace(image, pixels=pixels, axes=image.axes.replace("S", ""))


def merge_equal_colours(image: Image) -> Image:
    """Grey, if that is all that its colours hold."""
    if "S" not in image.axes:
        return image
    first, *others = np.moveaxis(image.pixels, -1, 0)
    if all(np.array_equal(first, other) for other in others):
        return as_grey(image, first.copy())
    return image


def colours_as_planes(stored: Stored) -> Stored:
    """Take planar colours for a stack, in the place where the file has them."""
    image = stored.image
    planes = np.moveaxis(image.pixels, -1, image.axes.index("Y"))
    # Each axis gets a letter of its own, so that all are kept. The user's names replace them.
    axes = "ITZC"[: planes.ndim - 2] + "YX"
    pixels, axes = in_order(planes, axes)
    return replace(stored, image=replace(image, pixels=pixels, axes=axes), alpha=False, planar=False)


def alpha_as_channel(stored: Stored) -> Stored:
    """Take the colours and what passes for their opacity as so many channels."""
    pixels, axes = in_order(stored.image.pixels, stored.image.axes.replace("S", "C"))
    return replace(stored, image=replace(stored.image, pixels=pixels, axes=axes), alpha=False, planar=False)


def has_channel_for_alpha(stored: Stored) -> bool:
    """Say whether a TIFF's opacity is a measurement, as in four channels that were saved without naming their axes.

    A true opacity is the same all over, or else mostly full or none.
    """
    if not stored.alpha or stored.tiled or stored.image.format != "TIFF":
        return False
    opacity = stored.image.pixels[..., -1]
    full = np.iinfo(opacity.dtype).max if opacity.dtype.kind in "ui" else 1
    return bool(
        opacity.min() != opacity.max() and np.mean(opacity == full) < _LEAST_OPAQUE_SHARE * np.mean(opacity > 0)
    )


def without_alpha(stored: Stored) -> tuple[Image, np.ndarray | None]:
    """Return the image, and its opacity if that varies."""
    if not stored.alpha:
        return stored.image, None
    colours = stored.image.pixels[..., :-1]
    opacity = stored.image.pixels[..., -1]
    image = as_grey(stored.image, colours[..., 0]) if colours.shape[-1] == 1 else replace(stored.image, pixels=colours)
    return image, opacity if opacity.min() != opacity.max() else None


def shown(stored: Stored) -> Image:
    """Return the image as it is shown: with any palette or min-is-white applied, at full scale, and without alpha."""
    image, opacity = without_alpha(stored)
    pixels = image.pixels
    if image.palette is not None:
        indices = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        pixels = image.palette[indices]
        image = replace(image, axes=image.axes + "S", palette=None)
    elif stored.white is not None:
        pixels = ~pixels if pixels.dtype == bool else stored.white - pixels
    if stored.maximum is not None and stored.image.palette is None:
        pixels = np.rint(pixels * (np.iinfo(pixels.dtype).max / stored.maximum)).astype(pixels.dtype)
    opacity = stored.keyed_opacity if opacity is None else opacity
    if opacity is not None and not stored.tiled and pixels.dtype.kind == "u":
        pixels = _on_paper(pixels, opacity)
    return replace(image, pixels=pixels)


def _on_paper(pixels: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Print on a transparent page, laid on paper. Any other picture keeps its colours, and just loses its alpha."""
    colours = pixels.reshape(*opacity.shape, -1)
    hidden = opacity == 0
    if not 0.5 <= hidden.mean() < 1:
        return pixels
    full = np.iinfo(pixels.dtype).max
    behind = colours[np.unravel_index(hidden.argmax(), hidden.shape)].astype(np.float32)
    like_behind = np.abs(colours[~hidden] - behind).mean(axis=1) < full / 8
    if like_behind.mean() < 0.1:
        return pixels

    # Without its alpha, much of the print could not be told from the page.
    paper = full if behind.mean() < full / 2 else 0
    share = opacity[..., None] / np.float32(full)
    return np.rint(share * colours + (1 - share) * paper).astype(pixels.dtype).reshape(pixels.shape)
