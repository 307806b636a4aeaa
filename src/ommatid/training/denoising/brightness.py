"""Making a denoiser's results as bright as its inputs, so that they can still be measured."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ommatid.intensity.planes import full_scale
from ommatid.operators.targets import ImageTarget

# The gain may make up for a bias, but must never become a change of contrast.
_MOST_GAIN_CHANGE = 0.02
# Results are dithered if plain rounding would move a patch's mean by this share.
_MOST_ROUNDING_SHIFT = 0.003


def as_bright(target: ImageTarget, patches: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> ImageTarget:
    """Return the target with any dithering, and a gain and an offset that keep each channel's mean.

    Both are (channels, rows, columns) on the 0..1 scale.
    """
    wanted, found = (np.array([patch.mean(axis=(1, 2), dtype=float) for patch in side]) for side in (patches, results))
    # Errors count as shares of the mean, unless that is lost in the noise.
    weights = 1 / (wanted**2 + (0.1 * target.spreads.ravel()) ** 2)
    middle = np.average(found, axis=0, weights=weights)
    shortfall = wanted - found
    spread = np.average((found - middle) ** 2, axis=0, weights=weights) + (0.1 * middle) ** 2 + 1e-30
    slope = np.average(shortfall * (found - middle), axis=0, weights=weights) / spread
    gain = 1 + slope.clip(-_MOST_GAIN_CHANGE, _MOST_GAIN_CHANGE)
    offset = np.average(wanted - gain * found, axis=0, weights=weights)

    baseline = gain[:, None] * np.array(target.baseline)
    baseline[:, -1] += offset
    return replace(
        target,
        baseline=baseline.tolist(),
        spread=(gain * target.spreads.ravel()).tolist(),
        dithers=np.dtype(target.dtype).kind != "f" and _rounding_shifts(results, full_scale(target.dtype)),
    )


def _rounding_shifts(results: Sequence[np.ndarray], scale: float) -> bool:
    """Say whether rounding would shift the mean. A smooth ground of 0.3 photons would be rounded to nothing."""
    stored = (plane * scale for result in results for plane in result)
    return any(abs((np.rint(plane) - plane).mean()) > _MOST_ROUNDING_SHIFT * abs(plane.mean()) for plane in stored)
