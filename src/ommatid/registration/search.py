"""Finding the motion from no first guess: cheap attempts first, and more only while the evidence is weak."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ommatid.compiled.imaging import similarity
from ommatid.registration.confidence import evidence
from ommatid.registration.pyramid import ImagePyramid
from ommatid.registration.refine import Pairing
from ommatid.registration.sweep import sweep
from ommatid.registration.views import Views

# Evidence beyond which no further attempt is made.
_SURE = 1.6
_SCALE_STEP = 1.14


class Found(NamedTuple):
    """The evidence for a matrix, which is in the terms of ``pairing``."""

    evidence: float
    pairing: Pairing
    matrix: np.ndarray

    def finished(self, reference: ImagePyramid) -> np.ndarray:
        """The matrix at full precision, in the terms of ``reference``, which is one of the pairing's images."""
        template = self.pairing.template
        matrix = self.pairing.finish(self.matrix, max(0, template.level_near(128) - 1))
        return matrix if template is reference else np.linalg.inv(matrix)


def search(pairing: Pairing) -> Found:
    """The best alignment, polished only at a coarse level. Its pairing may have the two images exchanged."""
    found = []
    for own, rivals in _attempts(pairing):
        matrix = own.polish(own.compete(rivals, 64, 3, 1)[0], own.template.level_near(128), 5, 0.12)[0]
        found.append(Found(evidence(own, matrix), own, matrix))
        if found[-1].evidence >= _SURE:
            break
    # On a repeating texture, evidence is low even where the images agree best, so agreement decides.
    passed = [own for own in found if own.evidence >= 1]
    return max(passed, key=_merit) if len(passed) > 1 else max(found, key=lambda own: own.evidence)


def _merit(found: Found) -> float:
    template = found.pairing.template
    return float(Views.whole(template, found.pairing.other, template.level_near(128), found.matrix[None]).merit()[0])


def _attempts(pairing: Pairing) -> Iterator[tuple[Pairing, np.ndarray]]:
    exchanged = replace(pairing, template=pairing.other, other=pairing.template)
    if pairing.template.side > pairing.other.side:
        pairing, exchanged = exchanged, pairing
    template, other = pairing.template, pairing.other
    turns = pairing.motion != "translation"
    zooms = pairing.motion in ("similarity", "affine")

    def starts(scales: tuple[float, ...], degrees: range) -> np.ndarray:
        return np.array([similarity(s, np.radians(d), template.centre, other.centre) for s in scales for d in degrees])

    rivals = [starts((1,), range(-13, 14, 13) if turns else range(1)), sweep(template, other, [1], 1, 1)]
    if turns:
        rivals.append(pairing.compete(starts((0.83, 1.2) if zooms else (1,), range(0, 360, 30)), 16, 4, 4))
    yield pairing, pairing.compete(np.concatenate(rivals), 32, 4, 2)
    yield pairing, np.concatenate([rivals[1], starts((1,), range(1))])
    if not turns:
        return
    yield pairing, sweep(template, other, [_SCALE_STEP**k for k in range(-2, 3)] if zooms else [1], 44, 5)
    # The template is the image that shows less of the scene.
    for own in (pairing, exchanged) if zooms else ():
        powers = [k for k in range(-9, 10) if abs(k) > 2 or own is exchanged]
        if scales := [_SCALE_STEP**k for k in powers if _SCALE_STEP**k * own.template.side < 0.9 * own.other.side]:
            yield own, sweep(own.template, own.other, scales, 36, 5, side=36)
