"""What unpainted pixels are trained towards: a model's own picture, mended around the strokes that it gets wrong.

Training on the strokes alone would learn them by heart, and spoil all else.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.images.tiles import with_halo
from ommatid.operators.targets.classes import UNLABELLED, softmax
from ommatid.training.strokes.correction import stroke_shift
from ommatid.training.strokes.discriminant import read_out
from ommatid.training.strokes.likeness import Likeness, pulled
from ommatid.training.strokes.painted import PaintedPatch
from ommatid.training.strokes.student import Sample, Student

# Strokes that contradict each other blur a model, and its successors would grow vaguer with each correction.
_SHARPENING = 2
# A painted pixel whose class is less likely than this spreads it to pixels that are near, and look alike.
_SURE = 0.7
_MOST_SOURCES_A_PATCH = 40
_REACH = 16
_NEAR_SQUARED = 128
_ALIKE_SQUARED = 0.18


class Lesson(NamedTuple):
    """Patches to train on.

    Attributes
    ----------
    patches : list of Patch
        With the student's mixtures for planes.
    chances : list of ndarray
        For each, the teacher's probabilities as (classes, rows, columns).
    shift : ndarray of shape (classes,)
        See `stroke_shift`.
    """

    patches: list[PaintedPatch]
    chances: list[np.ndarray]
    shift: np.ndarray


def prepare_lesson(teacher: Student, patches: Sequence[PaintedPatch]) -> Lesson:
    """Return the pseudo-labels that the ``teacher`` gives each patch."""
    readout = teacher.readout
    states = [teacher.states(patch.planes) for patch in patches]
    sample = Sample.of(states, patches, len(readout))
    likeness = Likeness.of(readout, sample)

    chances = []
    for patch, of_patch in zip(patches, states, strict=True):
        outputs = read_out(readout, of_patch.reshape(len(of_patch), -1)).reshape(-1, *of_patch.shape[1:])
        picture = softmax(_SHARPENING * outputs, axis=0)
        pull = np.maximum(
            _pull_nearby(picture, patch.labels, of_patch, likeness.variance), _pull_anywhere(of_patch, likeness)
        )
        chances.append(pulled(picture, pull))
    mixed = [patch._replace(planes=teacher.mixed(patch.planes)) for patch in patches]
    return Lesson(mixed, chances, stroke_shift(readout, sample.everywhere).astype(np.float32))


def _pull_anywhere(states: np.ndarray, likeness: Likeness) -> np.ndarray:
    """Return the pull of like strokes anywhere. It works on blocks of 2x2 pixels, which is four times as fast."""
    blocks = (states[:, ::2, ::2] + states[:, 1::2, 1::2]) / 2
    pull = likeness.pull(blocks.reshape(len(blocks), -1)).reshape(-1, *blocks.shape[1:])
    return pull.repeat(2, axis=1).repeat(2, axis=2)


def _pull_nearby(chances: np.ndarray, labels: np.ndarray, states: np.ndarray, variance: float) -> np.ndarray:
    """Close to a stroke that is missed, it counts even if other classes' strokes look the same."""
    rows, columns = np.nonzero(labels != UNLABELLED)
    missed = np.flatnonzero(chances[labels[rows, columns], rows, columns] < _SURE)
    sources = missed[:: 2 + len(missed) // _MOST_SOURCES_A_PATCH]

    pull = np.zeros_like(chances)
    down, right = (np.arange(side, dtype=np.float32) for side in labels.shape)
    for row, column in zip(rows[sources].tolist(), columns[sources].tolist(), strict=True):
        window, _ = with_halo(np.s_[row : row + 1, column : column + 1], _REACH, labels.shape)
        distance = (down[window[0], None] - row) ** 2 + (right[window[1]] - column) ** 2
        difference = states[:, *window] - states[:, row, column, None, None]
        unlikeness = np.einsum("nij,nij->ij", difference, difference) / variance
        of_class = pull[labels[row, column], *window]
        np.maximum(
            of_class, np.exp(-np.minimum(distance / _NEAR_SQUARED + unlikeness / _ALIKE_SQUARED, 30)), out=of_class
        )
    return pull
