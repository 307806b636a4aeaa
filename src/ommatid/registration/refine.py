"""Improving matrices, which map the template's pixels into the other image, by rounds of votes and fits."""

from dataclasses import dataclass

import numpy as np

from ommatid.compiled import imaging
from ommatid.registration import votes
from ommatid.registration.fit import fit_votes, step_matrices
from ommatid.registration.pyramid import ImagePyramid, scale_of, zoom
from ommatid.registration.views import Views, gradients

# Each voter, and the gain that makes up for its votes falling short when far from the answer.
VOTERS = {"cell": (votes.cell, 1.6), "lucas-kanade": (votes.lucas_kanade, 1.3)}
MAX_ZOOM = 3.6
_MOST_GAIN = 5
# A larger level is fitted on patches, one from each square of a grid.
_WHOLE_PIXELS, _PATCH, _GRID = 400**2, 64, 6


@dataclass(frozen=True)
class Pairing:
    """A template, the image that it is sought in, the kind of motion, and who votes at the coarse levels."""

    template: ImagePyramid
    other: ImagePyramid
    motion: str
    voter: str

    def _frame(self, level: int) -> tuple[np.ndarray, float]:
        """The template's centre and half its longer side, in pixels of a level."""
        return self.template.centre / 2**level, max(self.template.shape) / 2 / 2**level

    def _moved(self, matrices: np.ndarray, displacements: np.ndarray, level: int, motion: str) -> np.ndarray:
        return matrices @ step_matrices(displacements * 2**level, *self._frame(0), motion)

    def compete(self, matrices: np.ndarray, side: int, rounds: int, keep: int) -> np.ndarray:
        """Improve rival matrices at the level near ``side``, and return the best that differ."""
        level, (vote, gain) = self.template.level_near(side), VOTERS[self.voter]
        centre, unit = self._frame(level)
        motion = "similarity" if self.motion == "affine" and side < 64 else self.motion
        for remaining in reversed(range(rounds)):
            views = Views.whole(self.template, self.other, level, matrices)
            step = fit_votes(vote(views), np.tile(-centre, (len(matrices), 1)), unit, motion, robust=False)
            matrices = self._moved(matrices, step.displacements * (gain if remaining else 1), level, motion)
        scales = scale_of(matrices)
        merits = views.merit() * ((scales > 1 / MAX_ZOOM) & (scales < MAX_ZOOM))
        # Of rivals that fit equally well, as on a symmetric object, the one that turns least is meant.
        merits *= 1 + 0.02 * (matrices[:, 0, 0] + matrices[:, 1, 1]) / (2 * scales + 1e-9)
        kept: list[np.ndarray] = []
        for matrix in matrices[np.argsort(-merits, kind="stable")]:
            if len(kept) < keep and all(self.distance(matrix, better) > 1.5 * 2**level for better in kept):
                kept.append(matrix)
        return np.array(kept)

    def distance(self, one: np.ndarray, another: np.ndarray) -> float:
        """The farthest that two matrices put a corner apart, in the template's pixels."""
        height, width = self.template.shape
        corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        return float(np.hypot(*((one - another) @ corners)[:2]).max() / max(float(scale_of(another)), 1e-9))

    def polish(self, matrix: np.ndarray, level: int, rounds: int, enough: float) -> tuple[np.ndarray, float]:
        """Robust Lucas-Kanade until a step is under ``enough`` level pixels, and the uncertainty in full pixels."""
        (centre, unit), image = self._frame(level), self.template.levels[level]
        origins, patches = (
            self._patches(matrix, level) if image.size > _WHOLE_PIXELS else (np.zeros((1, 2)), image[None])
        )
        shifts = np.tile(np.eye(3), (len(origins), 1, 1))
        shifts[:, :2, 2] = origins
        gain, last = 1.0, None
        for _ in range(rounds):
            views = Views.of(
                patches, *self.other.sample(matrix @ zoom(2**level) @ shifts, patches.shape[1:], imaging.CUBIC)
            )
            step = fit_votes(votes.lucas_kanade(views), origins - centre, unit, self.motion, robust=True)
            now = step.displacements[0]
            # Noise makes the steps fall short. How much of the last one is left tells by how much.
            if last is not None:
                gain = float(np.clip(gain / max(1 - now @ last / (last @ last), 0.1), 1, _MOST_GAIN))
            matrix, last = self._moved(matrix, gain * now[None], level, self.motion)[0], now
            if gain * np.abs(now).max() < enough:
                break
        return matrix, float(step.uncertainty[0]) * 2**level

    def finish(self, matrix: np.ndarray, first_level: int) -> np.ndarray:
        """Polish from a level on down, as long as finer levels hold detail that the two images share."""
        last_level = int(np.clip(np.ceil(np.log2(0.55 / max(float(scale_of(matrix)), 1e-9))), 0, first_level))
        least = np.inf
        for level in range(first_level, last_level - 1, -1):
            polished, uncertainty = self.polish(matrix, level, 4, 0.06 if level == last_level else 0.1)
            if uncertainty > 1.5 * least:
                return self.polish(matrix, level + 1, 2, 0.04)[0]
            matrix, least = polished, min(least, uncertainty)
        return matrix

    def _patches(self, matrix: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
        """The (x, y) origins and pixels of patches where the template has corners and the other image covers it."""
        coarse = max(level, self.template.level_near(256))
        image = self.template.levels[level]
        inside = self.other.sample((matrix @ zoom(2**coarse))[None], self.template.levels[coarse].shape)[1][0]
        x, y = gradients(self.template.levels[coarse]) * inside
        xx, xy, yy = imaging.blur(np.stack([x * x, x * y, y * y]), 2.0)
        strength = (xx * yy - xy * xy + 0.01 * (xx + yy) ** 2) * inside
        size = np.minimum(_PATCH, image.shape)
        spans = [np.flatnonzero(inside.any(axis=axis) | ~inside.any()) for axis in (1, 0)]
        corners = []
        for rows in filter(len, np.array_split(spans[0], _GRID)):
            for columns in filter(len, np.array_split(spans[1], _GRID)):
                row, column = np.unravel_index(strength[np.ix_(rows, columns)].argmax(), (len(rows), len(columns)))
                middle = np.array([rows[row], columns[column]]) * 2 ** (coarse - level)
                corners.append(np.clip(middle - size // 2, 0, image.shape - size))
        return np.array(corners, float)[:, ::-1].copy(), np.array(
            [image[i : i + size[0], j : j + size[1]] for i, j in corners]
        )
