"""The result so far, with fresh noise on it, as pairs to learn from."""

from collections.abc import Iterator, Sequence

import numpy as np
import PIL.Image

from ommatid.operators.model import Operator
from ommatid.operators.targets import ImageTarget
from ommatid.threads import Map
from ommatid.trainers.measurements import Measurements
from ommatid.trainers.taped import TapedProblem
from ommatid.training.augment import apply_symmetry
from ommatid.training.denoising.correlation import SIDE
from ommatid.training.denoising.noise import Noise, variance_at

BATCH = 4
# A result is too smooth. So this share of what was removed is put back, and half of the crops are reduced.
_PUT_BACK = 0.1
_MOST_REDUCTION = 0.6
# The parts that are not learned from may be brighter, or hold spots. So these shares of the crops are, and do.
_BRIGHTENED_SHARE = 0.15
_MOST_GAIN = 2.0
_SPOTTED_SHARE = 0.15
# In pixels, and in deviations of the noise.
_SPOT_WIDTHS = (0.6, 3.0)
_SPOT_HEIGHTS = (5.0, 60.0)
_LEVELS = 16
# The mean of each square of this side should stay that of the input. Its squared error counts so many times.
_MEAN_SIDE = 32
_MEAN_WEIGHT = 2.0
# A patch with little noise counts for at most so many times an ordinary one.
_MOST_WEIGHT = 4.0


