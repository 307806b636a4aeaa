"""Bringing images to mean 0 and deviation 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity.moments import Moments, measure
from ommatid.intensity.planes import channel_count, check_image, full_scale, to_planes
from ommatid.threads import Map
from ommatid.tiles import Source

# An image is never stretched more than this, compared with a typical training image.
_MAX_STRETCH = 2.0
# Values this many times larger or smaller than in training were stored on another scale.
_OTHER_SCALE = 6.0


class Statistics(NamedTuple):
    """What to subtract from one image's planes, and then what to divide by. Both are float32 (channels, 1, 1)."""

    offset: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True)
class Standardisation:
    """How a model standardises its inputs. All values are on the 0..1 scale.

    Attributes
    ----------
    relative : bool
        Whether each image's own mean and deviation are used, so that exposure does not matter.
    mean, deviation : sequence of float
        For each channel. An absolute standardisation uses them for all images. A relative one never
        divides by less than ``deviation``, so that a blank image's noise stays small.
    types : sequence of str
        In which the training images were stored.
    levels : (float, float)
        The least and the greatest `Moments.level` among them.
    """

    relative: bool
    mean: Sequence[float]
    deviation: Sequence[float]
    types: Sequence[str]
    levels: Sequence[float]

    @classmethod
    def fit(cls, moments: Sequence[Moments], types: set[str], *, relative: bool) -> "Standardisation":
        """Suit it to training images with these moments and types."""
        means = np.array([image.mean for image in moments])
        deviations = np.array([image.deviation for image in moments])
        overall = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        deviation = np.median(deviations, axis=0) / _MAX_STRETCH if relative else overall

        # Flat images must not lead to a division by zero.
        fallback = np.where(overall > 0, overall, 1.0)
        deviation = np.where(deviation > 0, deviation, fallback)

        levels = [image.level for image in moments]
        return cls(relative, means.mean(axis=0).tolist(), deviation.tolist(), sorted(types), [min(levels), max(levels)])

    @property
    def channels(self) -> int:
        """How many planes it gives."""
        return len(self.mean)

    def apply(self, pixels: np.ndarray, statistics: Statistics) -> np.ndarray:
        """Standardise any part of an image, as float32 (channels, rows, columns)."""
        planes = to_planes(pixels, self.channels)
        planes -= statistics.offset
        planes /= statistics.scale
        return planes

    def statistics(self, moments: Moments) -> Statistics:
        """The statistics for an image with these moments."""
        if self.relative:
            offset, scale = moments.mean, np.maximum(moments.deviation, self.deviation)
        else:
            offset, scale = np.array(self.mean), np.array(self.deviation)
        return Statistics(offset.astype(np.float32)[:, None, None], scale.astype(np.float32)[:, None, None])

    def measure(self, image: Source, name: str, parallel_map: Map = map) -> Statistics:
        """Pass over a new image for its statistics. Refuses one that the model would get wrong."""
        self.check_form(image, name)
        moments = measure(image, self.channels, name, parallel_map)
        self.check_scale(moments, image.dtype, name)
        return self.statistics(moments)

    def excess(self, image: np.ndarray, name: str) -> float:
        """How many times too large an image's values are, if they are on another scale than in training; otherwise 1.

        Anything else that `measure` refuses is refused: faint noise cannot be told from values too small.
        """
        self.check_form(image, name)
        if image.dtype.kind != "f" and image.dtype.name in self.types:
            return 1.0
        moments = measure(image, self.channels, name)
        ratio = moments.level / self.levels[1]
        if ratio > _OTHER_SCALE:
            return ratio
        self.check_scale(moments, image.dtype, name)
        return 1.0

    def check_form(self, image: Source, name: str) -> None:
        """Refuse an image by its shape, type and channels."""
        check_image(image, name)
        channels = channel_count(image)
        if channels != self.channels and {channels, self.channels} != {1, 3}:
            raise InputError(
                f"{name} has {channels} channels but the model was trained on {self.channels}; "
                "give the same channels, along the last axis"
            )

    def check_scale(self, moments: Moments, dtype: np.dtype, name: str) -> None:
        """Refuse values that are on another scale than in training."""
        lowest, highest = self.levels
        known_type = dtype.name in self.types
        # In a type that training saw, low values are a dark image, and a relative model also takes a bright one.
        too_low = 0 < moments.level < lowest / _OTHER_SCALE and not known_type
        too_high = moments.level > highest * _OTHER_SCALE and not (known_type and self.relative)
        if too_low or too_high:
            scale = full_scale(dtype)
            raise InputError(
                f"{name} has values up to about {moments.level * scale:.4g}, far from the range of the "
                f"training images (about {highest * scale:.4g} as {dtype.name}); "
                "rescale it, or train on images like it"
            )

    def to_settings(self) -> dict[str, Any]:
        """Plain values under the keys of the model format."""
        return {
            "relative": self.relative,
            "mean": self.mean,
            "deviation": self.deviation,
            "types": self.types,
            "levels": self.levels,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Standardisation":
        """The inverse of `to_settings`."""
        return cls(settings["relative"], settings["mean"], settings["deviation"], settings["types"], settings["levels"])
