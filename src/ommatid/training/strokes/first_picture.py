"""The first model for some strokes, which takes no training."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ommatid.intensity.standardisation import Standardisation
from ommatid.training.augment import ALL_SYMMETRIES, UPRIGHT
from ommatid.training.strokes.discriminant import solve_readout
from ommatid.training.strokes.mixtures import choose_mixing
from ommatid.training.strokes.painted import PaintedPatch
from ommatid.training.strokes.student import Sample, Student, pretrained

_CLEAR_DIRECTION = 0.4


def first_student(patches: Sequence[PaintedPatch], standardisation: Standardisation, class_count: int) -> Student:
    """Return the pretrained cell, on the mixtures and with the read-out that suit the strokes."""
    return solved(pretrained(choose_mixing(patches, standardisation, class_count)), patches, class_count)


def solved(student: Student, patches: Sequence[PaintedPatch], class_count: int) -> Student:
    """Return the student with a read-out for these strokes alone."""
    states = student.sample(patches, class_count)
    return student.with_readout(solve_readout(states.by_class, states.everywhere))


def harmless_symmetries(student: Student, patches: Sequence[PaintedPatch]) -> Sequence[int]:
    """All flips and turns, unless two classes run in different directions, as the grains of two woods may."""
    tensors = (_structure_tensor(student.mixed(patch.planes)[0]) for patch in patches)
    by_class = Sample.of(tensors, patches, student.network.cell.outputs).by_class
    # A direction as a vector at twice its angle. Its length is 1 if all edges under the strokes run that way.
    directions = [of_class[:2].sum(axis=1) / max(of_class[2].sum(), 1e-12) for of_class in by_class]
    clear = [direction for direction in directions if np.linalg.norm(direction) > _CLEAR_DIRECTION]
    differ = any(np.linalg.norm(one - other) > _CLEAR_DIRECTION for one, other in combinations(clear, 2))
    return UPRIGHT if differ else ALL_SYMMETRIES


def _structure_tensor(plane: np.ndarray) -> np.ndarray:
    """Return each pixel's gradient as a vector at twice its angle and of its squared length, and that length."""
    down, right = np.gradient(plane)
    return np.array([right**2 - down**2, 2 * right * down, right**2 + down**2])
