"""Spreading a correction to whatever looks like it, anywhere in the images."""

from dataclasses import dataclass

import numpy as np

from ommatid.operators.targets.classes import softmax
from ommatid.training.strokes.discriminant import read_out
from ommatid.training.strokes.student import Sample

# A painted pixel is missed if its class is less likely than this. One near an outline would drag all outlines with it.
_MISSED = 0.12
_EXAMPLES_A_CLASS = 48
# Squared distances are between states that are scaled to a total variance of 1.
_ALIKE_SQUARED = 1.0
# So only what is far more like the missed strokes is pulled.
_MARGIN_POWER = 3


@dataclass(frozen=True)
class Likeness:
    """For each class, examples of the states under its strokes: the ``missed`` ones, and ``all`` kinds."""

    missed: list[np.ndarray]
    all: list[np.ndarray]
    variance: float

    @classmethod
    def of(cls, readout: np.ndarray, states: Sample) -> "Likeness":
        """Find the strokes that this read-out misses."""
        missed, all_kinds = [], []
        for label, of_class in enumerate(states.by_class):
            is_missed = softmax(read_out(readout, of_class), axis=0)[label] < _MISSED
            missed.append(_thinned(of_class[:, is_missed]))
            all_kinds.append(np.hstack([missed[-1], _thinned(of_class[:, ~is_missed])]))
        return cls(missed, all_kinds, max(float(states.everywhere.var(axis=1).sum()), 1e-12))

    def pull(self, states: np.ndarray) -> np.ndarray:
        """Return how much more each pixel is like a class's missed strokes than like others', from 0 to 1."""
        pull = np.zeros((len(self.all), states.shape[1]), np.float32)
        if not any(of_class.size for of_class in self.missed):
            return pull
        distances = np.array([self._nearest(examples, states) for examples in self.all])
        for label, examples in enumerate(self.missed):
            if examples.size:
                to_class = self._nearest(examples, states)
                other = np.delete(distances, label, axis=0).min(axis=0)
                margin = ((other - to_class) / (other + to_class + 1e-6)).clip(0)
                pull[label] = margin**_MARGIN_POWER * np.exp(-np.minimum(to_class / _ALIKE_SQUARED, 30))
        return pull

    def _nearest(self, examples: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return each pixel's squared distance to the nearest example."""
        examples = examples.astype(states.dtype)
        without_own_length = (examples**2).sum(axis=0)[:, None] - 2 * examples.T @ states
        return (without_own_length.min(axis=0) + (states**2).sum(axis=0)).clip(0) / self.variance


def _thinned(states: np.ndarray) -> np.ndarray:
    return states[:, :: 1 + states.shape[1] // _EXAMPLES_A_CLASS]


def pulled(chances: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Return probabilities, with the classes first, that have moved so far towards each class."""
    moved = chances * (1 - pull.max(axis=0)) + pull
    return moved / moved.sum(axis=0)
