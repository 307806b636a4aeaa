"""Improving matrices, which map the template's pixels into the other image, by rounds of votes and fits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ommatid.compiled import imaging
from ommatid.registration.motions import distance, scale_of, shifts, simpler, step_matrices, with_unit_depth, zoom
from ommatid.registration.pairs import votes
from ommatid.registration.pairs.comparison import ViewPairs, gradients
from ommatid.registration.pairs.fit import fit_votes
from ommatid.registration.pairs.pyramid import ImagePyramid

# Each voter, and the gain that makes up for its votes falling short when far from the answer.
VOTERS = {"cell": (votes.cell, 1.6), "lucas-kanade": (votes.lucas_kanade, 1.3)}
MAX_ZOOM = 3.6
_MOST_GAIN = 5
_LARGEST_STEP = 0.5
# A larger level is fitted on patches, one from each square of a grid.
_WHOLE_PIXELS = 400**2
_PATCH = 64
_GRID = 6


class Estimate(NamedTuple):
    """A matrix, and by how many of the template's pixels it may be off at the corners."""

    matrix: np.ndarray
    uncertainty: float


@dataclass(frozen=True)
class Pairing:
    """A template, the image that it is sought in, the kind of motion, and who votes at the coarse levels."""

    template: ImagePyramid
    other: ImagePyramid
    motion: str
    voter: str

    def exchanged(self) -> "Pairing":
        """Return the pairing with the two images in each other's roles."""
        return replace(self, template=self.other, other=self.template)

    def matrix_from(self, reference: ImagePyramid, matrix: np.ndarray) -> np.ndarray:
        """Return one of its matrices in the terms of ``reference``, which is one of its two images."""
        if self.template is reference:
            return matrix
        return with_unit_depth(np.linalg.inv(matrix), reference.shape, self.motion)

    def views(self, matrices: np.ndarray, level: int, order: int = imaging.LINEAR) -> ViewPairs:
        """Return the two images at one of the template's levels, under each matrix."""
        return ViewPairs.whole(self.template, self.other, level, matrices, order)

    def merit(self, matrix: np.ndarray) -> float:
        """Return how well the two agree under a matrix."""
        return float(self.views(matrix[None], self.template.level_near(128)).merit()[0])

    def distance(self, one: np.ndarray, another: np.ndarray) -> float:
        """Return the farthest that two matrices put a corner apart, in the template's pixels."""
        return distance(one, another, self.template.shape)

    def compete(self, matrices: np.ndarray, side: int, rounds: int, keep: int) -> np.ndarray:
        """Improve rival matrices at the level near ``side``, and return the best that differ."""
        level = self.template.level_near(side)
        vote, gain = VOTERS[self.voter]
        centre, unit = self._frame(level)
        origins = np.tile(-centre, (len(matrices), 1))
        motion = self._motion_at(side)
        for remaining in reversed(range(rounds)):
            views = self.views(matrices, level)
            step = fit_votes(vote(views), origins, unit, motion, robust=False)
            matrices = self._moved(matrices, step.displacements * (gain if remaining else 1) / unit, motion)

        scales = scale_of(matrices)
        merits = views.merit() * ((scales > 1 / MAX_ZOOM) & (scales < MAX_ZOOM))
        # Of rivals that fit equally well, as on a symmetric object, the one that turns least goes first.
        cosines = (matrices[:, 0, 0] + matrices[:, 1, 1]) / (2 * scales + 1e-9)
        merits *= 1 + 0.02 * cosines.clip(-1, 1)
        kept: list[np.ndarray] = []
        for matrix in matrices[np.argsort(-merits, kind="stable")]:
            if len(kept) < keep and all(self.distance(matrix, better) > 1.5 * 2**level for better in kept):
                kept.append(matrix)
        return np.array(kept)

    def settle(self, matrix: np.ndarray) -> np.ndarray:
        """Polish at the level where alignments are judged."""
        return self.polish(matrix, self.template.level_near(128), 5, 0.12).matrix

    def polish(self, matrix: np.ndarray, level: int, rounds: int, enough: float) -> Estimate:
        """Robust Lucas-Kanade, until a step is under ``enough`` pixels of the level."""
        centre, unit = self._frame(level)
        origins, patches = self._patches(matrix, level)
        from_patches = zoom(2**level) @ shifts(origins)
        gain = 1.0
        last = None
        for _ in range(rounds):
            views = ViewPairs.of(patches, *self.other.sample(matrix @ from_patches, patches.shape[1:], imaging.CUBIC))
            step = fit_votes(votes.lucas_kanade(views), origins - centre, unit, self.motion, robust=True)
            (now,) = step.displacements
            if last is not None:
                # Noise makes the steps fall short. How much of the last one is left tells by how much.
                left = now @ last / (last @ last)
                gain = float(np.clip(gain / max(1 - left, 0.1), 1, _MOST_GAIN))
            matrix = self._moved(matrix, gain * now[None] / unit, self.motion)[0]
            last = now
            if gain * np.abs(now).max() < enough:
                break
        return Estimate(matrix, float(step.uncertainty[0]) * 2**level)

    def finish(self, matrix: np.ndarray) -> Estimate:
        """Polish a settled matrix on finer levels, as long as they hold detail that the two images share."""
        first_level = max(0, self.template.level_near(128) - 1)
        # Levels much finer than the other image's pixels add nothing.
        finest = np.ceil(np.log2(0.55 / max(float(scale_of(matrix)), 1e-9)))
        last_level = int(np.clip(finest, 0, first_level))
        least = np.inf
        for level in range(first_level, last_level - 1, -1):
            polished, uncertainty = self.polish(matrix, level, 4, 0.06 if level == last_level else 0.1)
            if uncertainty > 1.5 * least:
                return self.polish(matrix, level + 1, 2, 0.04)
            matrix = polished
            least = min(least, uncertainty)
        return Estimate(matrix, least)

    def _motion_at(self, side: int) -> str:
        """Coarse levels have too few cells for much freedom."""
        if side >= 64:
            return self.motion
        return "affine" if self.motion == "projective" and side >= 32 else simpler(self.motion, "similarity")

    def _frame(self, level: int) -> tuple[np.ndarray, float]:
        """Return the template's centre and half its longer side, in pixels of a level."""
        return self.template.centre / 2**level, max(self.template.shape) / 2 / 2**level

    def _moved(self, matrices: np.ndarray, steps: np.ndarray, motion: str) -> np.ndarray:
        shape = self.template.shape
        moved = matrices @ step_matrices(steps.clip(-_LARGEST_STEP, _LARGEST_STEP), shape, motion)
        return with_unit_depth(moved, shape, self.motion)

    def _patches(self, matrix: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (x, y) origins and pixels of patches where the template has corners and both images overlap."""
        image = self.template.levels[level]
        if image.size <= _WHOLE_PIXELS:
            return np.zeros((1, 2)), image[None]

        coarse = max(level, self.template.level_near(256))
        overview = self.template.levels[coarse]
        _, (inside,) = self.other.sample((matrix @ zoom(2**coarse))[None], overview.shape)
        x, y = np.nan_to_num(gradients(overview)) * inside
        xx, xy, yy = imaging.blur(np.stack([x * x, x * y, y * y]), 2.0)
        strength = (xx * yy - xy * xy + 0.01 * (xx + yy) ** 2) * inside

        size = np.minimum(_PATCH, image.shape)
        covered_rows, covered_columns = (np.flatnonzero(inside.any(axis=axis) | ~inside.any()) for axis in (1, 0))
        corners = []
        for rows in filter(len, np.array_split(covered_rows, _GRID)):
            for columns in filter(len, np.array_split(covered_columns, _GRID)):
                square = strength[np.ix_(rows, columns)]
                row, column = np.unravel_index(square.argmax(), square.shape)
                middle = np.array([rows[row], columns[column]]) * 2 ** (coarse - level)
                corners.append(np.clip(middle - size // 2, 0, image.shape - size))
        patches = np.array([image[top : top + size[0], left : left + size[1]] for top, left in corners])
        return np.array(corners, float)[:, ::-1].copy(), patches
