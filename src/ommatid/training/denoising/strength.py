"""How strong the noise is at each level of brightness, from the finest detail of the flattest blocks.

The idea is that of Ponomarenko and others (2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

BLOCK = 8
_ORDERS = np.add.outer(np.arange(BLOCK), np.arange(BLOCK))
# Blocks are chosen by their coarse terms and measured by their fine ones, so the choice does not bias the measure.
_IS_FINE = _ORDERS >= BLOCK
_IS_COARSE = (_ORDERS > 0) & (_ORDERS < 6)
_FLAT_SHARE = 0.2
_MOST_LEVELS = 16
_BLOCKS_A_LEVEL = 1000
# Where even the flattest blocks have so many times more coarse power than the noise, they hold edges.
_EDGES = 8.0
_WINDOW = 16


@dataclass(frozen=True)
class Strength:
    """The noise's ``variances`` at rising ``levels``, and the ``slope`` at which they go on beyond those."""

    levels: np.ndarray
    variances: np.ndarray
    slope: float

    @classmethod
    def of(cls, planes: Sequence[np.ndarray], gain: float, edges: float = _EDGES) -> "Strength":
        """Measure planes with the same noise, whose variance is ``gain`` times its `fine_power`."""
        blocks = np.concatenate([_blocks(plane) for plane in planes])
        powers = _powers(blocks)
        brightness = blocks.mean(axis=(1, 2))
        fine = powers[:, _IS_FINE].mean(axis=1)
        coarse = powers[:, _IS_COARSE].mean(axis=1)

        count = int(np.clip(len(blocks) // _BLOCKS_A_LEVEL, 1, _MOST_LEVELS))
        rows = []
        for alike in np.array_split(np.argsort(brightness, kind="stable"), count):
            flattest = alike[np.argsort(coarse[alike], kind="stable")[: 1 + int(_FLAT_SHARE * len(alike))]]
            rows.append([values[flattest].mean(dtype=float) for values in (brightness, gain * fine, coarse)])
        levels, variances, coarseness = np.transpose(rows)
        excess = coarseness / (variances + 1e-30)
        is_flat = excess <= max(edges, excess.min())
        levels, variances = levels[is_flat], variances[is_flat]

        # Shot noise grows with the level. No noise falls with it for long.
        spread = float(np.var(levels))
        slope = max(0.0, float(np.cov(levels, variances, bias=True)[0, 1]) / spread) if spread else 0.0
        return cls(levels, variances, slope)

    def times(self, factor: float) -> "Strength":
        """Return the strength with all variances so many times larger."""
        return Strength(self.levels, factor * self.variances, factor * self.slope)

    def variance(self, levels: np.ndarray) -> np.ndarray:
        """Return the noise's variance at any levels, as float32."""
        beyond = levels - levels.clip(self.levels[0], self.levels[-1])
        return (np.interp(levels, self.levels, self.variances) + self.slope * beyond).clip(0).astype(np.float32)


def evenness(planes: Sequence[np.ndarray]) -> float:
    """Return the fine detail of the quietest twentieth of all windows, over that of the quietest quarter.

    Noise is everywhere, and gives over 0.8. Texture comes and goes, and gives less.
    """
    inner = np.s_[_WINDOW // 2 : -_WINDOW // 2 : 4, _WINDOW // 2 : -_WINDOW // 2 : 4]
    strength = Strength.of(planes, 1.0, edges=np.inf)
    ratios = []
    for plane in planes:
        twists = np.diff(np.diff(plane, axis=0), axis=1) ** 2
        expected = strength.variance(ndimage.uniform_filter(plane, 3))[1:, 1:]
        detail, usual, busy = (
            ndimage.uniform_filter(values, _WINDOW, float)[inner] for values in (twists, expected, 1.0 * (twists > 0))
        )
        # A canvas, a saturated area or a few lone photons say nothing about that.
        counts = (busy > 0.5) & (usual > 0)
        ratios.append(detail[counts] / usual[counts])
    pooled = np.concatenate(ratios)
    return float(np.divide(*np.percentile(pooled, [5, 25]))) if len(pooled) else 1.0


def fine_power(blocks: np.ndarray) -> float:
    """Return the mean power of the finest terms of (count, BLOCK, BLOCK) pixels. For white noise it is the variance."""
    return float(_powers(blocks)[:, _IS_FINE].mean())


def _blocks(plane: np.ndarray) -> np.ndarray:
    return sliding_window_view(plane, (BLOCK, BLOCK))[::2, ::2].reshape(-1, BLOCK, BLOCK)


def _powers(blocks: np.ndarray) -> np.ndarray:
    return fft.dctn(blocks, axes=(1, 2), norm="ortho") ** 2
