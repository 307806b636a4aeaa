"""The noise of some images: measuring it, putting it into words, and drawing more of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ommatid.training.denoising.correlation import SIDE, Correlation, capped, find_correlation
from ommatid.training.denoising.strength import Strength, evenness

# Smaller patches share one measure of the strength.
_LEAST_PIXELS = 96**2
# Over the range of the levels, the variance of shot noise grows at least so many times.
_GROWS = 1.5
# Below this evenness, part of what was measured is texture. The variance is cut by the shortfall to this power.
_ALL_NOISE = 0.75
_CUT = 4


@dataclass(frozen=True)
class Noise:
    """That of some patches, each of shape (channels, rows, columns).

    Attributes
    ----------
    strengths : list of list of Strength
        For each patch and channel.
    variances : list of ndarray
        For each patch, at each pixel.
    correlation : Correlation or None
        None for white noise.
    amplitudes : ndarray or None
        Of correlated noise, at each frequency of a real Fourier transform.
    """

    strengths: list[list[Strength]]
    variances: list[np.ndarray]
    correlation: Correlation | None
    amplitudes: np.ndarray | None

    @classmethod
    def of(cls, patches: Sequence[np.ndarray]) -> "Noise":
        """Each patch has its own strength, since exposures differ. All share the correlation."""
        planes = [plane for patch in patches for plane in patch]
        small = [patch for patch in patches if patch[0].size < _LEAST_PIXELS]
        # Each group is one channel of a large patch, or of all small ones.
        groups = [[plane] for patch in patches if patch[0].size >= _LEAST_PIXELS for plane in patch]
        groups += [list(channel) for channel in zip(*small, strict=True)]
        evennesses = list(map(evenness, groups))
        correlation = find_correlation(planes, float(np.median(evennesses)))
        measured = [Strength.of(group, correlation.gain if correlation else 1.0) for group in groups]
        cut = [own.times(min(1, even / _ALL_NOISE) ** _CUT) for own, even in zip(measured, evennesses, strict=True)]

        shared, in_turn = cut[-len(patches[0]) :], iter(cut)
        strengths = [shared if patch[0].size < _LEAST_PIXELS else [next(in_turn) for _ in patch] for patch in patches]
        variances = [
            variance_at(own, ndimage.uniform_filter(patch, 3, axes=(1, 2)))
            for own, patch in zip(strengths, patches, strict=True)
        ]
        if correlation is None:
            return cls(strengths, variances, None, None)
        spectrum = capped(correlation.spectrum(), planes, [plane for patch in variances for plane in patch])
        return cls(strengths, variances, correlation, np.sqrt(spectrum[:, : SIDE // 2 + 1]).astype(np.float32))

    @property
    def deviations(self) -> np.ndarray:
        """Of shape (patches, channels)."""
        return np.sqrt([patch.mean(axis=(1, 2)) for patch in self.variances])

    def gaussian(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """So many squares of `SIDE`, with its correlation and a variance of about 1."""
        white = rng.standard_normal((count, SIDE, SIDE), np.float32)
        return white if self.amplitudes is None else fft.irfft2(fft.rfft2(white) * self.amplitudes)

    def describe(self, full_scale: float) -> str:
        """With the deviation in stored values."""
        deviations = np.sqrt((self.deviations**2).mean(axis=1)) * full_scale
        least, usual, most = (_rounded(way(deviations)) for way in (np.min, np.mean, np.max))
        amount = f"{least} to {most}" if deviations.max() > 1.2 * deviations.min() else usual
        strengths = [own for patch in self.strengths for own in patch]
        grows = [
            own.slope * np.ptp(own.levels) > (_GROWS - 1) * own.variances[: 1 + len(own.levels) // 2].mean()
            for own in strengths
        ]
        words = f"noise with a deviation of {amount}" + ", growing with brightness" * bool(np.mean(grows) >= 0.5)
        if self.correlation is None:
            return f"white {words}"
        words = f"correlated {words}; neighbours share {self.correlation.of_neighbours:.0%} of it"
        if self.correlation.has_lines:
            words += f", and it runs along {('columns', 'rows')[int(np.argmax(self.correlation.lines))]}"
        return words


def variance_at(strengths: Sequence[Strength], levels: np.ndarray) -> np.ndarray:
    """For (channels, rows, columns) of levels, with a strength for each channel."""
    return np.stack([strength.variance(plane) for strength, plane in zip(strengths, levels, strict=True)])


def _rounded(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
