"""Elastic registration: rounds of votes and of fitting a sheet to them, from coarse to fine."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ommatid.registration.elastic.sheet import NodeVotes, Sheet, fit_sheet
from ommatid.registration.motions import mapped, scale_of, step_matrices, with_unit_depth
from ommatid.registration.pairs.comparison import ViewPairs
from ommatid.registration.pairs.confidence import evidence
from ommatid.registration.pairs.fit import fit_votes
from ommatid.registration.pairs.pyramid import ImagePyramid
from ommatid.registration.pairs.refine import MAX_ZOOM, Pairing
from ommatid.registration.pairs.search import SURE, attempts
from ommatid.registration.pairs.votes import lucas_kanade

# The levels that are fitted, by their mean sides. Up to the middle one, a bend is only rough.
_COARSEST = 32
_ROUGH = 64
_FINEST = 1024
# A cell of the sheet spans at least this many pixels of a level, and of the full image.
_LEVEL_CELL = 4
_FULL_CELL = 10
_MOST_CELLS = 48
_ROUGH_ROUNDS = 6
_FINE_ROUNDS = 3
_ROUGH_STIFFNESS = 100.0
# Each stiffness, and a handicap: a looser sheet also gains merit by fitting the noise that two levels share.
_STIFFNESSES = {70.0: 0.95, 250.0: 1.0, 1000.0: 1.01}
# Unrelated images agree this much better once they are bent.
_FREEDOM_DISCOUNT = 1.3


@dataclass(frozen=True)
class Bend:
    """A pairing, and the motion that takes the template's point p to ``matrix`` (p + ``sheet`` (p))."""

    pairing: Pairing
    matrix: np.ndarray
    sheet: Sheet

    @classmethod
    def rough(cls, pairing: Pairing, matrix: np.ndarray) -> "Bend":
        """Fit a rough bend from a matrix, on levels so coarse that the finer ones can still judge it."""
        template = pairing.template
        bend = cls(pairing, matrix, Sheet.flat(template.shape, 2))
        for level in range(template.level_near(_COARSEST), template.level_near(_ROUGH) - 1, -1):
            bend = bend.improved(level, _ROUGH_STIFFNESS, _ROUGH_ROUNDS)
        return bend

    def finished(self) -> "Bend":
        """Refine a rough bend to full precision."""
        template = self.pairing.template
        finest = template.level_near(_FINEST)
        tried = max(finest + 1, template.level_near(_ROUGH) - 1)
        trials = {stiffness: self.improved(tried, stiffness, _FINE_ROUNDS) for stiffness in _STIFFNESSES}
        # The next finer level is the judge, as most of its detail and its noise have had no vote.
        merits = {stiffness: trial.views(tried - 1).merit()[0] for stiffness, trial in trials.items()}
        stiffness = max(_STIFFNESSES, key=lambda tried: merits[tried] * _STIFFNESSES[tried])
        bend = trials[stiffness]
        for level in range(tried - 1, finest - 1, -1):
            bend = bend.improved(level, stiffness, _FINE_ROUNDS)
        return bend

    @cached_property
    def straightened(self) -> Pairing:
        """The two images, reduced, as this bend leaves them. No motion is left between them."""
        level = self.pairing.template.level_near(256)
        samples, inside = self._warped(level)
        template = ImagePyramid(self.pairing.template.levels[level])
        return Pairing(template, ImagePyramid(np.where(inside, samples, np.nan)), "similarity", self.pairing.voter)

    @cached_property
    def evidence(self) -> float:
        """For a rough bend, 1 or more if the images agree better than unrelated ones could be bent to."""
        if self.sheet.folds or not 1 / MAX_ZOOM < scale_of(self.matrix) < MAX_ZOOM:
            return 0.0
        return evidence(self.straightened, np.eye(3), sides=(128,)) / _FREEDOM_DISCOUNT

    def as_perspective(self) -> np.ndarray:
        """Return the projective matrix that comes nearest to it, where the images agree."""
        level = self.pairing.template.level_near(_ROUGH)
        rows, columns = self._pixels(level)
        centre = self.pairing.template.centre / 2**level
        unit = max(self.sheet.shape) / 2 / 2**level
        trust = self.views(level).correlation[0] ** 4
        votes = np.stack([*self.sheet.on_grid(rows, columns) / 2**level, trust, 0 * trust, trust]).astype(np.float32)
        step = fit_votes(votes[:, None], -centre[None], unit, "projective", robust=False)
        (change,) = step_matrices(step.displacements / unit, self.sheet.shape, "projective")
        return with_unit_depth(self.matrix @ change, self.sheet.shape)

    def improved(self, level: int, stiffness: float, rounds: int, most_cells: int = _MOST_CELLS) -> "Bend":
        """Return the bend after some rounds of votes on one level."""
        cells = min(max(self.sheet.shape) / max(_LEVEL_CELL * 2**level, _FULL_CELL), most_cells)
        bend = replace(self, sheet=self.sheet.with_cells(round(cells)))
        for _ in range(rounds):
            votes = NodeVotes.pooled(lucas_kanade(bend.views(level))[:, 0], bend.sheet, level)
            bend = replace(bend, sheet=fit_sheet(bend.sheet, votes, stiffness))
        return bend

    def _pixels(self, level: int) -> list[np.ndarray]:
        """Return the rows and the columns of the full template that a level has."""
        return [np.arange(side) * 2**level for side in self.pairing.template.levels[level].shape]

    def _warped(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the other image on one of the template's levels, and where it covers that."""
        rows, columns = self._pixels(level)
        across, down = self.sheet.on_grid(rows, columns)
        x, y = mapped(self.matrix, columns + across, rows[:, None] + down)
        return self.pairing.other.sample_at(x, y, float(scale_of(self.matrix)) * 2**level)

    def views(self, level: int) -> ViewPairs:
        """Return the two images at one of the template's levels."""
        samples, inside = self._warped(level)
        return ViewPairs.of(self.pairing.template.levels[level], samples[None], inside[None])


def search_bend(pairing: Pairing, guesses: Iterable[np.ndarray] = ()) -> Bend:
    """Return the best rough bend from these matrices. While the evidence is weak, a search supplies more starts."""
    searched = (attempted.matrix_from(pairing.template, start) for attempted, start in attempts(pairing))
    bends = []
    for start in chain(guesses, searched):
        bends.append(Bend.rough(pairing, start))
        if bends[-1].evidence >= SURE:
            break
    return max(bends, key=lambda bend: bend.evidence)
