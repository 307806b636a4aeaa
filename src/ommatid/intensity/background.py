"""An image's background, which shows whether it was taken as the training images were, whatever objects it holds.

The background is measured in a few square parts, so that a crowded or a saturated area does not decide.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ommatid.images.tiles import spread_over

# An image is measured in at most so many parts along each axis, and these are the sides of a part and of its blocks.
MOST_PARTS = 8
PART = 64
BLOCK = 8
# Two parts match if their levels differ by no more than this share of the training images' deviation, and by no more
# than this share of the level itself, and if their noise differs by no more than this factor.
MATCHING_DEVIATIONS = 0.2
MATCHING_SHARE = 0.25
MATCHING_NOISE = 1.4
# An image matches if more than this share of its parts do.
MATCHING_PARTS = 0.75
# Even so, it does not if it holds only faint objects, which the model would miss. More than a few of its parts then
# exceed the first of these shares of the kept parts' usual contrast, and only a few exceed the second.
FAINT_CONTRASTS = (0.25, 0.7)
FEW_PARTS = 0.1
# Backgrounds that differ by more than these factors show other settings. Twice the light gives 1.41 times the noise.
_OTHER_LEVEL = 1.5
_OTHER_NOISE = 1.33
_NEGLIGIBLE_DEVIATIONS = 0.05
_MOST_IMAGES = 32
_MOST_KEPT = 512


def part_places(length: int) -> np.ndarray:
    """Return the rows, or the columns, that the parts cover. An axis that is shorter than one part is repeated."""
    count = max(1, length // PART)
    step = -(-count // MOST_PARTS)
    starts = np.arange(0, count, step) * PART
    return (starts[:, None] + np.arange(PART)).ravel() % length


class BackgroundParts(NamedTuple):
    """Some parts of one image, in reading order.

    Attributes
    ----------
    darkest, brightest : ndarray of shape (parts, channels)
        The least and the greatest mean among a part's blocks.
    noise : ndarray of shape (parts,)
        The mean difference between neighbouring pixels in its quietest block.
    """

    darkest: np.ndarray
    brightest: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, planes: np.ndarray) -> "BackgroundParts":
        """Measure an image's (channels, rows, columns) at its `part_places`."""
        means = _means_by_part(planes, BLOCK)
        differences = np.abs(planes[..., ::2] - planes[..., 1::2]).mean(axis=0, keepdims=True)
        noise = _means_by_part(differences, BLOCK // 2).min(axis=(1, 2))
        return cls(means.min(axis=2), means.max(axis=2), noise)

    def with_noise(self) -> "BackgroundParts":
        """Return those that have any noise. A canvas or a saturated area has none, and says nothing of the settings."""
        return BackgroundParts(*(values[self.noise > 0] for values in self))

    def levels(self, polarity: Sequence[float]) -> np.ndarray:
        """Return each part's background, for objects that are brighter (1) or darker (-1) than it in each channel."""
        return np.where(np.array(polarity) > 0, self.darkest, self.brightest)

    @property
    def contrast(self) -> np.ndarray:
        """The range of each part's blocks, as a mean over the channels."""
        return (self.brightest - self.darkest).mean(axis=1)

    def typical(self) -> "BackgroundParts":
        """Return one part with the medians of all, or none if there are none."""
        return (
            BackgroundParts(*(np.median(values, axis=0, keepdims=True) for values in self)) if len(self.noise) else self
        )


def _means_by_part(planes: np.ndarray, width: int) -> np.ndarray:
    """Return the means of the blocks, which are ``width`` values wide, as (parts, channels, blocks)."""
    channels, rows, columns = planes.shape
    strips = planes.reshape(channels, rows // BLOCK, BLOCK, columns).mean(axis=2)
    means = strips.reshape(channels, rows // BLOCK, columns // width, width).mean(axis=3)
    side = PART // BLOCK
    by_part = means.reshape(channels, rows // PART, side, -1, side)
    return by_part.transpose(1, 3, 0, 2, 4).reshape(-1, channels, side**2)


@dataclass(frozen=True)
class Backgrounds:
    """The backgrounds that a model keeps of its training images. All values are on the 0..1 scale.

    Attributes
    ----------
    polarity : sequence of float
        For each channel, 1 if objects are brighter than the background, and -1 if they are darker.
    levels : sequence of sequence of float
        For each kept part, its background's level in each channel.
    noise : sequence of float
        That of each kept part.
    contrast : float
        The upper quartile of their contrasts.
    """

    polarity: Sequence[float]
    levels: Sequence[Sequence[float]]
    noise: Sequence[float]
    contrast: float

    @classmethod
    def of(cls, images: Sequence[BackgroundParts], polarity: Sequence[float]) -> "Backgrounds | None":
        """Keep the backgrounds of these parts, or return None if there are none."""
        rows = np.vstack([np.column_stack([parts.levels(polarity), parts.noise, parts.contrast]) for parts in images])
        kept = np.array(spread_over(list(np.unique(rows, axis=0)), _MOST_KEPT), float)
        if len(kept) == 0:
            return None
        return cls(list(polarity), kept[:, :-2].tolist(), kept[:, -2].tolist(), float(np.percentile(kept[:, -1], 75)))

    @classmethod
    def shared_by(
        cls, images: Sequence[BackgroundParts], polarity: Sequence[float], deviation: np.ndarray
    ) -> "Backgrounds | None":
        """Keep those of the largest group of images that match one of them, unless that is under half of the images."""
        images = spread_over(images, _MOST_IMAGES)
        candidates = filter(None, (cls.of([parts], polarity) for parts in images))
        groups = ([parts for parts in images if candidate.match(parts, deviation)] for candidate in candidates)
        largest = max(groups, key=len, default=[])
        return cls.of(largest, polarity) if 2 * len(largest) >= len(images) else None

    def tolerances(self, deviation: np.ndarray) -> np.ndarray:
        """Return how far a matching level may be from each kept one, for images of this deviation in each channel."""
        of_level = MATCHING_SHARE * np.abs(self.levels) + np.array(self.noise)[:, None]
        return np.minimum(MATCHING_DEVIATIONS * deviation, of_level)

    def match(self, parts: BackgroundParts, deviation: np.ndarray) -> bool:
        """Say whether most of an image's parts have a background that is like a kept one, and it is not faint."""
        shifts, noise_factors = self._differences(parts)
        # A large image's parts are only a sample, so the level and the noise need not be those of one kept part.
        has_level = np.any(np.all(shifts <= self.tolerances(deviation), axis=2), axis=1)
        has_noise = (noise_factors <= MATCHING_NOISE).any(axis=1)
        return bool(np.sum(has_level & has_noise) > MATCHING_PARTS * len(parts.noise)) and not self._is_faint(parts)

    @property
    def faint_contrasts(self) -> np.ndarray:
        """The least and the greatest contrast of a part that holds faint objects."""
        return np.multiply(FAINT_CONTRASTS, self.contrast)

    def _is_faint(self, parts: BackgroundParts) -> bool:
        over_least, over_greatest = (np.sum(parts.contrast > bound) for bound in self.faint_contrasts)
        return bool(over_least > FEW_PARTS * len(parts.noise) >= over_greatest)

    def contradict(self, parts: BackgroundParts, deviation: np.ndarray, by_noise: bool) -> bool:
        """Say whether an image's typical background is clearly unlike all that are kept, by level or ``by_noise``."""
        typical = parts.typical()
        shifts, noise_factors = self._differences(typical)
        lesser = np.minimum(np.abs(typical.levels(self.polarity))[:, None], np.abs(self.levels))
        allowed = (_OTHER_LEVEL - 1) * lesser + _NEGLIGIBLE_DEVIATIONS * deviation
        is_near = (shifts <= allowed).all(axis=2) & ((noise_factors <= _OTHER_NOISE) | (not by_noise))
        return len(typical.noise) > 0 and not is_near.any()

    def _differences(self, parts: BackgroundParts) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each part and each kept background, the shift of each level and the factor in the noise."""
        ratios = parts.noise[:, None] / np.array(self.noise)
        return np.abs(parts.levels(self.polarity)[:, None] - self.levels), np.maximum(ratios, 1 / ratios)

    def to_settings(self) -> dict[str, Any]:
        """Return plain values under the keys of the model format."""
        return {"polarity": self.polarity, "levels": self.levels, "noise": self.noise, "contrast": self.contrast}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Backgrounds":
        """Read what `to_settings` has written."""
        return cls(settings["polarity"], settings["levels"], settings["noise"], settings["contrast"])
