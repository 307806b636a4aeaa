"""An image at halving sizes. Level l's pixel i is the full image's pixel i * 2^l."""

import numpy as np

from ommatid.compiled import imaging
from ommatid.registration.cleaning import without_outliers
from ommatid.registration.motions import scale_of, zoom

_SMALLEST_TO_HALVE = 11
# A pixel is known if this share of what it is blurred from is. So a lone NaN leaves no hole, and a hole does not grow.
_KNOWN_SHARE = 0.6


class ImagePyramid:
    """Grey levels with deviation 1, down to a few pixels. NaN marks what is left out.

    Attributes
    ----------
    flat : bool
        Whether there was no contrast to scale.
    side : float
        The root of the image's area.
    """

    def __init__(self, grey: np.ndarray) -> None:
        base = _on_unit_range(grey)
        self.flat = not has_contrast(base)
        cleaned = without_outliers(base)
        # Lone pixels are the scene if there is nothing else.
        if has_contrast(cleaned):
            base = cleaned
        self.has_gaps = bool(np.isnan(base).any())
        if not self.flat:
            base = _on_unit_range(base)
            sample = base[~np.isnan(base)] if self.has_gaps else base[:: 1 + len(base) // 512]
            base /= max(float(sample.std()), 1e-3)

        self.levels = [_with_specks_filled(base) if self.has_gaps else base]
        while min(self.levels[-1].shape) >= _SMALLEST_TO_HALVE:
            last = self.levels[-1]
            self.levels.append(_halved_around_gaps(last) if self.has_gaps else imaging.halve(last))
        self.shape = base.shape
        self.side = base.size**0.5
        self.centre = imaging.centre_of(base.shape)

    def level_near(self, side: float) -> int:
        """Return the level whose mean side is nearest ``side``."""
        return min(max(0, round(np.log2(self.side / side))), len(self.levels) - 1)

    def sample(
        self, matrices: np.ndarray, shape: tuple[int, ...], order: int = imaging.LINEAR
    ) -> tuple[np.ndarray, np.ndarray]:
        """Warp the image by matrices into its full size, as `imaging.warp` does, from levels that do not alias."""
        levels = self._levels_for(scale_of(matrices))
        samples = np.empty((len(matrices), *shape), np.float32)
        inside = np.empty((len(matrices), *shape), bool)
        for level in set(levels.tolist()):
            chosen = levels == level
            into_level = zoom(0.5**level) @ matrices[chosen]
            samples[chosen], inside[chosen] = imaging.warp(self.levels[level], into_level, shape, order)
        return self._known(samples, inside)

    def sample_at(self, x: np.ndarray, y: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """Sample the image at points of its full size, which are about ``spacing`` apart."""
        level = int(self._levels_for(np.array(spacing)))
        return self._known(*imaging.remap(self.levels[level], x / 2**level, y / 2**level, imaging.CUBIC))

    def _levels_for(self, spacings: np.ndarray) -> np.ndarray:
        levels = np.log2(np.maximum(spacings, 1)) + 0.3
        return np.minimum(levels, len(self.levels) - 1).astype(int)

    def _known(self, samples: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.has_gaps:
            gaps = np.isnan(samples)
            samples[gaps] = 0
            inside &= ~gaps
        return samples, inside


def _extremes(grey: np.ndarray) -> tuple[float, float]:
    """Unlike `numpy.nanmin`, this gives no warning if all is NaN."""
    return float(np.fmin.reduce(grey, axis=None)), float(np.fmax.reduce(grey, axis=None))


def has_contrast(grey: np.ndarray) -> bool:
    """Say whether any two of its known pixels differ."""
    low, high = _extremes(grey)
    return low < high


def _on_unit_range(grey: np.ndarray) -> np.ndarray:
    low, high = _extremes(grey)
    # Subtracting first keeps the detail of values that are large for float32.
    centred = grey - (low / 2 + high / 2)
    centred /= high - low or 1
    return centred.astype(np.float32, order="C", copy=False)


def _with_specks_filled(grey: np.ndarray) -> np.ndarray:
    known = ~np.isnan(grey)
    sums = imaging.blur(np.where(known, grey, 0), 1.0)
    return np.where(known, grey, _mean_of_known(sums, imaging.blur(known, 1.0)))


def _halved_around_gaps(grey: np.ndarray) -> np.ndarray:
    known = ~np.isnan(grey)
    sums = imaging.halve(np.where(known, grey, np.float32(0)))
    return _mean_of_known(sums, imaging.halve(known.astype(np.float32)))


def _mean_of_known(sums: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return sums / np.where(shares >= _KNOWN_SHARE, shares, np.float32(np.nan))
