"""Reading a whole file, and taking its values as those of an image, a mask or labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import Image, with_axes
from ommatid.io.formats.failures import check_size
from ommatid.io.formats.reading import read_parts
from ommatid.io.formats.stored import (
    Stored,
    alpha_as_channel,
    as_grey,
    colours_as_planes,
    has_channel_for_alpha,
    merge_equal_colours,
    shown,
    without_alpha,
)
from ommatid.io.paths import PathLike

Partner = Image | np.ndarray | PathLike


def as_shown(stored: Stored, axes: str | None, source: object) -> Image:
    """Return what `read_stack` makes of stored pixels."""
    names_every_axis = axes is not None and len(axes) == stored.image.pixels.ndim
    if stored.planar and names_every_axis and str(axes).upper().endswith("YX"):
        return with_axes(shown(colours_as_planes(stored)), axes, source)
    if stored.alpha and names_every_axis and str(axes).upper().endswith("C"):
        return with_axes(shown(replace(stored, alpha=False)), axes, source)
    if axes is None and has_channel_for_alpha(stored):
        return shown(alpha_as_channel(stored))
    image = shown(stored)
    # Equal colours may be what the user names as equal channels or planes.
    if names_every_axis and image.pixels.ndim == stored.image.pixels.ndim:
        return merge_equal_colours(with_axes(image, axes, source))
    return with_axes(merge_equal_colours(image), axes, source)


def read_mask(path: PathLike, image: Partner | None = None) -> Image:
    """Read a mask from its stored values, not from how they are shown.

    Parameters
    ----------
    path : str or path-like
        The file.
    image : Image, ndarray, str or path-like, optional
        The image whose size the mask must have.

    Returns
    -------
    Image
        Of bool: true above half the maximum of alpha, if that varies, or else of the brightest colour.

    Raises
    ------
    InputError
        If `read_stack` refuses the file, or the sizes differ.
    """
    mask, opacity = without_alpha(read_whole(Path(path)))
    if opacity is not None:
        mask = as_grey(mask, opacity)
    elif "S" in mask.axes:
        mask = as_grey(mask, mask.pixels.max(axis=-1))
    _check_same_size(mask, image, path)
    return replace(mask, pixels=mask.pixels > max(0, mask.pixels.max() / 2), palette=None)


def read_labels(path: PathLike, image: Partner | None = None) -> Image:
    """Read integer labels, which keep their stored numbers.

    Parameters
    ----------
    path : str or path-like
        The file. Colours are numbered in rising order, black being 0.
    image : Image, ndarray, str or path-like, optional
        The image whose size the labels must have.

    Returns
    -------
    Image
        Of integers.

    Raises
    ------
    InputError
        If `read_stack` refuses the file, it is a JPEG or holds fractions, or the sizes differ.
    """
    labels = as_labels(read_whole(Path(path)), path)
    _check_same_size(labels, image, path)
    return labels


def as_labels(stored: Stored, path: PathLike) -> Image:
    """Return what `read_labels` makes of stored pixels."""
    check_lossless(stored, path)
    labels = merge_equal_colours(without_alpha(stored)[0])
    pixels = labels.pixels
    if "S" in labels.axes:
        keys = pixels.astype(np.int64) @ np.array([2**32, 2**16, 1])
        labels = as_grey(labels, np.searchsorted(np.union1d(keys, [0]), keys))
    elif pixels.dtype.kind == "f" and (pixels % 1).any():
        raise InputError(f"{path} has labels that are not whole numbers; resize labels with nearest neighbours")
    elif pixels.dtype.kind in "bf":
        labels = replace(labels, pixels=pixels.astype(np.uint8 if pixels.dtype == bool else np.int64))
    return labels


def check_lossless(stored: Stored, source: object) -> None:
    """Refuse labels whose values compression has changed."""
    if stored.lossy:
        raise InputError(f"{source} is a JPEG, which changes label values; export it as PNG or TIFF")


def as_image(partner: Partner) -> Image:
    """Return the image that a mask, labels or boxes belong to."""
    if isinstance(partner, np.ndarray):
        return Image(partner, "YXS"[: partner.ndim])
    return partner if isinstance(partner, Image) else as_shown(read_whole(Path(partner)), None, partner)


def read_whole(path: Path, *, finite: bool = True, dpi: float | None = None) -> Stored:
    """Read all of a file's planes as they are stored. With ``finite``, NaN and infinity are refused."""
    parts = read_parts(path, by_page=False, finite=finite, dpi=dpi)
    pages = iter(parts.items)
    first = next(pages)
    if parts.length == 1:
        return first

    like = first.image.pixels
    check_size(path, (parts.length, *like.shape), like.itemsize)
    pixels = np.empty((parts.length, *like.shape), like.dtype)
    pixels[0] = like
    for number, page in enumerate(pages, 1):
        if (page.image.pixels.shape, page.image.pixels.dtype, page.white) != (like.shape, like.dtype, first.white):
            raise InputError(f"{path} holds images that differ in size or type; save them as separate files")
        pixels[number] = page.image.pixels
    return replace(first, image=replace(first.image, pixels=pixels, axes="I" + first.image.axes))


def _check_same_size(image: Image, partner: Partner | None, path: PathLike) -> None:
    size = image.size if partner is None else as_image(partner).size
    if image.size != size:
        raise InputError(
            f"{path} has the size {image.size[1]}x{image.size[0]} but its image is {size[1]}x{size[0]}; "
            "crop or re-export it"
        )
