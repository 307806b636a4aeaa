"""How far one volume has drifted in depth from another, once their planes are aligned."""

from typing import NamedTuple

import numpy as np

from ommatid.compiled import imaging
from ommatid.registration.cleaning import around_zero
from ommatid.registration.motions import zoom
from ommatid.registration.pairs.comparison import detail_of

# Planes are compared at no more than this many pixels.
_MOST_PIXELS = 180**2
# Where the correlation falls less than this from one plane to the next, the scene does not tell its depth.
_LEAST_FALL = 0.002
# A shift has to beat a smaller one by this share of the correlation for each plane.
_HANDICAP = 0.002


class ReducedVolume(NamedTuple):
    """Reduced ``planes``, whose pixel i is the full plane's pixel i * 2^``level``."""

    planes: np.ndarray
    level: int

    @classmethod
    def reduced(cls, greys: list[np.ndarray]) -> "ReducedVolume":
        """Reduce full planes to a small volume. NaN becomes a plane's mean."""
        planes = []
        for grey in greys:
            plane = around_zero(grey)
            level = 0
            while plane.size > _MOST_PIXELS:
                plane = imaging.halve(plane)
                level += 1
            planes.append(plane)
        return cls(np.array(planes), level)


def depth_shift(reference: ReducedVolume, moving: ReducedVolume, matrix: np.ndarray) -> float:
    """Return how many planes further on the scene lies in ``moving``, up to half of them.

    ``matrix`` aligns the planes.
    """
    between = (zoom(0.5**moving.level) @ matrix @ zoom(2**reference.level))[None]
    warped = [imaging.warp(plane, between, reference.planes.shape[1:], imaging.CUBIC) for plane in moving.planes]
    inside = warped[0][1][0]
    a = detail_of(reference.planes, inside)[0][:, inside].astype(float)
    b = detail_of(np.concatenate([samples for samples, _ in warped]), inside)[0][:, inside].astype(float)
    products = a @ b.T
    power_a, power_b = np.broadcast_arrays((a * a).sum(axis=1)[:, None], (b * b).sum(axis=1))

    reach = min(len(a), len(b)) // 2
    shifts = np.arange(-reach, reach + 1)
    correlations = np.array(
        [products.trace(shift) / np.sqrt(power_a.trace(shift) * power_b.trace(shift) + 1e-300) for shift in shifts]
    )
    best = int(np.argmax(correlations * (1 - _HANDICAP * np.abs(shifts))))
    if not 0 < best < len(shifts) - 1:
        return float(shifts[best]) if len(shifts) > 3 else 0.0

    # The top of a parabola through the best shift and its neighbours.
    before, top, after = correlations[best - 1 : best + 2]
    fall = top - (before + after) / 2
    fraction = (after - before) / (4 * fall) if fall > _LEAST_FALL else 0.0
    return float(shifts[best] + np.clip(fraction, -0.5, 0.5))
