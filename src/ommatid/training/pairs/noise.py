"""Where the inputs are their truths plus white noise, training can draw that noise afresh for every crop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.intensity.planes import channel_count, to_planes

# The truths' range is cut into this many levels, and each has noise of its own.
_LEVELS = 128
_MOST_PIXELS = 2**21
# A level with fewer samples than this also draws from its neighbours'.
_LEAST_POOL = 200
# White noise has less correlation than this with anything around it,
_MOST_CORRELATION = 0.03
# and its strength differs by less than this factor between images.
_MOST_UNEVEN = 1.3

Range = tuple[float, float]


@dataclass(frozen=True)
class WhiteNoise:
    """Real differences of input and truth, sorted by the truth's level, so that clipping and shot noise carry over.

    Attributes
    ----------
    samples : ndarray of shape (pixels,)
        The differences, on the 0..1 scale.
    starts, counts : ndarray of shape (levels,)
        The stretch of ``samples`` that each level draws from.
    clean_range : (float, float)
        The least and the greatest value of the truths. Brighter ones get the noise of the greatest.
    darkest : float
        The least value of the inputs.
    """

    samples: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    clean_range: Range
    darkest: float

    def added(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a noisy copy of planes on the 0..1 scale."""
        levels = _levels(clean, self.clean_range)
        drawn = self.starts[levels] + rng.integers(self.counts[levels])
        return (clean + self.samples[drawn]).clip(self.darkest)


def find_white_noise(pairs: Sequence[tuple[np.ndarray, np.ndarray]], channels: int) -> WhiteNoise | None:
    """Return the noise, if the middle of every pair of input and truth bears it out. Otherwise None."""
    if any(channel_count(image) != channels for pair in pairs for image in pair):
        return None
    half_side = max(16, int(math.sqrt(_MOST_PIXELS / len(pairs) / channels) / 2))
    noisy = [to_planes(_middle(image, half_side), channels) for image, _ in pairs]
    clean = [to_planes(_middle(truth, half_side), channels) for _, truth in pairs]

    all_noisy = _joined(noisy)
    all_clean = _joined(clean)
    clean_range = (float(all_clean.min()), float(all_clean.max()))
    too_small = len(all_clean) < 50 * _LEAST_POOL or any(min(planes.shape[1:]) < 8 for planes in clean)
    if too_small or clean_range[0] == clean_range[1] or not _differ_by_white_noise(noisy, clean, clean_range):
        return None

    levels = _levels(all_clean, clean_range)
    counts = np.bincount(levels, minlength=_LEVELS)
    samples = (all_noisy - all_clean)[np.argsort(levels, kind="stable")]
    # Each pool is centred on its level's own samples.
    pools = counts.clip(_LEAST_POOL)
    starts = (np.cumsum(counts) - (counts + pools) // 2).clip(0, len(samples) - pools)
    return WhiteNoise(samples, starts, pools, clean_range, float(all_noisy.min()))


def _differ_by_white_noise(noisy: Sequence[np.ndarray], clean: Sequence[np.ndarray], clean_range: Range) -> bool:
    differences = [image - truth for image, truth in zip(noisy, clean, strict=True)]
    levels = [_levels(truth, clean_range) for truth in clean]
    all_differences = _joined(differences)
    all_levels = _joined(levels)

    counts = np.bincount(all_levels, minlength=_LEVELS)
    means = np.bincount(all_levels, all_differences, _LEVELS) / counts.clip(1)
    squares = np.bincount(all_levels, all_differences**2, _LEVELS) / counts.clip(1)
    deviations = np.sqrt((squares - means**2).clip(0))
    strength = np.average(deviations, weights=counts)

    # Within a level, a mere change of tones would pass for noise of about the level's width.
    level_width = (clean_range[1] - clean_range[0]) / _LEVELS
    if strength < 3 * level_width:
        return False
    # Rare levels draw their neighbours' noise, so no level may have an offset of its own.
    if (np.abs(means) > strength * (1 + 6 / np.sqrt(counts.clip(1)))).any():
        return False

    deviations = deviations.clip(level_width)
    standardised = [(noise - means[at]) / deviations[at] for noise, at in zip(differences, levels, strict=True)]
    strengths = [plane.std() for planes in standardised for plane in planes]
    if max(strengths) > _MOST_UNEVEN * min(strengths):
        return False
    return _largest_correlation(standardised, clean) <= _MOST_CORRELATION


def _largest_correlation(noise: Sequence[np.ndarray], clean: Sequence[np.ndarray]) -> float:
    """Of the noise with nearby noise, with the next channel's, and with the truth's slopes."""
    channels, rows, columns = 0, 1, 2
    shifts = [(1, rows), (1, columns), (-1, rows), (-1, columns), (2, rows), (2, columns)]
    if len(noise[0]) > 1:
        shifts.append((1, channels))

    all_noise = _joined(noise)
    correlations = []
    for step, axis in shifts:
        shifted_noise = _joined([np.roll(planes, step, axis) for planes in noise])
        # A blur or a shift leaves differences that follow the slopes.
        slopes = _joined([np.roll(planes, step, axis) - planes for planes in clean])
        for other in (shifted_noise, slopes):
            correlations.append(abs(np.mean(all_noise * other)) / (all_noise.std() * other.std() + 1e-12))
    return float(max(correlations))


def _levels(clean: np.ndarray, clean_range: Range) -> np.ndarray:
    lowest, highest = clean_range
    levels = (clean - lowest) * (_LEVELS / (highest - lowest))
    return levels.astype(np.intp).clip(0, _LEVELS - 1)


def _middle(image: np.ndarray, half_side: int) -> np.ndarray:
    row = image.shape[0] // 2
    column = image.shape[1] // 2
    return image[max(0, row - half_side) : row + half_side, max(0, column - half_side) : column + half_side]


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])
