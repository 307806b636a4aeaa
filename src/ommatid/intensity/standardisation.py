"""Bringing images to about mean 0 and deviation 1, whatever else they hold than the training images did."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.images.frame import Frame
from ommatid.images.tiles import PlaneLike, Tile
from ommatid.intensity.background import Backgrounds
from ommatid.intensity.canvas import Canvas
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.moments import Moments
from ommatid.intensity.planes import OTHER_SCALE, channel_count, check_image, full_scale, to_planes
from ommatid.intensity.shading import Shading
from ommatid.intensity.survey import survey
from ommatid.threads import Map

_log = logging.getLogger(__name__)

# The rules for brightness. A model gives the offset and the gain of its training images to all images, to those whose
# background matches theirs, or to none. Any other image is standardised by itself.
RULES = ("fixed", "matched", "relative")
# An image is never stretched more than this, compared with a typical training image.
MAX_STRETCH = 2.0
# An image with less noise than this share of the least in training is flat, and has no scale to tell.
FLAT_NOISE = 1 / 300
# Images whose mean is this many deviations have a bright ground.
_BRIGHT_GROUND = 3.0
# What looks like a canvas is a flat background if, with it, the image is this many times nearer the training images.
CANVAS_ODDS = 2.0
# One that the picture fades into is more likely a background that the sensor has cut off.
FADING_CANVAS_ODDS = 0.75
# A canvas is blanked if it differs from the picture's edge by this many deviations.
SHARP_EDGE = 0.5
# Objects that cover under 1 / limit² of an image can pass for outliers, so a lower limit would lose sparse nuclei.
LEAST_LIMIT = 12.0
WIDEST_LIMIT = 32.0


class Statistics(NamedTuple):
    """How to standardise one image.

    Attributes
    ----------
    offset, scale : ndarray of float32, of shape (channels, 1, 1)
        What to subtract from its planes, and then what to divide by.
    canvas : Canvas or None
        The area to blank.
    shading : Shading or None
        What to subtract besides.
    """

    offset: np.ndarray
    scale: np.ndarray
    canvas: Canvas | None = None
    shading: Shading | None = None


class Crowding(NamedTuple):
    """Where a mask's background lies, so that it is not lost in a crowded image. Both have an entry for each channel.

    Attributes
    ----------
    polarity : sequence of float
        It is 1 where objects are brighter than the background, -1 where they are darker, and else 0.
    reach : sequence of float
        The offset is never further from the background than this many times the scale.
    """

    polarity: Sequence[float]
    reach: Sequence[float]


@dataclass(frozen=True)
class Standardisation:
    """How a model standardises its inputs. All values are on the 0..1 scale.

    Attributes
    ----------
    relative : bool
        Whether it follows its ``rule``, clips outliers and blanks a canvas. Otherwise it is absolute: it gives all
        images one offset and gain, and does nothing else.
    mean, deviation : sequence of float
        For each channel. An absolute standardisation uses them for all images. A relative one never
        divides by less than ``deviation``, so that a blank image's noise stays small.
    types : sequence of str
        In which the training images were stored.
    levels : (float, float)
        The least and the greatest `Moments.level` among them.
    limit : float
        Pixels over this many deviations from the mean are outliers. A relative standardisation clips to it.
    noise : float
        The least `Moments.noise` among the training images.
    colour : bool
        Whether three channels were red, green and blue, and so may be exchanged for grey.
    crowding : Crowding or None
        For masks.
    mixes_channels : bool
        Whether a model of one channel mixes any three into grey, and not only red, green and blue.
    rule : {"fixed", "matched", "relative"}
        Which images get the typical training image's mean and deviation in place of their own. See `RULES`.
    backgrounds : Backgrounds or None
        Under the matched rule, those to match. Under the fixed rule, an image that contradicts them is refused.
    evens_shading : bool
        Whether an image that is standardised by itself has any glow or shading taken off first.
    """

    relative: bool
    mean: Sequence[float]
    deviation: Sequence[float]
    types: Sequence[str]
    levels: Sequence[float]
    limit: float
    noise: float = 0.0
    colour: bool = True
    crowding: Crowding | None = None
    mixes_channels: bool = False
    rule: str = "relative"
    backgrounds: Backgrounds | None = None
    evens_shading: bool = False

    @classmethod
    def fit(
        cls, measurements: Sequence[Measurement], types: set[str], *, relative: bool, limit: float, colour: bool = True
    ) -> "Standardisation":
        """Suit it to training images with these measurements and types."""
        means = np.array([image.whole.mean for image in measurements])
        deviations = np.array([image.whole.deviation for image in measurements])
        overall = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        # Medians pass over the odd image with a canvas. A flat area that most images have is part of the task.
        mean = np.median(means, axis=0) if relative else means.mean(axis=0)
        deviation = np.median(deviations, axis=0) / MAX_STRETCH if relative else overall

        # Flat images must not lead to a division by zero.
        fallback = np.where(overall > 0, overall, 1.0)
        deviation = np.where(deviation > 0, deviation, fallback)

        rough = cls(relative, mean.tolist(), deviation.tolist(), sorted(types), [0, 0], limit, colour=colour)
        moments = [rough.moments(image) for image in measurements]
        levels = [image.level for image in moments]
        return replace(rough, levels=[min(levels), max(levels)], noise=min(image.noise for image in moments))

    def under_rule(self, rule: str, measurements: Sequence[Measurement]) -> "Standardisation":
        """Return it with a rule, and with the backgrounds that the rule keeps of the training images.

        If most of them do not match each other, the matched rule has nothing to go by, and gives way to the relative.
        """
        images = [measurement.parts for measurement in measurements if measurement.parts]
        skewness = np.median([self.moments(measurement).skewness for measurement in measurements], axis=0)
        polarity = np.where(skewness < 0, -1.0, 1.0).tolist()
        backgrounds = None
        if rule == "fixed":
            backgrounds = Backgrounds.of([parts.typical() for parts in images], polarity)
        elif rule == "matched":
            backgrounds = Backgrounds.shared_by(images, polarity, self.typical_deviation)
        rule = rule if backgrounds or rule == "fixed" else "relative"
        # Matched images keep their shading. If training has shown it so, the network expects it in other images too.
        is_shaded = np.mean([measurement.shading is not None for measurement in measurements]) > 0.5
        return replace(self, rule=rule, backgrounds=backgrounds, evens_shading=rule == "relative" or not is_shaded)

    def overruled(self, rule: str) -> "Standardisation":
        """Return it under the rule that a user has chosen for one use. Refuse one that it cannot follow."""
        check_choice("brightness", rule, ("auto", *RULES))
        present = self.rule if self.relative else "fixed"
        if rule == "auto" or (rule == present and self.backgrounds is None) or rule == present == "matched":
            return self
        if rule == "matched" or not self.relative:
            raise InputError(
                f"brightness is {rule}, but the model's rule is {present}, and it has not learned the other; "
                f"train it again with --brightness {rule}"
            )
        return replace(self, rule=rule, backgrounds=None)

    def describe(self) -> str:
        """Say in words which rule it follows."""
        if not self.relative:
            return "fixed: one offset and gain for all images"
        return {
            "fixed": "fixed: one offset and gain for all images, which must be taken with the same settings",
            "matched": "matched: one offset and gain for all images with a background like that in training",
            "relative": "relative: each image is standardised by itself",
        }[self.rule]

    @property
    def channels(self) -> int:
        """How many planes it gives."""
        return len(self.mean)

    @property
    def typical_deviation(self) -> np.ndarray:
        """That of a typical training image, for each channel."""
        return np.multiply(self.deviation, MAX_STRETCH if self.relative else 1)

    @property
    def has_bright_ground(self) -> bool:
        """Whether, as on paper or in bright field, no large part of a training image is nearly black."""
        return bool(np.mean(self.mean) > _BRIGHT_GROUND * self.typical_deviation.mean())

    @property
    def faint_gain(self) -> float:
        """Below this gain, an image is a fainter copy of one like the training images, and no empty part of one."""
        return 1 / 2 if self.has_bright_ground else 1 / 4

    def apply(self, pixels: np.ndarray, statistics: Statistics, tile: Tile) -> np.ndarray:
        """Standardise the ``pixels`` in one ``tile`` of an image, as float32 (channels, rows, columns)."""
        planes = to_planes(pixels, self.channels)
        planes -= statistics.offset
        if statistics.shading:
            planes -= statistics.shading.on(tile)
        planes /= statistics.scale
        if self.relative:
            planes.clip(-self.limit, self.limit, out=planes)
        if statistics.canvas:
            # This is also what the network sees beyond an image's border.
            planes[:, statistics.canvas.covers(*tile)] = 0
        return planes

    def measure(self, frame: Frame, parallel_map: Map = map) -> Statistics:
        """Pass over a new image for its statistics. Refuses one that the model would get wrong."""
        return self.checked_statistics(self.inspect(frame, parallel_map), frame)

    def checked_statistics(self, measurement: Measurement, frame: Frame, *, is_rescaled: bool = False) -> Statistics:
        """Return the statistics of a frame that has been inspected. Refuse values on another scale.

        If the frame ``is_rescaled``, resampling has changed its noise, which then says nothing of the settings.
        """
        self.check_scale(measurement, frame.dtype, frame.name)
        if self.rule == "fixed" and self.is_contradicted_by(measurement, by_noise=not is_rescaled):
            raise InputError(
                f"{frame.name} has another background than the training images, as under another exposure, and this "
                "model tells its classes by their brightness; train on an image like it, or give --brightness fixed"
            )
        if self.rule == "matched" and frame.info.first_plane == 0 and not self._keeps_gain_for(measurement):
            _log.info(
                "%s has another background than the training images, so it is standardised by itself.", frame.name
            )
        return self.statistics(measurement)

    def is_contradicted_by(self, measurement: Measurement, *, by_noise: bool = True) -> bool:
        """Say whether an image's background shows clearly other settings than those that are kept."""
        backgrounds, parts = self.backgrounds, measurement.parts
        return bool(backgrounds and parts and backgrounds.contradict(parts, self.typical_deviation, by_noise))

    def _keeps_gain_for(self, measurement: Measurement) -> bool:
        backgrounds, parts = self.backgrounds, measurement.parts
        return self.rule == "fixed" or bool(backgrounds and parts and backgrounds.match(parts, self.typical_deviation))

    def inspect(self, frame: Frame, parallel_map: Map = map) -> Measurement:
        """Pass over a frame for its moments. Refuse other channels than in training, and NaN."""
        self.check_form(frame.plane(), frame.name)
        return Measurement.of(survey(frame, self.channels, parallel_map), self.limit)

    def statistics(self, measurement: Measurement) -> Statistics:
        """Return the statistics for an image that has been measured."""
        if not self.relative:
            return Statistics(_per_plane(self.mean), _per_plane(self.deviation))
        moments = self.moments(measurement)
        # Where the picture fades into its canvas, blanking that would only make an edge.
        is_blanked = moments is measurement.picture and self._has_sharp_edge(measurement)
        canvas = measurement.canvas if is_blanked else None
        if self._keeps_gain_for(measurement):
            return Statistics(_per_plane(self.mean), _per_plane(self.typical_deviation), canvas)

        shading = measurement.shading if self.evens_shading and not is_blanked else None
        if shading and measurement.evened:
            moments = measurement.evened
        scale = self._scale(moments)
        offset = moments.mean
        if self.crowding:
            polarity = np.array(self.crowding.polarity)
            too_far = moments.background_distance(polarity) - np.array(self.crowding.reach) * scale
            offset = offset - polarity * too_far.clip(0)
        return Statistics(_per_plane(offset), _per_plane(scale), canvas, shading)

    def moments(self, measurement: Measurement) -> Moments:
        """Return the moments within any canvas, unless the training images show that the flat area is picture."""
        whole, picture, *_ = measurement
        if picture is None:
            return whole
        odds = CANVAS_ODDS if self._has_sharp_edge(measurement) else FADING_CANVAS_ODDS
        return whole if odds * self._unlikeness(whole) < self._unlikeness(picture) else picture

    def _scale(self, moments: Moments) -> np.ndarray:
        return np.maximum(moments.deviation, self.faintness(moments) * np.array(self.deviation))

    def _has_sharp_edge(self, measurement: Measurement) -> bool:
        picture = measurement.picture
        return picture is not None and bool((measurement.edge > SHARP_EDGE * self._scale(picture)).any())

    def _unlikeness(self, moments: Moments) -> float:
        return float((np.abs(moments.mean - self.mean) + np.abs(moments.deviation - self.typical_deviation)).sum())

    def faintness(self, moments: Moments) -> float:
        """Return the gain of an image that is a faint copy of the training images, as 12 bits are of 16. Otherwise 1.

        On a dark ground, an empty part of an ordinary image can be as dark, but it keeps its noise.
        """
        if self.noise == 0 or self.levels[0] == 0:
            return 1.0
        noise_gain = moments.noise / self.noise
        level_gain = moments.level / self.levels[0]
        gain = level_gain if self.has_bright_ground else max(noise_gain, level_gain)
        return gain if FLAT_NOISE < noise_gain < 1 and gain < self.faint_gain else 1.0

    def excess(self, moments: Moments, dtype: np.dtype) -> float:
        """Return how many times too large an image's values are beside those in training, or else 1."""
        if self.levels[1] == 0:
            return 1.0
        gain = moments.level / self.levels[1]
        if dtype.kind != "f" and dtype.name in self.types:
            # It may only be more crowded, unless its noise is as much larger.
            gain = min(gain, moments.noise / self.noise if self.noise else 1.0)
        return gain if gain > OTHER_SCALE else 1.0

    def check_form(self, image: PlaneLike, name: str) -> None:
        """Refuse an image by its shape, type and channels."""
        check_image(image, name)
        channels = channel_count(image)
        converts = {channels, self.channels} == {1, 3} and (self.channels == 1 or self.colour)
        if channels != self.channels and not converts:
            raise InputError(
                f"{name} has {channels} channels but the model was trained on {self.channels}; "
                "give the same channels, or choose some"
            )

    def check_scale(self, measurement: Measurement, dtype: np.dtype, name: str) -> None:
        """Refuse values that are on another scale than in training, unless the statistics make up for that."""
        moments = self.moments(measurement)
        lowest, highest = self.levels
        known_type = dtype.name in self.types
        # In a type that training saw, low values are a dark image, and a relative model also takes a bright one.
        too_low = 0 < moments.level < lowest / OTHER_SCALE and not known_type
        too_high = moments.level > highest * OTHER_SCALE and not (known_type and self.relative)
        if too_low or too_high:
            scale = full_scale(dtype)
            raise InputError(
                f"{name} has values up to about {moments.level * scale:.4g}, far from the range of the "
                f"training images (about {highest * scale:.4g} as {dtype.name}); "
                "rescale it, or train on images like it"
            )

    def to_settings(self) -> dict[str, Any]:
        """Return plain values under the keys of the model format."""
        return {
            "relative": self.relative,
            "mean": self.mean,
            "deviation": self.deviation,
            "types": self.types,
            "levels": self.levels,
            "limit": self.limit,
            "noise": self.noise,
            "colour": self.colour,
            "crowding": self.crowding and {"polarity": self.crowding.polarity, "reach": self.crowding.reach},
            "mixes_channels": self.mixes_channels,
            "rule": self.rule,
            "backgrounds": self.backgrounds and self.backgrounds.to_settings(),
            "evens_shading": self.evens_shading,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Standardisation":
        """Read what `to_settings` has written."""
        crowding, backgrounds = settings["crowding"], settings["backgrounds"]
        return cls(
            relative=settings["relative"],
            mean=settings["mean"],
            deviation=settings["deviation"],
            types=settings["types"],
            levels=settings["levels"],
            limit=settings["limit"],
            noise=settings["noise"],
            colour=settings["colour"],
            crowding=crowding and Crowding(crowding["polarity"], crowding["reach"]),
            mixes_channels=settings["mixes_channels"],
            rule=settings["rule"],
            backgrounds=backgrounds and Backgrounds.from_settings(backgrounds),
            evens_shading=settings["evens_shading"],
        )


def limit_for(planes: np.ndarray, labels: np.ndarray) -> float:
    """Choose the limit for outliers from standardised (planes, pixels), so that rare, bright objects are none."""
    classes = (planes[:, labels == label] for label in np.unique(labels))
    farthest = max((np.percentile(np.abs(pixels), 90, axis=1).max() for pixels in classes), default=0)
    return float(np.clip(np.ceil(1.5 * farthest), LEAST_LIMIT, WIDEST_LIMIT))


def _per_plane(values: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.array(values, np.float32)[:, None, None]
