"""Training pairs: checked, and split into pixels to train on and pixels to score on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity import check_image, common_channels, measure
from ommatid.operators.codings import UNLABELLED, Classes
from ommatid.operators.kinds import count_labels
from ommatid.operators.noise import WhiteNoise, find_white_noise

# One block in this many is held out.
_HELD_OUT = 12
_SPOTS_A_CLASS = 2000


@dataclass(frozen=True)
class Pair:
    """An input and its target, in their stored types, with the names that messages give them."""

    input: np.ndarray
    target: np.ndarray
    input_name: str
    target_name: str

    def __post_init__(self) -> None:
        check_image(self.input, self.input_name)
        check_image(self.target, self.target_name)
        if self.input.shape[:2] != self.target.shape[:2]:
            target, source = (f"{image.shape[1]}x{image.shape[0]}" for image in (self.target, self.input))
            raise InputError(f"{self.target_name} is {target} but {self.input_name} is {source}; crop or re-export it")
        if self.target.dtype.kind == "f" and not np.isfinite(self.target).all():
            raise InputError(f"{self.target_name} holds NaN or infinite values; replace them with numbers")


def pairs_from_arrays(
    inputs: np.ndarray | Sequence[np.ndarray], targets: np.ndarray | Sequence[np.ndarray]
) -> list[Pair]:
    """Pairs from one image on each side, two lists, or two stacks along the first axis."""
    if not isinstance(inputs, list | tuple) and not isinstance(targets, list | tuple):
        inputs, targets = np.asarray(inputs), np.asarray(targets)
        coloured = inputs.ndim == targets.ndim == 3 and min(inputs.shape[2], targets.shape[2]) <= 4
        if coloured or min(inputs.ndim, targets.ndim) <= 2:
            return [Pair(inputs, targets, "the input", "the target")]
    if len(inputs) != len(targets) or len(inputs) == 0:
        raise InputError(f"there are {len(inputs)} inputs and {len(targets)} targets; give one target for each input")
    both = enumerate(zip(inputs, targets, strict=True))
    return [Pair(np.asarray(image), np.asarray(target), f"input {i}", f"target {i}") for i, (image, target) in both]


class Examples:
    """Pairs ready to sample from. ``answers`` are class labels or target images; ``used`` excludes the held-out."""

    def __init__(self, pairs: Sequence[Pair], classes: Classes | None, rng: np.random.Generator) -> None:
        self.pairs, self.classes = pairs, classes
        self.channels = common_channels([p.input for p in pairs], [p.input_name for p in pairs])
        self._moments: dict[int, np.ndarray] = {}
        self.moments(self.channels)
        self.answers = [classes.labels(p.target, p.target_name) if classes else p.target for p in pairs]
        self.held_out = _hold_out(self.answers, classes.outputs if classes else 0, rng)
        self.used = [
            ~held & (answer != UNLABELLED) if classes else ~held
            for held, answer in zip(self.held_out, self.answers, strict=True)
        ]
        self._rng = rng

    def moments(self, channels: int) -> np.ndarray:
        """Each input's `measure`."""
        if channels not in self._moments:
            self._moments[channels] = np.array([measure(p.input, channels, p.input_name) for p in self.pairs])
        return self._moments[channels]

    @cached_property
    def noise(self) -> WhiteNoise | None:
        """What turns the targets into the inputs, if it is only noise."""
        pairs = [(pair.input, pair.target) for pair in self.pairs]
        return None if self.classes else find_white_noise(pairs, self.channels)

    @cached_property
    def spots(self) -> list[np.ndarray]:
        """For each class, some (image, row, column) where it is, so that crops can seek out rare ones."""
        spots = []
        for label in range(self.classes.outputs if self.classes else 0):
            found = []
            for index, (labels, used) in enumerate(zip(self.answers, self.used, strict=True)):
                places = np.flatnonzero((labels == label) & used)
                places = self._rng.choice(places, min(len(places), _SPOTS_A_CLASS), replace=False)
                found.append(np.column_stack([np.full(len(places), index), *np.divmod(places, labels.shape[1])]))
            spots.append(np.concatenate(found))
        return spots


def _hold_out(answers: Sequence[np.ndarray], classes: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Scattered square blocks of each image. No class gives up more than a quarter of its pixels."""
    spare = sum(count_labels(labels, classes) for labels in answers) // 4 if classes else None
    masks = []
    for answer in answers:
        rows, columns = answer.shape[:2]
        side = max(1, int((rows * columns) ** 0.5 / 16))
        across = -(-columns // side)
        blocks = -(-rows // side) * across
        mask = np.zeros((rows, columns), bool)
        for block in rng.choice(blocks, blocks // _HELD_OUT, replace=False):
            top, left = block // across * side, block % across * side
            tile = np.s_[top : top + side, left : left + side]
            if spare is not None:
                taken = count_labels(answer[tile], classes)
                if (taken > spare).any():
                    continue
                spare -= taken
            mask[tile] = True
        masks.append(mask)
    return masks
