"""The motion between two frames of a stack. Among alignments that fit about equally, it is the smallest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.registration.motions import restricted
from ommatid.registration.pair import by_chance
from ommatid.registration.pairs.confidence import evidence
from ommatid.registration.pairs.refine import Pairing
from ommatid.registration.pairs.rivals import are_same, contenders, contest, is_mirrored, strong_shifts
from ommatid.registration.pairs.search import SURE, Found, search
from ommatid.registration.results import FailedRegistration
from ommatid.registration.stacks.depth import depth_shift
from ommatid.registration.stacks.freedom import OwnMotions
from ommatid.registration.stacks.movie import PreparedFrame

# A repeating scene may take a few steps to reach its smallest motion.
_MOST_STEPS = 4
# A jump or a turn is unlikely between frames, and so needs more evidence than 1.
_JUMP = 1.3
# One that has equals needs still more, or it is just one of several that chance offers.
_REPEATING = 2.0


class Link(NamedTuple):
    """The ``matrix`` of this ``motion`` that maps the pixels of frame ``source`` into frame ``target``."""

    source: int
    target: int
    matrix: np.ndarray
    motion: str
    evidence: float
    uncertainty: float
    depth_shift: float
    target_shape: tuple[int, ...]


@dataclass(frozen=True)
class FrameLinker:
    """Measures links between the frames that ``frame`` gives. Without a ``motion``, each takes the simplest."""

    frame: Callable[[int], PreparedFrame]
    motion: str | None
    voter: str

    def find(self, source: int, target: int) -> Link | FailedRegistration:
        """Link two frames without a first guess."""
        try:
            pairing = self._pairing(source, target, self.motion or "translation")
        except InputError as error:
            return FailedRegistration(str(error))
        found = _smallest(pairing)
        if self.motion is None and found.evidence < SURE:
            found = _turned_if_better(found, _smallest(replace(pairing, motion="similarity")), pairing)
        if found.evidence < 1:
            return by_chance(self.motion, found.evidence)
        return self._finished(source, target, found, pairing)

    def confirm(self, source: int, target: int, guess: np.ndarray, motion: str) -> Link | None:
        """Link two frames from the ``guess`` that other links give. Return None if they have too little in common."""
        pairing = self._pairing(source, target, motion)
        found = Found.near(pairing, guess, searched=False)
        return self._finished(source, target, found, pairing) if found.evidence >= 1 else None

    def refitted(self, link: Link) -> Link:
        """Fit a link again with the linker's own motion."""
        pairing = self._pairing(link.source, link.target, self.motion or link.motion)
        start = restricted(link.matrix, pairing.template.shape, pairing.motion)
        return self._finished(link.source, link.target, Found(link.evidence, pairing, pairing.settle(start)), pairing)

    def _pairing(self, source: int, target: int, motion: str) -> Pairing:
        return Pairing(self.frame(source).picture, self.frame(target).picture, motion, self.voter)

    def _finished(self, source: int, target: int, found: Found, pairing: Pairing) -> Link:
        _, oriented, matrix = found
        parts = OwnMotions(oriented, matrix) if self.motion in (None, "translation") else None
        if parts and self.motion is None:
            motion, matrix = parts.simplest()
            oriented = replace(oriented, motion=motion)
        fitted = oriented.finish(matrix)
        matrix, uncertainty = parts.common_shift(fitted) if parts and oriented.motion == "translation" else fitted
        matrix = oriented.matrix_from(pairing.template, matrix)
        first, second = self.frame(source).volume, self.frame(target).volume
        depth = depth_shift(first, second, matrix) if first and second else 0.0
        return Link(source, target, matrix, oriented.motion, found.evidence, uncertainty, depth, pairing.other.shape)


def _smallest(pairing: Pairing) -> Found:
    """Return the best alignment, and among equals the one that moves least."""
    starts = strong_shifts(pairing)
    near = Found.near(pairing, starts[0], searched=False)
    # A shift is a good start only for a shift: from there, a freer motion may come to fit just the middle.
    if pairing.motion == "translation" and near.evidence >= SURE and len(starts) == 1:
        return near
    far = search(pairing)
    if far.evidence < 1:
        return near

    oriented = far.pairing
    guess = pairing.matrix_from(oriented.template, near.matrix)
    matrix = far.matrix
    for _ in range(_MOST_STEPS):
        best, equals = contest(oriented, matrix, [guess])
        last, matrix = matrix, min([best, *equals], key=lambda rival: oriented.distance(rival, np.eye(3)))
        if matrix is last or are_same(oriented, matrix, guess):
            break
    searched = not are_same(oriented, matrix, guess)
    found = Found(evidence(oriented, matrix, searched=searched), oriented, matrix)
    if not searched or found.evidence >= _REPEATING:
        return found
    is_doubtful = found.evidence < _JUMP or equals or is_mirrored(oriented, matrix)
    return near if is_doubtful else found


def _turned_if_better(shifted: Found, turned: Found, pairing: Pairing) -> Found:
    """Return the rotated alignment only if it clearly beats the shift, since a few round objects fit many rotations."""
    if turned.evidence < _JUMP:
        return shifted
    if shifted.evidence < 1:
        return turned
    matrices = [found.pairing.matrix_from(pairing.template, found.matrix) for found in (shifted, turned)]
    return shifted if contenders(pairing, matrices)[0] is matrices[0] else turned
