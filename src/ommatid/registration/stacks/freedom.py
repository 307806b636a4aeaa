"""Telling the motion of two frames from that of the objects in them, which fit a freer one a little better."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ommatid.compiled.imaging import centre_of
from ommatid.registration.elastic.bend import Bend
from ommatid.registration.elastic.sheet import Sheet
from ommatid.registration.motions import GENERATORS, mapped, restricted, shifts
from ommatid.registration.pairs.comparison import block_sums
from ommatid.registration.pairs.refine import Estimate, Pairing
from ommatid.registration.pairs.votes import lucas_kanade

_BLOCKS_A_SIDE = 6
# A block has detail if its cells' mean trust is above this. A cell that sees nothing has 0.02.
_LEAST_TRUST = 0.1
# The blocks' own motions come from a sheet that is this loose, and has this many cells.
_STIFFNESS = 15.0
_CELLS = 12
# A motion is too simple if an affine one explains this many times more than a block's share of what is left.
# That is an F-test, with a high bar because one object spans several blocks.
_SIGNIFICANT = 240.0
# The corners must also be this many pixels off.
_NEGLIGIBLE = 0.3
# With fewer blocks of detail, nothing is left to judge an affine motion by.
_LEAST_BLOCKS = 4.0
# Most parts are still if they move less than this many pixels of the level near 128.
_STILL = 0.5
_AVERAGING_ROUNDS = 4


class _Blocks(NamedTuple):
    """For each block of the template: its ``centre``, its pooled ``vote``, and the 2x2 ``trust`` in that."""

    centres: np.ndarray
    votes: np.ndarray
    trusts: np.ndarray


class OwnMotions:
    """How the parts of a pairing's template move, given a settled matrix of its motion."""

    def __init__(self, pairing: Pairing, start: np.ndarray) -> None:
        self._pairing = pairing
        self._start = start
        self._shape = pairing.template.shape
        self._free = replace(pairing, motion="affine")
        level = pairing.template.level_near(256)
        self._affine = self._free.polish(self._free.settle(start), level, 2, 0.05).matrix

    def simplest(self) -> tuple[str, np.ndarray]:
        """Return the simplest motion, up to affine, that they bear out, and a settled matrix of it."""
        for motion in ("translation", "rigid", "similarity"):
            if not self._is_negligible(motion) and self._count < _LEAST_BLOCKS:
                return self._pairing.motion, self._start
            if self._is_negligible(motion) or not self._refutes(motion):
                is_own = motion == self._pairing.motion
                return motion, self._start if is_own else restricted(self._affine, self._shape, motion)
        return "affine", self._affine

    def common_shift(self, fitted: Estimate) -> Estimate:
        """Return the shift that objects which move by themselves have in common.

        A robust fit follows the largest of them.
        If most parts agree with the ``fitted`` translation, that stands.
        """
        if self._is_negligible("translation") or self._count < _LEAST_BLOCKS:
            return fitted
        centres, votes, _ = self._blocks
        moves = np.column_stack(mapped(self._affine, *(centres + votes).T)) - centres
        shift = fitted.matrix[:2, 2]
        for _ in range(_AVERAGING_ROUNDS):
            distances = np.linalg.norm(moves - shift, axis=1)
            scatter = float(np.median(distances))
            if scatter < _STILL * 2 ** self._pairing.template.level_near(128):
                return fitted
            weights = np.sqrt(self._weights) / (1 + (distances / scatter) ** 2)
            shift = weights @ moves / weights.sum()
        return Estimate(shifts(shift[None])[0], max(fitted.uncertainty, scatter / self._count**0.5))

    def _is_negligible(self, motion: str) -> bool:
        return self._free.distance(restricted(self._affine, self._shape, motion), self._affine) < _NEGLIGIBLE

    def _refutes(self, motion: str) -> bool:
        misfit, least = (_misfit(self._blocks, self._affine, self._shape, tried) for tried in (motion, "affine"))
        return misfit - least > _SIGNIFICANT * least / (2 * self._count - 6)

    @cached_property
    def _blocks(self) -> _Blocks:
        return _own_motions(self._free, self._affine)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.trace(self._blocks.trusts, axis1=1, axis2=2)

    @cached_property
    def _count(self) -> float:
        """About how many blocks have detail."""
        return float(self._weights.sum() ** 2 / ((self._weights**2).sum() + 1e-30))


def _own_motions(pairing: Pairing, matrix: np.ndarray) -> _Blocks:
    """Return how each block moves beyond the matrix. One round of votes would fall far short of that."""
    template = pairing.template
    bend = Bend(pairing, matrix, Sheet.flat(template.shape, 2))
    for side in (64, 128):
        bend = bend.improved(template.level_near(side), _STIFFNESS, 3, _CELLS)
    level = template.level_near(256)
    blocks = _pooled(lucas_kanade(bend.views(level))[:, 0], level)
    return blocks._replace(votes=blocks.votes + bend.sheet.at(*blocks.centres.T).T)


def _pooled(votes: np.ndarray, level: int) -> _Blocks:
    vx, vy, xx, xy, yy = votes.astype(float)
    y, x = np.indices(vx.shape)
    weight = xx + yy
    sums = np.stack([xx, xy, xy, yy, xx * vx + xy * vy, xy * vx + yy * vy, weight * x, weight * y, weight, weight > 0])
    sums = block_sums(sums, _BLOCKS_A_SIDE).reshape(len(sums), -1).T
    sums = sums[sums[:, 8] > _LEAST_TRUST * sums[:, 9]]
    trusts = sums[:, :4].reshape(-1, 2, 2)
    pooled = np.linalg.solve(trusts, sums[:, 4:6, None])[..., 0]
    return _Blocks(sums[:, 6:8] / sums[:, 8:9] * 2**level, pooled * 2**level, trusts)


def _misfit(blocks: _Blocks, matrix: np.ndarray, shape: tuple[int, ...], motion: str) -> float:
    """Return the weighted squares that this motion's best fit leaves of the votes, which were cast under ``matrix``."""
    change = np.linalg.solve(restricted(matrix, shape, motion), matrix)
    wanted = np.column_stack(mapped(change, *(blocks.centres + blocks.votes).T)) - blocks.centres
    points = np.column_stack([(blocks.centres - centre_of(shape)) / max(shape), np.ones(len(wanted))])
    jacobians = np.einsum("gij,nj->nig", GENERATORS[motion][:, :6].reshape(-1, 2, 3), points)

    roots = np.linalg.cholesky(blocks.trusts).swapaxes(1, 2)
    left = (roots @ jacobians).reshape(-1, jacobians.shape[2])
    right = (roots @ wanted[..., None]).ravel()
    residuals = left @ np.linalg.lstsq(left, right, rcond=None)[0] - right
    return float(residuals @ residuals)
