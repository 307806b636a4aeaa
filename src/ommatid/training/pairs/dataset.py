"""The training pairs, encoded, and split into pixels to train on and pixels to score on."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ommatid.images.tiles import Tile
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.planes import check_one_scale, common_channels, full_scale, to_planes
from ommatid.intensity.standardisation import LEAST_LIMIT, Standardisation, Statistics
from ommatid.intensity.survey import survey
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target
from ommatid.training.coverage import are_filled
from ommatid.training.pairs.hold_out import choose_blocks
from ommatid.training.pairs.noise import WhiteNoise, find_white_noise

# How many pixels of each class are remembered in each image.
_CLASS_PIXELS = 2000
# Noise that is cut off at black, and blur, shift the tones by less than this share of the truths' deviation.
_MOST_TONE_OFFSET = 0.4
# So many pixels would not share the largest value by chance.
_SATURATED_SHARE = 1e-3


class Dataset:
    """Pairs that are ready to be sampled. Every list has an entry for each pair.

    Unless told to ``hold_out`` some pixels, it trains on all.

    Attributes
    ----------
    pairs : list of Pair
        In their stored types.
    target : Target
        How their truths are read.
    channels : int
        The number that serves all inputs.
    is_rgb : bool
        Whether three of them are red, green and blue.
    encoded : list of ndarray
        The truths, as `Target.encode` gives them.
    for_loss : list of ndarray
        The same, as `Target.for_loss` does.
    train_mask, held_out : list of ndarray of bool
        Each labelled pixel is in exactly one of the two.
    """

    def __init__(
        self, pairs: Sequence[Pair], target: Target, rng: np.random.Generator, *, hold_out: bool = True
    ) -> None:
        self.pairs = list(pairs)
        self.target = target
        images = [pair.image for pair in pairs]
        names = [pair.image_name for pair in pairs]
        self.is_rgb = all(pair.image_is_rgb for pair in pairs)
        self.channels = common_channels(images, names, is_rgb=self.is_rgb)
        self._rng = rng
        self._measurements: dict[tuple[int, float], list[Measurement]] = {}
        self.measurements(self.channels, LEAST_LIMIT)  # This refuses NaN before any training.
        check_one_scale(images, names)

        self.encoded = [target.encode(pair.truth, pair.truth_name) for pair in pairs]
        self.for_loss = [
            target.for_loss(pair.truth, encoded) for pair, encoded in zip(pairs, self.encoded, strict=True)
        ]
        self.train_mask = [self._labelled(index) for index in range(len(pairs))]
        self.held_out = [np.zeros_like(mask) for mask in self.train_mask]
        if hold_out:
            blocks = choose_blocks(self.encoded, self.train_mask, target.class_count, rng)
            blocks = [target.whole_objects(mask, pair.truth) for mask, pair in zip(blocks, pairs, strict=True)]
            self.held_out = [labelled & mask for labelled, mask in zip(self.train_mask, blocks, strict=True)]
            self.train_mask = [labelled & ~mask for labelled, mask in zip(self.train_mask, blocks, strict=True)]
        self._pixels_by_class_and_image = self._find_class_pixels()

    def replace_pair(self, index: int, pair: Pair, target: Target) -> None:
        """Take a new truth for one image, and a ``target`` that covers it.

        That image is then trained on wherever it is labelled: new strokes must count, and a pixel that
        has been trained on can never be held out again.
        """
        self.pairs[index] = pair
        new_target = target != self.target
        self.target = target
        for number in range(len(self.pairs)) if new_target else [index]:
            self.encoded[number] = target.encode(self.pairs[number].truth, self.pairs[number].truth_name)
            self.for_loss[number] = target.for_loss(self.pairs[number].truth, self.encoded[number])
        self.train_mask[index] = self._labelled(index)
        self.held_out[index] = np.zeros_like(self.train_mask[index])

        if new_target:
            self._pixels_by_class_and_image = self._find_class_pixels()
        else:
            for label, by_image in enumerate(self._pixels_by_class_and_image):
                by_image[index] = self._some_of_class(label, index)
        for name in ("class_pixels", "landmarks", "cumulative_shares", "blank_class", "noise", "keeps_tones"):
            vars(self).pop(name, None)

    def measurements(self, channels: int, limit: float) -> list[Measurement]:
        """Measure each input as so many planes, with this limit for outliers."""
        if (channels, limit) not in self._measurements:
            found: dict[object, Measurement] = {}
            # The planes of a volume share one.
            keys = [pair.volume.name if pair.volume else index for index, pair in enumerate(self.pairs)]
            for key, pair in zip(keys, self.pairs, strict=True):
                if key not in found:
                    found[key] = Measurement.of(survey(pair.frame, channels), limit)
            self._measurements[channels, limit] = [found[key] for key in keys]
        return self._measurements[channels, limit]

    def statistics(self, standardisation: Standardisation) -> list[Statistics]:
        """Return each input's statistics."""
        measurements = self.measurements(standardisation.channels, standardisation.limit)
        return [standardisation.statistics(measurement) for measurement in measurements]

    @property
    def is_learnable(self) -> bool:
        """Whether there is anything to learn. Classes need at least two that have pixels to train on."""
        # Objects may fill their images, as the cells of a tissue do.
        if self.target.is_geometric:
            return len(self.landmarks) > 0
        if self.target.class_count:
            return len(self.class_pixels) >= 2
        return bool(self.cumulative_shares[-1])

    @property
    def has_corrections(self) -> bool:
        """Whether the truths are a model's own results, which a user has corrected in some places."""
        return any(pair.corrected is not None for pair in self.pairs)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether a crop anywhere would mostly have nothing to learn from."""
        return self.target.sparse and not are_filled(self.pairs)

    @cached_property
    def class_pixels(self) -> list[np.ndarray]:
        """For each class that has any, rows of (image, row, column) where it is, so that crops can seek it out."""
        joined = map(np.concatenate, self._pixels_by_class_and_image)
        return [pixels for pixels in joined if len(pixels)]

    @cached_property
    def landmarks(self) -> np.ndarray:
        """Rows of (image, row, column) where the user has corrected an earlier model, or of `Target.landmarks`."""
        masks = {}
        for index, pair in enumerate(self.pairs):
            mask = self.target.landmarks(self.for_loss[index]) if pair.corrected is None else pair.corrected
            if mask is not None:
                masks[index] = mask & self.train_mask[index]
        return np.concatenate([np.zeros((0, 3), int), *map(self._some_pixels, masks, masks.values())])

    @cached_property
    def cumulative_shares(self) -> np.ndarray:
        """For drawing an image. The square root lies between a share for each image and one for each pixel."""
        return np.cumsum([np.count_nonzero(mask) ** 0.5 for mask in self.train_mask])

    @cached_property
    def blank_class(self) -> int | None:
        """See `Target.blank_class`."""
        return self.target.blank_class(self.encoded)

    @cached_property
    def noise(self) -> WhiteNoise | None:
        """What turns the truths into the inputs, if it is only noise."""
        if self.target.class_count or any(pair.known is not None for pair in self.pairs):
            return None
        return find_white_noise([(pair.image, pair.truth) for pair in self.pairs], self.channels)

    @cached_property
    def keeps_tones(self) -> bool:
        """Whether the truths are the inputs restored, as by denoising or deblurring, and so brighten with them."""
        if self.target.class_count or self.target.channels != self.channels:
            return False
        inputs, truths = self.plain_sample(self.channels)
        if truths.size == 0:
            return False
        # In each eighth of the truths' values, the inputs must have the same mean.
        order = np.argsort(truths, axis=None, kind="stable")
        differences = (inputs - truths).ravel()[order]
        offsets = [abs(part.mean()) for part in np.array_split(differences, 8) if len(part)]
        return bool(max(offsets) < _MOST_TONE_OFFSET * truths.std())

    @cached_property
    def saturation(self) -> float:
        """The value, on the 0..1 scale, at which the inputs are cut off. It may be infinite."""
        inputs, _ = self.plain_sample(self.channels)
        if inputs.size and np.count_nonzero(inputs == inputs.max()) > max(3, _SATURATED_SHARE * inputs.size):
            return float(inputs.max())
        return 1.0 if all(full_scale(pair.image.dtype) > 1 for pair in self.pairs) else math.inf

    def plain_sample(self, channels: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `sample`, with the inputs as so many planes on the 0..1 scale."""
        return self.sample(lambda index, grid: to_planes(self.pairs[index].image[grid], channels))

    def sample(self, convert: Callable[[int, Tile], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return an even sample of the training pixels: their inputs and their truth, each as (planes, pixels).

        ``convert`` gives the planes of those pixels of the input that has the given number.
        """
        inputs = []
        truths = []
        for index, pair in enumerate(self.pairs):
            rows, columns = pair.image.shape[:2]
            grid = np.s_[:: 1 + rows // 256, :: 1 + columns // 256]
            trained = self.train_mask[index][grid]
            inputs.append(convert(index, grid)[:, trained])
            truths.append(self.target.to_planes(self.encoded[index][grid])[:, trained])
        return np.hstack(inputs), np.hstack(truths)

    def standardised_sample(self, standardisation: Standardisation) -> tuple[np.ndarray, np.ndarray]:
        """Return the `sample`, as a network with this standardisation sees it."""
        statistics = self.statistics(standardisation)

        def standardise(index: int, grid: Tile) -> np.ndarray:
            return standardisation.apply(self.pairs[index].image[grid], statistics[index], grid)

        return self.sample(standardise)

    def _labelled(self, index: int) -> np.ndarray:
        labelled = self.target.labelled(self.encoded[index])
        known = self.pairs[index].known
        return labelled if known is None else labelled & known

    def _find_class_pixels(self) -> list[list[np.ndarray]]:
        images = range(len(self.pairs))
        return [[self._some_of_class(label, index) for index in images] for label in range(self.target.class_count)]

    def _some_of_class(self, label: int, index: int) -> np.ndarray:
        return self._some_pixels(index, (self.encoded[index] == label) & self.train_mask[index])

    def _some_pixels(self, index: int, mask: np.ndarray) -> np.ndarray:
        places = np.flatnonzero(mask)
        chosen = self._rng.choice(places, min(len(places), _CLASS_PIXELS), replace=False)
        rows, columns = np.unravel_index(chosen, mask.shape)
        return np.column_stack([np.full(len(chosen), index), rows, columns])