class _Removed:
    """What was removed from a patch, by level, with a deviation of 1. Dark shot noise is far from Gaussian."""

    def __init__(self, removed: np.ndarray, result: np.ndarray) -> None:
        count = result.size // _LEVELS
        order = np.argsort(result, axis=None, kind="stable")[: count * _LEVELS].reshape(_LEVELS, count)
        self._bounds = result.ravel()[order[1:, 0]]
        samples = removed.ravel()[order]
        samples -= samples.mean(axis=1, keepdims=True)
        self._samples = samples / samples.std(axis=1, keepdims=True).clip(1e-12)

    def draw(self, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        drawn = rng.integers(self._samples.shape[1], size=levels.shape)
        return self._samples[np.searchsorted(self._bounds, levels), drawn]


class RenoisedProblem(TapedProblem):
    """Turning the ``results`` for some noisy ``patches`` back into themselves, once they have been given new noise."""

    def __init__(
        self,
        model: Operator,
        patches: Sequence[np.ndarray],
        results: Sequence[np.ndarray],
        noise: Noise,
        rng: np.random.Generator,
        parallel_map: Map = map,
    ) -> None:
        assert isinstance(model.target, ImageTarget)
        super().__init__(model.network, (BATCH, len(patches[0]), SIDE, SIDE), parallel_map)
        self._spread = model.target.spreads
        self._mean = np.array(model.standardisation.mean, np.float32)[:, None, None]
        self._deviation = np.array(model.standardisation.deviation, np.float32)[:, None, None]
        self._noise = noise
        self._rng = rng

        self._truths = []
        removed = []
        for patch, result, strengths in zip(patches, results, noise.strengths, strict=True):
            truth = result + np.float32(_PUT_BACK) * (patch - result)
            self._truths.append(np.pad(truth, [(0, 0), *((0, max(0, SIDE - n)) for n in truth.shape[1:])], "symmetric"))
            variances = variance_at(strengths, result)
            floor = 0.01 * variances.mean(axis=(1, 2), keepdims=True) + np.float32(1e-30)
            removed.append((patch - result) / np.sqrt(variances + floor))
        self._mixing = _channel_mixing(removed)
        self._pools = [list(map(_Removed, *both)) for both in zip(removed, results, strict=True)]
        areas = np.sqrt([patch.size for patch in patches])
        self._shares = areas / areas.sum()
        relative = noise.deviations[..., None, None] / self._spread
        self._weights = (1 / (relative**2).clip(1 / _MOST_WEIGHT)).astype(np.float32)

    def blocks(self, stream: int | None = None) -> Iterator[Measurements]:
        return Measurements(self._network, self._planes, self._wanted, np.ones(self._wanted.shape, bool)).blocks(stream)

    def next_batch(self) -> None:
        numbers = self._rng.choice(len(self._truths), BATCH, p=self._shares)
        truths = [self._crop(self._truths[number]) for number in numbers]
        added = np.stack([self._fresh_noise(number, truth) for number, truth in zip(numbers, truths, strict=True)])
        self._planes = (np.stack(truths) + added - self._mean) / self._deviation
        # The result is the input plus the outputs, so these should take the noise away.
        self._wanted = -added / self._spread
        self._batch_weights = self._weights[numbers]

    def _crop(self, truth: np.ndarray) -> np.ndarray:
        rng = self._rng
        side = min(*truth.shape[1:], int(SIDE / rng.uniform(_MOST_REDUCTION, 1))) if rng.random() < 0.5 else SIDE
        # Reaching past the border, and then moving inside, shows the border pixels often enough.
        top, left = (np.clip(rng.integers(-side // 4, n - 3 * side // 4), 0, n - side) for n in truth.shape[1:])
        crop = truth[:, top : top + side, left : left + side]
        if side != SIDE:
            pictures = (PIL.Image.fromarray(plane) for plane in crop)
            crop = np.stack(
                [np.asarray(picture.resize((SIDE, SIDE), PIL.Image.Resampling.LANCZOS)) for picture in pictures]
            )
        if rng.random() < _BRIGHTENED_SHARE:
            darkest = crop.min(axis=(1, 2), keepdims=True)
            crop = darkest + np.float32(rng.uniform(1, _MOST_GAIN)) * (crop - darkest)
        if rng.random() < _SPOTTED_SHARE:
            crop = crop + self._spread * _spot(len(crop), rng)
        # Only the picture is turned. The noise keeps its directions.
        return apply_symmetry(crop, int(rng.integers(8)))

    def _fresh_noise(self, number: int, truth: np.ndarray) -> np.ndarray:
        noise, rng = self._noise, self._rng
        unit = np.stack(
            [
                noise.gaussian(channel, 1, rng)[0] if noise.correlations[channel] else pool.draw(plane, rng)
                for channel, (pool, plane) in enumerate(zip(self._pools[number], truth, strict=True))
            ]
        )
        mixed = np.einsum("ij,jyx->iyx", self._mixing, unit)
        return mixed * np.sqrt(variance_at(self._noise.strengths[number], truth))

    def _loss_and_errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = self._tape.forward(weights, self._planes)
        residuals = outputs - self._wanted
        squares = outputs.reshape(*outputs.shape[:2], SIDE // _MEAN_SIDE, _MEAN_SIDE, -1, _MEAN_SIDE)
        shifts = np.broadcast_to(squares.mean(axis=(3, 5), keepdims=True), squares.shape).reshape(outputs.shape)
        share = self._batch_weights / np.float32(outputs.size)
        loss = (share * (residuals**2 + np.float32(_MEAN_WEIGHT) * shifts**2)).sum(dtype=np.float64)
        return float(loss), 2 * share * (residuals + np.float32(_MEAN_WEIGHT) * shifts)


def _spot(channels: int, rng: np.random.Generator) -> np.ndarray:
    """Return a Gaussian anywhere on a crop."""
    width = np.exp(np.interp(rng.random(), (0, 1), np.log(_SPOT_WIDTHS)))
    heights = np.exp(np.interp(rng.random((channels, 1, 1)), (0, 1), np.log(_SPOT_HEIGHTS)))
    down, across = np.exp(-0.5 * ((np.arange(SIDE) - rng.uniform(0, SIDE, (2, 1))) / width) ** 2)
    return (heights * np.outer(down, across)).astype(np.float32)


def _channel_mixing(removed: Sequence[np.ndarray]) -> np.ndarray:
    """Return the matrix that gives independent noise the correlation between channels that the removed noise has."""
    covariance = sum(np.atleast_2d(np.cov(patch.reshape(len(patch), -1))) for patch in removed)
    deviations = np.sqrt(np.diag(covariance)).clip(1e-12)
    values, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    return ((vectors * np.sqrt(values.clip(0))) @ vectors.T).astype(np.float32)
