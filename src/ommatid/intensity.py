"""The one place where stored pixel values become the network's inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.errors import InputError
from ommatid.threads import Map
from ommatid.tiles import tiles

MAX_CHANNELS = 64
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
# An image is never stretched more than this, compared with a typical training image.
_MAX_STRETCH = 2.0
# Values this many times larger or smaller than in training were stored on another scale.
_OTHER_SCALE = 6.0


def full_scale(dtype: np.dtype | str) -> float:
    """The stored value that counts as 1: the type's largest for 8 and 16 bits, otherwise 1."""
    dtype = np.dtype(dtype)
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" and dtype.itemsize <= 2 else 1.0


def channel_count(image: np.ndarray) -> int:
    """Channels of an image of shape (rows, columns) or (rows, columns, channels)."""
    return image.shape[2] if image.ndim == 3 else 1


def check_image(image: np.ndarray, name: str) -> None:
    """Refuse what is not an image, by its shape and type."""
    if image.dtype.kind not in "buif":
        raise InputError(f"{name} holds {image.dtype}; give an array of integers or floats")
    if image.ndim not in (2, 3) or 0 in image.shape or channel_count(image) > MAX_CHANNELS:
        raise InputError(
            f"{name} has shape {image.shape}; give (rows, columns), or (rows, columns, channels) "
            f"with at most {MAX_CHANNELS} channels"
        )


def to_planes(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Float32 planes (channels, rows, columns) on the 0..1 scale. Grey and RGB convert to each other."""
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(np.float32, order="C")
    planes /= np.float32(full_scale(pixels.dtype))
    if len(planes) == channels:
        return planes
    if channels == 3:
        return planes.repeat(3, axis=0)
    # Written around green, so that three equal colours give exactly that grey.
    return planes[1:2] + _LUMINANCE[0] * (planes[:1] - planes[1]) + _LUMINANCE[2] * (planes[2:] - planes[1])


def measured_side(channels: int) -> int:
    """Statistics are summed over tiles of this side wherever an image lies, so that they round alike."""
    return 1024 if channels <= 4 else 256


def tile_moments(pixels: np.ndarray, channels: int, name: str) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of pixels, and each plane's mean and summed squared deviation. Refuses NaN and infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = to_planes(np.asarray(pixels), channels).reshape(channels, -1)
        mean = values.mean(axis=1, dtype=np.float64)
    if not np.isfinite(mean).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with numbers")
    values -= mean[:, None].astype(np.float32)
    return values.shape[1], mean, np.einsum("ij,ij->i", values, values, dtype=np.float64)


def combined(parts: Iterable[tuple[int, np.ndarray, np.ndarray]]) -> np.ndarray:
    """The mean and the deviation of each plane, as two rows, from all its `tile_moments`."""
    counts, means, squares = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, axis=0, weights=counts)
    return np.array([mean, np.sqrt((squares + counts[:, None] * (means - mean) ** 2).sum(axis=0) / counts.sum())])


def measure(image: np.ndarray, channels: int, name: str, each: Map = map) -> np.ndarray:
    """`combined`, from a pass over an image. ``each`` may spread that over threads or machines."""
    side = measured_side(channels)
    return combined(each(lambda tile: tile_moments(image[tile], channels, name), tiles(image.shape, (side, side))))


def _level(moments: np.ndarray) -> float:
    return float((np.abs(moments[0]) + 2 * moments[1]).max())


@dataclass(frozen=True)
class Standardisation:
    """How a model brings images to mean 0 and deviation 1.

    A relative one uses each image's own mean and deviation, so that exposure does not matter, but never
    divides by less than ``deviation``, so that a blank image's noise stays small. An absolute one uses
    ``mean`` and ``deviation`` for all images. ``types`` and ``levels`` describe the training images.
    """

    relative: bool
    mean: Sequence[float]
    deviation: Sequence[float]
    types: Sequence[str]
    levels: Sequence[float]

    @classmethod
    def from_training(cls, moments: np.ndarray, types: set[str], *, relative: bool) -> "Standardisation":
        """Fit to the training images' `measure` results."""
        means, deviations = moments[:, 0], moments[:, 1]
        overall = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        deviation = np.median(deviations, axis=0) / _MAX_STRETCH if relative else overall
        deviation = np.where(deviation > 0, deviation, np.where(overall > 0, overall, 1.0))
        levels = [_level(image) for image in moments]
        return cls(relative, means.mean(axis=0).tolist(), deviation.tolist(), sorted(types), [min(levels), max(levels)])

    @property
    def channels(self) -> int:
        return len(self.mean)

    def constants(self, moments: np.ndarray) -> np.ndarray:
        """What to subtract from an image with these moments, and what to divide by."""
        pair = [moments[0], np.maximum(moments[1], self.deviation)] if self.relative else [self.mean, self.deviation]
        return np.array(pair, np.float32)[..., None, None]

    def excess(self, image: np.ndarray, name: str) -> float:
        """How many times too large an image's values are, if they are on another scale than in training; otherwise 1.

        Anything else that `constants_for` refuses is refused: faint noise cannot be told from values too small.
        """
        self.check_form(image, name)
        if image.dtype.kind != "f" and image.dtype.name in self.types:
            return 1.0
        moments = measure(image, self.channels, name)
        if (ratio := _level(moments) / self.levels[1]) > _OTHER_SCALE:
            return ratio
        self.constants_from(moments, image.dtype, name)
        return 1.0

    def check_form(self, image: np.ndarray, name: str) -> None:
        """Refuse an image by its shape, type and channels."""
        check_image(image, name)
        if channel_count(image) != self.channels and {channel_count(image), self.channels} != {1, 3}:
            raise InputError(
                f"{name} has {channel_count(image)} channels but the model was trained on {self.channels}; "
                "give the same channels, along the last axis"
            )

    def constants_for(self, image: np.ndarray, name: str, each: Map = map) -> np.ndarray:
        """`constants`, from a pass over a new image. Refuses one that the model would get wrong."""
        self.check_form(image, name)
        return self.constants_from(measure(image, self.channels, name, each), image.dtype, name)

    def constants_from(self, moments: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
        """`constants`, unless the values are on another scale than in training."""
        level = _level(moments)
        lowest, highest = self.levels
        known = dtype.name in self.types
        too_low = 0 < level < lowest / _OTHER_SCALE and not known
        if too_low or (level > highest * _OTHER_SCALE and not (known and self.relative)):
            raise InputError(
                f"{name} has values up to about {level * full_scale(dtype):.4g}, far from the range of the "
                f"training images (about {highest * full_scale(dtype):.4g} as {dtype.name}); "
                "rescale it, or train on images like it"
            )
        return self.constants(moments)

    def apply(self, pixels: np.ndarray, constants: np.ndarray) -> np.ndarray:
        """Standardised planes of any part of an image."""
        planes = to_planes(pixels, self.channels)
        planes -= constants[0]
        planes /= constants[1]
        return planes


def common_channels(images: Sequence[np.ndarray], names: Sequence[str]) -> int:
    """The channels that serve all images. Grey may be mixed with RGB, and with nothing else."""
    counts = [channel_count(image) for image in images]
    most = max(counts)
    for count, name in zip(counts, names, strict=True):
        if count != most and (count, most) != (1, 3):
            raise InputError(
                f"{name} has {count} channels but {names[counts.index(most)]} has {most}; give all the same"
            )
    return most
