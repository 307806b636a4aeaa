"""Read a file as an image, a stack, a mask or labels. The content tells the format, whatever the name."""

import logging
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from ommatid.errors import InputError
from ommatid.io.image import Image, axis_names, check_size, in_order, reading
from ommatid.io.ome_zarr import open_zarr
from ommatid.io.outputs import PathLike, is_zarr
from ommatid.io.pictures import frame_count, open_picture, read_picture
from ommatid.io.stored import Stored, as_grey, shown, without_alpha
from ommatid.io.tiff import read_tiff

Partner = Image | np.ndarray | PathLike

# tifffile logs the damage that the readers report. Without a handler, Python would print that too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_stack(path: PathLike, *, axes: str | None = None) -> Image:
    """Read all planes as they are shown: upright, in RGB order and in the stored type.

    Palettes and min-is-white are applied, alpha is dropped, and three equal colours become grey.
    ``axes``, such as ``"TYX"`` or ``"CYX"``, names the axes of a file that does not.
    """
    return _named(_merge_equal_colours(shown(_read(path))), axes, path)


def read_image(path: PathLike) -> Image:
    """Read one picture as `read_stack` does, and refuse a stack."""
    image = read_stack(path)
    if image.stack_shape:
        raise InputError(f"{path} is a stack of {len(image.planes())} planes; give one image")
    return image


def read_mask(path: PathLike, image: Partner | None = None) -> Image:
    """Read booleans: true above half the maximum of alpha, if that varies, or else of the brightest colour.

    Stored values count, not shown ones. ``image`` is the one whose size the mask must have.
    """
    stored = _read(path)
    mask, opacity = without_alpha(stored)
    if opacity is not None or "S" in mask.axes:
        mask = as_grey(mask, mask.pixels.max(axis=-1) if opacity is None else opacity)
    return _sized(replace(mask, pixels=mask.pixels > max(0, mask.pixels.max() / 2), palette=None), image, path)


def read_labels(path: PathLike, image: Partner | None = None) -> Image:
    """Read integer labels, which keep their stored numbers. Colours are numbered in rising order, black being 0."""
    stored = _read(path)
    if stored.lossy:
        raise InputError(f"{path} is a JPEG, which changes label values; export it as PNG or TIFF")
    labels = _merge_equal_colours(without_alpha(stored)[0])
    pixels = labels.pixels
    if "S" in labels.axes:
        keys = pixels.astype(np.int64) @ np.array([2**32, 2**16, 1])
        labels = as_grey(labels, np.searchsorted(np.union1d(keys, [0]), keys))
    elif pixels.dtype.kind == "f" and (pixels % 1).any():
        raise InputError(f"{path} has labels that are not whole numbers; resize labels with nearest neighbours")
    elif pixels.dtype.kind in "bf":
        labels = replace(labels, pixels=pixels.astype(np.uint8 if pixels.dtype == bool else np.int64))
    return _sized(labels, image, path)


def read_target(path: PathLike, *, axes: str | None = None) -> tuple[Image, Image | None]:
    """Read a target that may be an image or labels: as it is shown, and as indices if it has a palette.

    Of strokes on a transparent layer, only the strokes count.
    """
    stored = _read(path)
    image, opacity = without_alpha(stored)
    seen = _merge_equal_colours(shown(stored))
    if opacity is not None and not opacity.all():
        one_colour = not np.ptp(image.pixels[opacity > 0], axis=0).any()
        visible = opacity > 0 if "S" not in seen.axes else opacity[..., None] > 0
        seen = as_grey(seen, opacity) if one_colour else replace(seen, pixels=seen.pixels * visible)
    if stored.white == 255:
        image = replace(image, palette=np.arange(255, -1, -1, dtype=np.uint8).repeat(3).reshape(256, 3))
    indexed = image.palette is not None and image.pixels.dtype == np.uint8
    return _named(seen, axes, path), _named(image, axes, path) if indexed else None


def needs_tiff(path: Path) -> bool:
    """Whether, by its header, a file is a TIFF or a Zarr, or has several frames. An unreadable one is not."""
    if is_zarr(path):
        return True
    try:
        with path.open("rb") as file:
            if imagecodecs.tiff_check(file.read(32)):
                return True
        with open_picture(path) as picture:
            return frame_count(picture) > 1
    except (OSError, ValueError, EOFError):
        return False


def _read_file(path: Path) -> Stored:
    with path.open("rb") as file:
        head = file.read(32)
    if not head:
        raise InputError(f"{path} is empty; copy or export it again")
    return read_tiff(path) if imagecodecs.tiff_check(head) else read_picture(path, head)


def _read_zarr(path: Path) -> Stored:
    source = open_zarr(path)
    check_size(path, source.array.shape, source.array.dtype.itemsize)
    return Stored(Image(*in_order(source.array[...], source.axes), "ZARR", source.calibration))


def _read(name: PathLike) -> Stored:
    path = Path(name)
    with reading(path):
        stored = _read_zarr(path) if is_zarr(path) else _read_file(path)
    pixels = stored.image.pixels
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{path} holds {pixels.dtype} values; save it with integers or floats")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(
            f"{path} holds {'NaN' if np.isnan(pixels).any() else 'infinite'} values; replace them with numbers"
        )
    return replace(stored, image=replace(stored.image, name=path.name))


def _merge_equal_colours(image: Image) -> Image:
    pixels = image.pixels
    equal = "S" in image.axes and all(
        np.array_equal(pixels[..., 0], colour) for colour in np.moveaxis(pixels, -1, 0)[1:]
    )
    return as_grey(image, pixels[..., 0].copy()) if equal else image


def as_image(partner: Partner) -> Image:
    """The image that a mask, labels or boxes belong to."""
    if isinstance(partner, np.ndarray):
        return Image(partner, "YXS"[: partner.ndim])
    return partner if isinstance(partner, Image) else read_stack(partner)


def _sized(image: Image, partner: Partner | None, path: PathLike) -> Image:
    size = image.size if partner is None else as_image(partner).size
    if image.size != size:
        raise InputError(
            f"{path} has the size {image.size[1]}x{image.size[0]} but its image is {size[1]}x{size[0]}; "
            "crop or re-export it"
        )
    return image


def _named(image: Image, axes: str | None, path: PathLike) -> Image:
    if axes is None:
        return image
    pixels, names = in_order(image.pixels, axis_names(axes, image.axes, image.pixels.shape, path))
    return replace(image, pixels=pixels, axes=names)
