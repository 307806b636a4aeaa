"""The training pairs, encoded, and split into pixels to train on and pixels to score on."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ommatid.intensity.moments import Moments, measure
from ommatid.intensity.planes import common_channels
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target
from ommatid.operators.targets.classes import count_labels
from ommatid.operators.training.noise import WhiteNoise, find_white_noise
from ommatid.tiles import Tile, tiles

# An image is cut into about 16 x 16 blocks, and one in 12 is held out.
_BLOCKS_A_SIDE = 16
_HELD_OUT_ONE_IN = 12
# How many pixels of each class are remembered in each image.
_CLASS_PIXELS = 2000


class Dataset:
    """Pairs that are ready to be sampled. Every list has an entry for each pair.

    Attributes
    ----------
    pairs : list of Pair
        In their stored types.
    target : Target
        How their truths are read.
    channels : int
        The number that serves all inputs.
    encoded : list of ndarray
        The truths, as `Target.encode` gives them.
    train_mask, held_out : list of ndarray of bool
        Each labelled pixel is in exactly one of the two.
    """

    def __init__(self, pairs: Sequence[Pair], target: Target, rng: np.random.Generator) -> None:
        self.pairs = list(pairs)
        self.target = target
        self.channels = common_channels([pair.image for pair in pairs], [pair.image_name for pair in pairs])
        self._rng = rng
        self._moments: dict[int, list[Moments]] = {}
        self.moments(self.channels)  # This refuses NaN before any training.

        self.encoded = [target.encode(pair.truth, pair.truth_name) for pair in pairs]
        self.train_mask = []
        self.held_out = []
        for encoded, blocks in zip(self.encoded, _hold_out(self.encoded, target.class_count, rng), strict=True):
            labelled = target.labelled(encoded)
            self.train_mask.append(labelled & ~blocks)
            self.held_out.append(labelled & blocks)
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
        self.train_mask[index] = target.labelled(self.encoded[index])
        self.held_out[index] = np.zeros_like(self.train_mask[index])

        if new_target:
            self._pixels_by_class_and_image = self._find_class_pixels()
        else:
            for label, by_image in enumerate(self._pixels_by_class_and_image):
                by_image[index] = self._some_pixels(label, index)
        for name in ("class_pixels", "cumulative_shares", "blank_class", "noise"):
            vars(self).pop(name, None)

    def moments(self, channels: int) -> list[Moments]:
        """Each input's moments, as so many planes."""
        if channels not in self._moments:
            self._moments[channels] = [measure(pair.image, channels, pair.image_name) for pair in self.pairs]
        return self._moments[channels]

    @property
    def is_learnable(self) -> bool:
        """Whether there is anything to learn. Classes need at least two that have pixels to train on."""
        if self.target.class_count:
            return len(self.class_pixels) >= 2
        return bool(self.cumulative_shares[-1])

    @cached_property
    def class_pixels(self) -> list[np.ndarray]:
        """For each class that has any, rows of (image, row, column) where it is, so that crops can seek it out."""
        joined = map(np.concatenate, self._pixels_by_class_and_image)
        return [pixels for pixels in joined if len(pixels)]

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
        if self.target.class_count:
            return None
        return find_white_noise([(pair.image, pair.truth) for pair in self.pairs], self.channels)

    def sample(self, to_planes: Callable[[int, np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """An even sample of the training pixels: their inputs and their truth, each as (planes, pixels).

        ``to_planes`` converts a part of the input that has the given number.
        """
        inputs = []
        truths = []
        for index, pair in enumerate(self.pairs):
            rows, columns = pair.image.shape[:2]
            grid = np.s_[:: 1 + rows // 256, :: 1 + columns // 256]
            trained = self.train_mask[index][grid]
            inputs.append(to_planes(index, pair.image[grid])[:, trained])
            truths.append(self.target.to_planes(self.encoded[index][grid])[:, trained])
        return np.hstack(inputs), np.hstack(truths)

    def _find_class_pixels(self) -> list[list[np.ndarray]]:
        images = range(len(self.pairs))
        return [[self._some_pixels(label, index) for index in images] for label in range(self.target.class_count)]

    def _some_pixels(self, label: int, index: int) -> np.ndarray:
        labels = self.encoded[index]
        places = np.flatnonzero((labels == label) & self.train_mask[index])
        chosen = self._rng.choice(places, min(len(places), _CLASS_PIXELS), replace=False)
        rows, columns = np.unravel_index(chosen, labels.shape)
        return np.column_stack([np.full(len(chosen), index), rows, columns])


def _hold_out(encoded: Sequence[np.ndarray], class_count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A mask of scattered square blocks for each image. No class gives up more than a quarter of its pixels."""
    spare = np.sum([count_labels(truth, class_count) for truth in encoded], axis=0) // 4
    masks = []
    for truth in encoded:
        mask = np.zeros(truth.shape[:2], bool)
        for block in _random_blocks(mask.shape, rng):
            taken = count_labels(truth[block], class_count)
            if (taken <= spare).all():
                spare -= taken
                mask[block] = True
        masks.append(mask)
    return masks


def _random_blocks(shape: tuple[int, ...], rng: np.random.Generator) -> list[Tile]:
    side = max(1, int(math.sqrt(math.prod(shape)) / _BLOCKS_A_SIDE))
    blocks = list(tiles(shape, (side, side)))
    chosen = rng.choice(len(blocks), len(blocks) // _HELD_OUT_ONE_IN, replace=False)
    return [blocks[number] for number in chosen]
