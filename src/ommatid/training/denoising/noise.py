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
# Channels whose deviations are within this factor are described together.
_LIKE_CHANNELS = 1.5


@dataclass(frozen=True)
class Noise:
    """That of some patches, each of shape (channels, rows, columns).

    Attributes
    ----------
    strengths : list of list of Strength
        For each patch and channel.
    variances : list of ndarray
        For each patch, at each pixel.
    correlations : list of Correlation or None
        For each channel. It is None for white noise.
    amplitudes : list of ndarray or None
        For each channel with correlated noise, at each frequency of a real Fourier transform.
    """

    strengths: list[list[Strength]]
    variances: list[np.ndarray]
    correlations: list[Correlation | None]
    amplitudes: list[np.ndarray | None]

    @classmethod
    def of(cls, patches: Sequence[np.ndarray], kind: str | None = None, deviation: float | None = None) -> "Noise":
        """Measure each channel by itself. A user may state the ``kind``, or the ``deviation`` on the 0..1 scale."""
        channels = [_measure_channel(planes, kind, deviation) for planes in zip(*patches, strict=True)]
        strengths, variances, correlations, amplitudes = zip(*channels, strict=True)
        return cls(
            [list(of_patch) for of_patch in zip(*strengths, strict=True)],
            [np.stack(of_patch) for of_patch in zip(*variances, strict=True)],
            list(correlations),
            list(amplitudes),
        )

    @property
    def deviations(self) -> np.ndarray:
        """Of shape (patches, channels)."""
        return np.sqrt([patch.mean(axis=(1, 2)) for patch in self.variances])

    def gaussian(self, channel: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return so many squares of `SIDE`, with a channel's correlation and a variance of about 1."""
        white = rng.standard_normal((count, SIDE, SIDE), np.float32)
        amplitudes = self.amplitudes[channel]
        return white if amplitudes is None else fft.irfft2(fft.rfft2(white) * amplitudes)

    def describe(self, full_scale: float) -> str:
        """Put it into words, with the deviation in stored values. Channels that differ are described one by one."""
        channels = list(range(len(self.correlations)))
        deviations = self.deviations.mean(axis=0)
        kinds = {correlation is None for correlation in self.correlations}
        if len(kinds) == 1 and deviations.max() <= _LIKE_CHANNELS * deviations.min():
            return self._describe(channels, full_scale)
        return "; ".join(f"in channel {channel}, {self._describe([channel], full_scale)}" for channel in channels)

    def _describe(self, channels: list[int], full_scale: float) -> str:
        deviations = np.sqrt((self.deviations[:, channels] ** 2).mean(axis=1)) * full_scale
        least, usual, most = (_rounded(way(deviations)) for way in (np.min, np.mean, np.max))
        amount = f"{least} to {most}" if deviations.max() > 1.2 * deviations.min() else usual
        strengths = [patch[channel] for patch in self.strengths for channel in channels]
        grows = [
            strength.slope * np.ptp(strength.levels)
            > (_GROWS - 1) * strength.variances[: 1 + len(strength.levels) // 2].mean()
            for strength in strengths
        ]
        words = f"noise with a standard deviation of {amount}" + ", growing with brightness" * bool(
            np.mean(grows) >= 0.5
        )
        correlation = self.correlations[channels[len(channels) // 2]]
        if correlation is None:
            return f"white {words}"
        words = f"correlated {words}; neighbours share {correlation.of_neighbours:.0%} of it"
        if correlation.has_lines:
            words += f", and it runs along {('columns', 'rows')[int(np.argmax(correlation.lines))]}"
        return words


def _measure_channel(
    planes: Sequence[np.ndarray], kind: str | None, deviation: float | None
) -> tuple[list[Strength], list[np.ndarray], Correlation | None, np.ndarray | None]:
    """Return one channel's share of `Noise`. Each patch has its own strength, and all share the correlation."""
    small = [plane for plane in planes if plane.size < _LEAST_PIXELS]
    groups = [[plane] for plane in planes if plane.size >= _LEAST_PIXELS] + [small] * bool(small)
    evennesses = list(map(evenness, groups))
    correlation = None
    if kind != "white":
        correlation = find_correlation(planes, float(np.median(evennesses)), is_stated=kind == "correlated")
    if deviation:
        of_groups = [Strength(np.zeros(1), np.array([deviation**2]), 0.0)] * len(groups)
    else:
        measured = [Strength.of(group, correlation.gain if correlation else 1.0) for group in groups]
        of_groups = [
            strength.times(min(1, even / _ALL_NOISE) ** _CUT)
            for strength, even in zip(measured, evennesses, strict=True)
        ]

    in_turn = iter(of_groups)
    strengths = [of_groups[-1] if plane.size < _LEAST_PIXELS else next(in_turn) for plane in planes]
    variances = [
        strength.variance(ndimage.uniform_filter(plane, 3)) for strength, plane in zip(strengths, planes, strict=True)
    ]
    if correlation is None:
        return strengths, variances, None, None
    spectrum = capped(correlation.spectrum(), planes, variances)
    return strengths, variances, correlation, np.sqrt(spectrum[:, : SIDE // 2 + 1]).astype(np.float32)


def variance_at(strengths: Sequence[Strength], levels: np.ndarray) -> np.ndarray:
    """Return the noise's variance at (channels, rows, columns) of levels, with a strength for each channel."""
    return np.stack([strength.variance(plane) for strength, plane in zip(strengths, levels, strict=True)])


def _rounded(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
