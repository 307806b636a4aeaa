"""All strokes at one moment, with their images and their classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ommatid.intensity.planes import check_one_scale, common_channels
from ommatid.intensity.standardisation import LEAST_LIMIT, WIDEST_LIMIT, Measurement, Standardisation, limit_for
from ommatid.intensity.survey import survey
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target, guess_target
from ommatid.training.strokes.painted import Painted, Strokes


class Measurements:
    """Passes over each image only once for each way to standardise it. Images and volumes go by their names."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, float], Measurement] = {}

    def of(self, pair: Pair, channels: int, limit: float) -> Measurement:
        """As so many planes, and with this limit for outliers. Refuses NaN."""
        name = pair.frame.name
        if (name, channels, limit) not in self._known:
            found = survey(pair.frame, channels)
            for each in {limit, LEAST_LIMIT, WIDEST_LIMIT}:
                self._known[name, channels, each] = Measurement.of(found, each)
        return self._known[name, channels, limit]


@dataclass(frozen=True, eq=False)
class Painting:
    """The ``pairs`` that have strokes, and their ``strokes`` by the names of the images."""

    pairs: Sequence[Pair]
    strokes: dict[str, Strokes]
    measurements: Measurements

    @cached_property
    def target(self) -> Target:
        """The classes that have been painted. There may be none."""
        if not self.pairs:
            return guess_target([np.zeros((1, 1), np.uint8)], ["nothing"], "scribbles")
        values = [own.values for own in self.strokes.values()]
        return guess_target(values, [pair.truth_name for pair in self.pairs], "scribbles")

    @property
    def is_rgb(self) -> bool:
        """Whether three channels are red, green and blue."""
        return all(pair.image_is_rgb for pair in self.pairs)

    def check(self) -> None:
        """Refuse images that do not suit each other, and too many classes."""
        if not self.pairs:
            return
        for pair in self.pairs:
            self.measurements.of(pair, self._channels, LEAST_LIMIT)
        check_one_scale([pair.image for pair in self.pairs], [pair.image_name for pair in self.pairs])
        _ = self.target

    @property
    def _channels(self) -> int:
        images, names = [pair.image for pair in self.pairs], [pair.image_name for pair in self.pairs]
        return common_channels(images, names, is_rgb=self.is_rgb)

    def images(self, standardisation: Standardisation, earlier: dict[str, Strokes] | None = None) -> list[Painted]:
        """Each one with its strokes, of which those that are not among the ``earlier`` are new."""
        painted = []
        for pair, (name, own) in zip(self.pairs, self.strokes.items(), strict=True):
            measurement = self.measurements.of(pair, standardisation.channels, standardisation.limit)
            labels = self.target.encode(own.values, pair.truth_name)[0]
            is_new = np.zeros(len(labels), bool) if earlier is None else own.not_in(earlier.get(name))
            painted.append(Painted(pair.image, standardisation.statistics(measurement), own.places, labels, is_new))
        return painted

    def includes(self, earlier: dict[str, Strokes]) -> bool:
        """Whether none of those strokes has been erased or painted over."""
        changed = {name: own for name, own in earlier.items() if own is not self.strokes.get(name)}
        return not any(own.not_in(self.strokes.get(name)).any() for name, own in changed.items())

    def standardisation(self, limit: float | None = None) -> Standardisation:
        """One that suits the painted images. By default its ``limit`` clips none of what is painted."""
        limit = limit or self._limit()
        measurements = [self.measurements.of(pair, self._channels, limit) for pair in self.pairs]
        types = {pair.image.dtype.name for pair in self.pairs}
        return Standardisation.fit(measurements, types, relative=True, limit=limit, colour=self.is_rgb)

    def _limit(self) -> float:
        widest = self.standardisation(WIDEST_LIMIT)
        planes, labels = [], []
        for painted in self.images(widest):
            pixels = painted.image[np.divmod(painted.places, painted.image.shape[1])][None]
            planes.append(widest.apply(pixels, painted.statistics._replace(canvas=None), np.s_[:, :])[:, 0])
            labels.append(painted.labels)
        return limit_for(np.hstack(planes), np.concatenate(labels))
