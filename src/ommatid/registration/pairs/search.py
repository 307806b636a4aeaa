"""Finding the motion from no first guess: cheap attempts first, and more only while the evidence is weak."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.compiled.imaging import similarity
from ommatid.registration.pairs.confidence import evidence
from ommatid.registration.pairs.refine import Pairing
from ommatid.registration.pairs.sweep import sweep

# Evidence beyond which no further attempt is made.
SURE = 1.6
# Sweeps try the powers of this scale: first up to the near one, and at last up to the far one.
_SCALE_STEP = 1.14
_NEAR_POWER = 2
_FAR_POWER = 9


class Found(NamedTuple):
    """The evidence for a matrix, which is in the terms of ``pairing``."""

    evidence: float
    pairing: Pairing
    matrix: np.ndarray

    @classmethod
    def near(cls, pairing: Pairing, start: np.ndarray, *, searched: bool = True) -> "Found":
        """Return the alignment that a good start leads to."""
        matrix = pairing.settle(start)
        return cls(evidence(pairing, matrix, searched=searched), pairing, matrix)


def search(pairing: Pairing) -> Found:
    """Return the best alignment, polished only at a coarse level. Its pairing may have the two images exchanged."""
    found = []
    for attempted, start in attempts(pairing):
        found.append(Found.near(attempted, start))
        if found[-1].evidence >= SURE:
            break
    # On a repeating texture, evidence is low even where the images agree best, so agreement decides.
    passed = [attempt for attempt in found if attempt.evidence >= 1]
    if len(passed) > 1:
        return max(passed, key=lambda attempt: attempt.pairing.merit(attempt.matrix))
    return max(found, key=lambda attempt: attempt.evidence)


def attempts(pairing: Pairing) -> Iterator[tuple[Pairing, np.ndarray]]:
    """Rough alignments, each in the terms of its own pairing, from the cheapest to find on."""
    for attempted, rivals in _rivals(pairing):
        # In strong perspective, one part of the image fits first, and the fit has to spread from there.
        rounds = 12 if attempted.motion == "projective" else 3
        yield attempted, attempted.compete(rivals, 64, rounds, 1)[0]


def _rivals(pairing: Pairing) -> Iterator[tuple[Pairing, np.ndarray]]:
    if pairing.template.side > pairing.other.side:
        pairing = pairing.exchanged()
    template, other = pairing.template, pairing.other
    turns = pairing.motion != "translation"
    zooms = turns and pairing.motion != "rigid"

    def centred(scales: Sequence[float], degrees: Sequence[int]) -> np.ndarray:
        angles = np.radians(degrees)
        return np.array(
            [similarity(scale, angle, template.centre, other.centre) for scale in scales for angle in angles]
        )

    shifted = sweep(template, other, [1], 1, 1)
    rivals = [centred([1], [-13, 0, 13] if turns else [0]), shifted]
    if turns:
        all_around = centred([0.83, 1.2] if zooms else [1], range(0, 360, 30))
        rivals.append(pairing.compete(all_around, 16, 4, 4))
    yield pairing, pairing.compete(np.concatenate(rivals), 32, 4, 2)
    # Fine detail can be lost on the coarsest levels, which then lead good starts astray.
    yield pairing, np.concatenate([shifted, centred([1], [0])])
    if not turns:
        return

    near_powers = range(-_NEAR_POWER, _NEAR_POWER + 1) if zooms else range(1)
    yield pairing, sweep(template, other, [_SCALE_STEP**power for power in near_powers], 44, 5)
    if not zooms:
        return
    # The template has to be the image that shows less of the scene.
    for oriented, tried in ((pairing, near_powers), (pairing.exchanged(), range(0))):
        scales = [_SCALE_STEP**power for power in range(-_FAR_POWER, _FAR_POWER + 1) if power not in tried]
        scales = [scale for scale in scales if scale * oriented.template.side < 0.9 * oriented.other.side]
        if scales:
            yield oriented, sweep(oriented.template, oriented.other, scales, 36, 5, side=36)
