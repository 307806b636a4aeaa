"""All strokes at one moment, with their images and their classes, at the size at which the network sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ommatid.images.frame import frame_of_array
from ommatid.images.resizing import resized, zoomed_size
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.planes import check_one_scale, common_channels
from ommatid.intensity.standardisation import LEAST_LIMIT, WIDEST_LIMIT, Standardisation, limit_for
from ommatid.intensity.survey import survey
from ommatid.operators.magnification import Magnification
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target, guess_target
from ommatid.training.brightness import LabelledWindow, with_rule
from ommatid.training.strokes.painted import Painted, Strokes, choose_patches

# The rule for brightness is chosen on so many patches with strokes.
_PATCHES_FOR_THE_RULE = 24


class Spot(NamedTuple):
    """A pixel in the image of that name."""

    image: str
    row: int
    column: int


class ImageCache:
    """Resizes and measures each image only once for each size. Images and volumes go by their names."""

    def __init__(self) -> None:
        self._measurements: dict[tuple[str, float, int, float], Measurement] = {}
        self._resized: dict[tuple[str, float], np.ndarray] = {}

    def pixels(self, pair: Pair, zoom: float) -> np.ndarray:
        """Return the pair's image at this share of its size."""
        if zoom == 1:
            return pair.image
        if (pair.image_name, zoom) not in self._resized:
            self._resized[pair.image_name, zoom] = resized(pair.plane, zoomed_size(pair.image.shape, zoom)).plane()[
                :, :
            ]
        return self._resized[pair.image_name, zoom]

    def measurement(self, pair: Pair, zoom: float, channels: int, limit: float) -> Measurement:
        """Measure it at that size, as so many planes, and with this limit for outliers. Refuse NaN."""
        # As in a prediction, a volume is measured at its own size.
        key = pair.frame.name, 1.0 if pair.volume else zoom, channels
        if (*key, limit) not in self._measurements:
            found = survey(pair.volume or frame_of_array(self.pixels(pair, zoom), pair.image_name), channels)
            for each in {limit, LEAST_LIMIT, WIDEST_LIMIT}:
                self._measurements[*key, each] = Measurement.of(found, each)
        return self._measurements[*key, limit]


