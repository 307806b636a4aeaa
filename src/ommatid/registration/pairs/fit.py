"""Stage two: the step that best explains the votes. `ommatid.registration.motions` says what a step is.

A step's displacement is a polynomial in x and y, so the normal equations need only the votes' moments.
"""

from typing import NamedTuple

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.registration.motions import GENERATORS

# Each entry of a step moves points along an axis, by a sign times a power of x and a power of y.
_TERMS = (
    [(0, 1, 1, 0)],
    [(0, 1, 0, 1)],
    [(0, 1, 0, 0)],
    [(1, 1, 1, 0)],
    [(1, 1, 0, 1)],
    [(1, 1, 0, 0)],
    [(0, -1, 2, 0), (1, -1, 1, 1)],
    [(0, -1, 1, 1), (1, -1, 0, 2)],
)
# The moments are those of Pxx, Pxy and Pyy, and then of the two entries of P v.
_MOMENTS = (5, 5, 5)
_PULLS = 3
# Beyond this many cells in a view, every second one is enough, since neighbours' votes are nearly the same.
_FEW_CELLS = 2000
# A cell that sees nothing votes for no motion, with a trust just below this.
# On a flat ground those would outvote the rest.
_BLIND = 0.025


def _assembly() -> tuple[np.ndarray, np.ndarray]:
    """Return the linear maps from the moments to the normal matrix, and to its right side."""
    to_normal = np.zeros((*_MOMENTS, 8, 8))
    to_pull = np.zeros((*_MOMENTS, 8))
    terms = [(entry, *term) for entry, of_entry in enumerate(_TERMS) for term in of_entry]
    for row, axis, sign, x_power, y_power in terms:
        to_pull[_PULLS + axis, x_power, y_power, row] += sign
        for column, other_axis, other_sign, other_x, other_y in terms:
            to_normal[axis + other_axis, x_power + other_x, y_power + other_y, row, column] += sign * other_sign
    return to_normal.reshape(-1, 64), to_pull.reshape(-1, 8)


_TO_NORMAL, _TO_PULL = _assembly()


class FittedStep(NamedTuple):
    """Steps (fits, 8) in pixels of the level, and how far each may be off at the corners."""

    displacements: np.ndarray
    uncertainty: np.ndarray


def fit_votes(votes: np.ndarray, origins: np.ndarray, unit: float, motion: str, *, robust: bool) -> FittedStep:
    """Minimise the sum of (J t - v)' P (J t - v). ``origins`` is each view's first pixel, from the centre.

    Without ``robust``, each view gets its own step. With it, all are parts of one image, and votes that
    disagree with the rest lose weight.
    """
    generators = GENERATORS[motion]
    identity = np.eye(len(generators))
    step = np.zeros(8)
    scale = np.inf
    for _ in range(3 if robust else 1):
        moments, totals = _moments(votes, origins, unit, step, scale, 5 if motion == "projective" else 3)
        if robust:
            moments = moments.sum(axis=0, keepdims=True)
            totals = totals.sum(axis=0, keepdims=True)
        moments = moments.reshape(len(moments), -1)
        full_normal = (moments @ _TO_NORMAL).reshape(-1, 8, 8)
        full_pull = moments @ _TO_PULL

        normal = generators @ full_normal @ generators.T
        mean_diagonal = np.trace(normal, axis1=1, axis2=2) / len(generators)
        normal += ((1e-5 if robust else 1e-3) * mean_diagonal + 1e-12)[:, None, None] * identity
        found = np.linalg.solve(normal, (full_pull @ generators.T)[..., None])[..., 0] @ generators

        # The weighted sum of squares at the new step follows from that at the last.
        squares, count = totals.T
        slope = (full_normal @ (found + step)[..., None])[..., 0] - 2 * full_pull
        squares = squares + ((found - step) * slope).sum(axis=1)
        variance = squares.clip(1e-12) / count.clip(1)
        step = found[0]
        scale = 2 * variance[0]
    return FittedStep(found, np.sqrt(variance * (1 / np.linalg.eigvalsh(normal)).sum(axis=1)))


@kernel
def _moments(
    votes: np.ndarray, origins: np.ndarray, unit: float, step: np.ndarray, scale: float, powers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each view's moments; and the sums of its squared residuals r² at ``step``, and of its weights.

    A vote's weight is 1 / (1 + r² / scale).
    """
    _, views, rows, columns = votes.shape
    moments = np.zeros((views, *_MOMENTS))
    totals = np.zeros((views, 2))
    along_row = np.zeros((5, 5))
    stride = 2 if rows * columns > _FEW_CELLS else 1
    for view in range(views):
        for row in range(0, rows, stride):
            y = (row + origins[view, 1]) / unit
            along_row[:] = 0
            for column in range(0, columns, stride):
                x = (column + origins[view, 0]) / unit
                vx, vy = votes[0, view, row, column], votes[1, view, row, column]
                xx, xy, yy = votes[2, view, row, column], votes[3, view, row, column], votes[4, view, row, column]
                tilt = step[6] * x + step[7] * y
                rx = step[0] * x + step[1] * y + step[2] - tilt * x - vx
                ry = step[3] * x + step[4] * y + step[5] - tilt * y - vy
                square = xx * rx * rx + 2 * xy * rx * ry + yy * ry * ry
                weight = (xx + yy > _BLIND) / (1 + square / scale)
                totals[view, 0] += weight * square
                totals[view, 1] += weight
                for x_power in range(powers):
                    along_row[0, x_power] += weight * xx
                    along_row[1, x_power] += weight * xy
                    along_row[2, x_power] += weight * yy
                    along_row[3, x_power] += weight * (xx * vx + xy * vy)
                    along_row[4, x_power] += weight * (xy * vx + yy * vy)
                    weight *= x

            factor = 1.0
            for y_power in range(powers):
                for plane in range(5):
                    for x_power in range(powers):
                        moments[view, plane, x_power, y_power] += factor * along_row[plane, x_power]
                factor *= y
    return moments, totals
