"""Images in their stored types, and as float planes on the 0..1 scale."""

from collections.abc import Sequence

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import PlaneLike

MAX_CHANNELS = 64
# Values this many times larger or smaller than others were stored on another scale.
OTHER_SCALE = 6.0
# The shares of red and blue in luminance (ITU-R BT.601). Green has the rest.
_RED = np.float32(0.299)
_BLUE = np.float32(0.114)


def full_scale(dtype: np.dtype | str) -> float:
    """Return the stored value that counts as 1: the type's largest for 8 and 16 bits, otherwise 1."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return float(np.iinfo(dtype).max)
    return 1.0


def channel_count(image: PlaneLike) -> int:
    """Return the channels of an image of shape (rows, columns) or (rows, columns, channels)."""
    return image.shape[2] if len(image.shape) == 3 else 1


def check_image(image: PlaneLike, name: str) -> None:
    """Refuse what is not an image, by its shape and type."""
    if image.dtype.kind not in "buif":
        raise InputError(f"{name} holds {image.dtype}; give an array of integers or floats")
    if len(image.shape) not in (2, 3) or 0 in image.shape or channel_count(image) > MAX_CHANNELS:
        raise InputError(
            f"{name} has shape {image.shape}; give (rows, columns), or (rows, columns, channels) "
            f"with at most {MAX_CHANNELS} channels"
        )


def common_channels(images: Sequence[np.ndarray], names: Sequence[str], *, is_rgb: bool = True) -> int:
    """Return the number of channels that serves all images. Grey may be mixed with RGB, and with nothing else."""
    counts = [channel_count(image) for image in images]
    most = max(counts)
    for count, name in zip(counts, names, strict=True):
        if count != most and not (is_rgb and (count, most) == (1, 3)):
            other = names[counts.index(most)]
            raise InputError(f"{name} has {count} channels but {other} has {most}; give all the same")
    return most


def check_one_scale(images: Sequence[np.ndarray], names: Sequence[str]) -> None:
    """Refuse images whose types put like values far apart, as when 0..255 is held both in bytes and in floats."""
    if len({image.dtype.name for image in images}) == 1:
        return
    levels = [max(float(image.max()), -float(image.min())) / full_scale(image.dtype) for image in images]
    brightest_of_type = {images[number].dtype.name: number for number in np.argsort(levels) if levels[number] > 0}
    ranked = sorted(brightest_of_type.values(), key=levels.__getitem__)
    if ranked and levels[ranked[-1]] > OTHER_SCALE * levels[ranked[0]]:
        low, high = (
            f"{names[n]} ({images[n].dtype.name} up to {images[n].max():.4g})" for n in (ranked[0], ranked[-1])
        )
        raise InputError(f"{high} is on another scale than {low}; give both in one type, or floats in 0..1")


def to_planes(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Return a new float32 array (channels, rows, columns) on the 0..1 scale. Grey and RGB convert to each other."""
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(np.float32, order="C")
    planes /= np.float32(full_scale(pixels.dtype))
    if len(planes) == channels:
        return planes
    if channels == 3:
        return planes.repeat(3, axis=0)
    # Written around green, so that three equal colours give exactly that grey.
    red, green, blue = planes[:, None]
    return green + _RED * (red - green) + _BLUE * (blue - green)


def filled(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Put the nearest value that is there in place of each ``missing`` pixel. Some pixel must be there."""
    # SciPy takes a tenth of a second to import, which applying a model should not pay.
    from scipy import ndimage

    rows, columns = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return values[rows, columns]