@dataclass(frozen=True, eq=False)
class Painting:
    """The ``pairs`` that have strokes, their ``strokes`` by the names of the images, and the size to see them at."""

    pairs: Sequence[Pair]
    strokes: dict[str, Strokes]
    cache: ImageCache = field(default_factory=ImageCache)
    magnification: Magnification = field(default_factory=Magnification)

    @classmethod
    def of(cls, pairs: Sequence[Pair], strokes: dict[str, Strokes], cache: ImageCache) -> "Painting":
        """Take those of the pairs that have strokes, at their usual pixel size.

        They are sorted by their contents, so that it does not matter which image was painted first.
        """

        def contents(pair: Pair) -> tuple[object, ...]:
            of_image = strokes[pair.image_name]
            under_strokes = pair.image[np.divmod(of_image.places, pair.image.shape[1])]
            return of_image.digest, pair.image.shape, under_strokes.tobytes()

        painted = sorted((pair for pair in pairs if len(strokes[pair.image_name].places)), key=contents)
        magnification = Magnification.of(pair.calibration for pair in painted)
        return cls(painted, {pair.image_name: strokes[pair.image_name] for pair in painted}, cache, magnification)

    def at_zoom(self, zoom: float) -> "Painting":
        """Return it as it is seen at this share of its usual size."""
        return replace(self, magnification=self.magnification._replace(zoom=zoom))

    def without(self, numbers: np.ndarray) -> "Painting":
        """Return it without the strokes of these numbers, at the same size."""
        kept = {
            name: strokes.select(~np.isin(first + strokes.numbers, numbers))
            for (name, strokes), first in zip(self.strokes.items(), self._first_numbers, strict=True)
        }
        return replace(Painting.of(self.pairs, kept, self.cache), magnification=self.magnification)

    def locate(self, number: int) -> Spot:
        """Return a pixel in the middle of the stroke of this number."""
        index = int(np.searchsorted(self._first_numbers, number, side="right")) - 1
        pair = self.pairs[index]
        strokes = self.strokes[pair.image_name]
        places = strokes.places[self._first_numbers[index] + strokes.numbers == number]
        return Spot(pair.image_name, *divmod(int(places[len(places) // 2]), pair.image.shape[1]))

    @cached_property
    def _first_numbers(self) -> np.ndarray:
        """The number of each image's first stroke."""
        return np.cumsum([0, *(strokes.count for strokes in self.strokes.values())])[:-1]

    @cached_property
    def target(self) -> Target:
        """The classes that have been painted. There may be none."""
        if not self.pairs:
            return guess_target([np.zeros((1, 1), np.uint8)], ["nothing"], "scribbles")
        values = [strokes.values for strokes in self.strokes.values()]
        return guess_target(values, [pair.truth_name for pair in self.pairs], "scribbles")

    @property
    def is_rgb(self) -> bool:
        """Whether three channels are red, green and blue."""
        return all(pair.image_is_rgb for pair in self.pairs)

    def check(self) -> None:
        """Refuse images that do not suit each other, and too many classes."""
        if not self.pairs:
            return
        self._measurements(self._channels, LEAST_LIMIT)
        check_one_scale([pair.image for pair in self.pairs], [pair.image_name for pair in self.pairs])
        _ = self.target

    @property
    def _channels(self) -> int:
        images, names = [pair.image for pair in self.pairs], [pair.image_name for pair in self.pairs]
        return common_channels(images, names, is_rgb=self.is_rgb)

    def _zoom(self, pair: Pair) -> float:
        return self.magnification.zoom_for(pair.calibration, pair.image_name)

    def _measurements(self, channels: int, limit: float) -> list[Measurement]:
        return [self.cache.measurement(pair, self._zoom(pair), channels, limit) for pair in self.pairs]

    def images(self, standardisation: Standardisation, earlier: dict[str, Strokes] | None = None) -> list[Painted]:
        """Return each image with its strokes, of which those that are not among the ``earlier`` are new."""
        painted = []
        measurements = self._measurements(standardisation.channels, standardisation.limit)
        for pair, measurement, first in zip(self.pairs, measurements, self._first_numbers, strict=True):
            image = self.cache.pixels(pair, self._zoom(pair))
            strokes, known = self.strokes[pair.image_name], earlier and earlier.get(pair.image_name)
            if image is not pair.image:
                strokes = strokes.resized(pair.image.shape, image.shape)
                known = known and known.resized(pair.image.shape, image.shape)
            labels = self.target.encode(strokes.values, pair.truth_name)[0]
            is_new = np.zeros(len(labels), bool) if earlier is None else strokes.not_in(known or None)
            statistics = standardisation.statistics(measurement)
            painted.append(Painted(image, statistics, strokes.places, labels, is_new, first + strokes.numbers))
        return painted

    def has_inputs_of(self, earlier: "Painting") -> bool:
        """Say whether its images have the channels and the usual pixel size of an earlier painting's."""
        has_same_size = self.magnification.pixel_size == earlier.magnification.pixel_size
        return has_same_size and self._channels == earlier._channels

    def includes(self, earlier: dict[str, Strokes]) -> bool:
        """Say whether none of those strokes has been erased or painted over."""
        changed = {name: strokes for name, strokes in earlier.items() if strokes is not self.strokes.get(name)}
        return not any(strokes.not_in(self.strokes.get(name)).any() for name, strokes in changed.items())

    def standardisation(self, rule: str, limit: float | None = None) -> Standardisation:
        """Return one that suits the painted images. By default its ``limit`` clips none of what is painted."""
        limit = limit or self._limit()
        measurements = self._measurements(self._channels, limit)
        types = {pair.image.dtype.name for pair in self.pairs}
        relative = Standardisation.fit(measurements, types, relative=True, limit=limit, colour=self.is_rgb)
        return with_rule(relative, measurements, rule, self._windows)

    def _windows(self, standardisation: Standardisation) -> list[LabelledWindow]:
        images = self.images(standardisation)
        patches = choose_patches(images, standardisation, _PATCHES_FOR_THE_RULE, 0, np.random.default_rng(0))
        return [LabelledWindow(patch.planes[:, *patch.square], patch.labels[patch.square]) for patch in patches]

    def _limit(self) -> float:
        widest = self.standardisation("relative", WIDEST_LIMIT)
        planes, labels = [], []
        for painted in self.images(widest):
            pixels = painted.image[np.divmod(painted.places, painted.image.shape[1])][None]
            planes.append(
                widest.apply(pixels, painted.statistics._replace(canvas=None, shading=None), np.s_[:, :])[:, 0]
            )
            labels.append(painted.labels)
        return limit_for(np.hstack(planes), np.concatenate(labels))
