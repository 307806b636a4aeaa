"""Where the inputs are their targets plus white noise, training can draw that noise afresh for every crop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.intensity import channel_count, to_planes

_LEVELS, _MOST_PIXELS, _LEAST_POOL = 128, 2**21, 200
# White noise has less correlation than this with anything around it, and is about as strong in every image.
_MOST_CORRELATION, _MOST_UNEVEN = 0.03, 1.3


@dataclass(frozen=True)
class WhiteNoise:
    """Real differences of input and target, sorted by the target's level, so that clipping and shot noise carry over.

    A level draws from ``counts`` of the ``samples``, from ``starts`` on.
    """

    samples: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    tones: tuple[float, float]
    limits: tuple[float, float]

    def added(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        levels = _levels(clean, self.tones)
        drawn = self.samples[self.starts[levels] + rng.integers(self.counts[levels])]
        return (clean + drawn).clip(*self.limits)


def _levels(clean: np.ndarray, tones: tuple[float, float]) -> np.ndarray:
    return ((clean - tones[0]) * (_LEVELS / (tones[1] - tones[0]))).astype(np.intp).clip(0, _LEVELS - 1)


def find_white_noise(pairs: Sequence[tuple[np.ndarray, np.ndarray]], channels: int) -> WhiteNoise | None:
    """None unless the middle of every pair of input and target bears it out."""
    if any(channel_count(image) != channels for pair in pairs for image in pair):
        return None
    half = max(16, int((_MOST_PIXELS / len(pairs) / channels) ** 0.5 / 2))
    middles = [tuple(slice(max(0, n // 2 - half), n // 2 + half) for n in pair[0].shape[:2]) for pair in pairs]
    noisy = [to_planes(pair[0][middle], channels) for pair, middle in zip(pairs, middles, strict=True)]
    clean = [to_planes(pair[1][middle], channels) for pair, middle in zip(pairs, middles, strict=True)]
    inputs, targets = (np.concatenate([planes.ravel() for planes in own]) for own in (noisy, clean))
    tones = (float(targets.min()), float(targets.max()))
    if len(targets) < 50 * _LEAST_POOL or tones[0] == tones[1] or min(min(own.shape[1:]) for own in clean) < 8:
        return None
    levels = _levels(targets, tones)
    counts = np.bincount(levels, minlength=_LEVELS)
    means, squares = (np.bincount(levels, (inputs - targets) ** k, _LEVELS) / counts.clip(1) for k in (1, 2))
    deviations = np.sqrt((squares - means**2).clip(0))
    width = (tones[1] - tones[0]) / _LEVELS
    # Within a level, a mere change of tones would pass for noise of about the level's width.
    strength = np.average(deviations, weights=counts)
    if strength < 3 * width:
        return None
    # Rare levels draw their neighbours' noise, so no level may have an offset of its own.
    if (np.abs(means) > strength * (1 + 6 / np.sqrt(counts.clip(1)))).any():
        return None
    whitened = [
        (a - b - means[_levels(b, tones)]) / deviations.clip(width)[_levels(b, tones)]
        for a, b in zip(noisy, clean, strict=True)
    ]
    strengths = [plane.std() for planes in whitened for plane in planes]
    if max(strengths) > _MOST_UNEVEN * min(strengths) or _correlation(whitened, clean) > _MOST_CORRELATION:
        return None
    pools = counts.clip(_LEAST_POOL)
    starts = (np.cumsum(counts) - (counts + pools) // 2).clip(0, len(targets) - pools)
    limits = (float(inputs.min()), float(inputs.max()))
    return WhiteNoise((inputs - targets)[np.argsort(levels, kind="stable")], starts, pools, tones, limits)


def _correlation(noise: Sequence[np.ndarray], clean: Sequence[np.ndarray]) -> float:
    """The largest, of the noise with nearby noise, with the next channel's, and with the target's slopes."""
    found = []
    for axis, step in ((1, 1), (2, 1), (1, -1), (2, -1), (1, 2), (2, 2), (0, 1))[: 6 + (len(noise[0]) > 1)]:
        slopes = [np.roll(own, step, axis) - own for own in clean]
        for others in ([np.roll(own, step, axis) for own in noise], slopes):
            a, b = (np.concatenate([planes.ravel() for planes in own]) for own in (noise, others))
            found.append(abs(np.mean(a * b)) / (a.std() * b.std() + 1e-12))
    return float(max(found))
