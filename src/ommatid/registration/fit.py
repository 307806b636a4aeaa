"""Stage two: the motion that best explains the votes.

A step is a small affine displacement (x, y, 1) -> (t0 + t2 x + t3 y, t1 + t4 x + t5 y), with x and y
measured from the level's centre, in units of half its longer side.
"""

from typing import NamedTuple

import numpy as np

from ommatid.compiled.compiler import kernel

_EYE = np.eye(6)
_TURN, _GROW = _EYE[4] - _EYE[3], _EYE[2] + _EYE[5]
GENERATORS = {
    "translation": _EYE[:2],
    "rigid": np.vstack([_EYE[:2], _TURN]),
    "similarity": np.vstack([_EYE[:2], _TURN, _GROW]),
    "affine": _EYE,
}
MOTIONS = tuple(GENERATORS)


class Step(NamedTuple):
    """Steps (fits, 6) in pixels of the level, and how far each may be off at the corners."""

    displacements: np.ndarray
    uncertainty: np.ndarray


@kernel
def _sums(votes: np.ndarray, origins: np.ndarray, unit: float, steps: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """For each view: the normal matrix (6x6), then its right side and two totals, weighted by 1 / (1 + r^2 / scale)."""
    sums = np.zeros((votes.shape[1], 8, 6))
    stride = 2 if votes.shape[2] * votes.shape[3] > 2000 else 1  # Neighbours' votes are nearly the same.
    for view in range(votes.shape[1]):
        t, total = steps[view], sums[view]
        for row in range(0, votes.shape[2], stride):
            y = (row + origins[view, 1]) / unit
            xx0 = xx1 = xx2 = xy0 = xy1 = xy2 = yy0 = yy1 = yy2 = bx0 = bx1 = by0 = by1 = squares = count = 0.0
            for column in range(0, votes.shape[3], stride):
                x = (column + origins[view, 0]) / unit
                vx, vy = votes[0, view, row, column], votes[1, view, row, column]
                xx = votes[2, view, row, column]
                xy = votes[3, view, row, column]
                yy = votes[4, view, row, column]
                rx, ry = t[0] + t[2] * x + t[3] * y - vx, t[1] + t[4] * x + t[5] * y - vy
                square = xx * rx * rx + 2 * xy * rx * ry + yy * ry * ry
                weight = (xx > 0) / (1 + square / scales[view])
                squares, count = squares + weight * square, count + weight
                xx, xy, yy = weight * xx, weight * xy, weight * yy
                bx, by = xx * vx + xy * vy, xy * vx + yy * vy
                xx0 = xx0 + xx
                xx1 = xx1 + xx * x
                xx2 = xx2 + xx * x * x
                xy0 = xy0 + xy
                xy1 = xy1 + xy * x
                xy2 = xy2 + xy * x * x
                yy0 = yy0 + yy
                yy1 = yy1 + yy * x
                yy2 = yy2 + yy * x * x
                bx0 = bx0 + bx
                bx1 = bx1 + bx * x
                by0 = by0 + by
                by1 = by1 + by * x
            # Each entry of the step multiplies one axis by one of 1, x and y.
            axis = (0, 1, 0, 0, 1, 1)
            x_power = (0, 0, 1, 0, 1, 0)
            y_factor = (1.0, 1.0, 1.0, y, 1.0, y)
            moments = (xx0, xx1, xx2, xy0, xy1, xy2, yy0, yy1, yy2)
            pulls = (bx0, bx1, by0, by1)
            for i in range(6):
                total[6, i] += pulls[2 * axis[i] + x_power[i]] * y_factor[i]
                for j in range(6):
                    total[i, j] += (
                        moments[3 * (axis[i] + axis[j]) + x_power[i] + x_power[j]] * y_factor[i] * y_factor[j]
                    )
            total[7, 0] += squares
            total[7, 1] += count
    return sums


def fit_votes(votes: np.ndarray, origins: np.ndarray, unit: float, motion: str, *, robust: bool) -> Step:
    """Minimise the sum of (J t - v)' P (J t - v). ``origins`` is each view's first pixel, from the centre.

    Without ``robust``, each view gets its own step. With it, all are parts of one image, and votes that
    disagree with the rest lose weight.
    """
    generators, count = GENERATORS[motion], votes.shape[1]
    steps, scales = np.zeros((count, 6)), np.full(count, np.inf)
    for _ in range(3 if robust else 1):
        sums = _sums(votes, origins, unit, steps, scales)
        sums = sums.sum(axis=0, keepdims=True) if robust else sums
        normal = generators @ sums[:, :6] @ generators.T
        damping = (1e-5 if robust else 1e-3) * np.trace(normal, axis1=1, axis2=2) / len(generators) + 1e-12
        normal += damping[:, None, None] * np.eye(len(generators))
        pull = sums[:, 6] @ generators.T
        found = np.linalg.solve(normal, pull[..., None])[..., 0] @ generators
        # The weighted sum of squares at the new step, from that at the last.
        last = steps[: len(found)]
        squares = (
            sums[:, 7, 0]
            + np.einsum("ni,nij,nj->n", found - last, sums[:, :6], found + last)
            - 2 * ((found - last) * sums[:, 6]).sum(1)
        )
        variance = squares.clip(1e-12) / sums[:, 7, 1].clip(1)
        steps, scales = np.resize(found, (count, 6)), np.resize(2 * variance, count)
    return Step(found, np.sqrt(variance * (1 / np.linalg.eigvalsh(normal)).sum(axis=1)))


def step_matrices(displacements: np.ndarray, centre: np.ndarray, unit: float, motion: str) -> np.ndarray:
    """The matrices of steps that are given in the same pixels as ``centre`` and ``unit``."""
    t = (displacements / unit).clip(-0.5, 0.5)
    linear = np.eye(2) + t[:, 2:].reshape(-1, 2, 2)
    if motion == "rigid":
        linear /= np.sqrt(np.linalg.det(linear))[:, None, None]
    matrices = np.tile(np.eye(3), (len(t), 1, 1))
    matrices[:, :2, :2] = linear
    matrices[:, :2, 2] = centre + unit * t[:, :2] - linear @ centre
    return matrices
