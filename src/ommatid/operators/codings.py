"""How targets map to the network's outputs and back, and the loss between the two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid import metrics
from ommatid.errors import InputError
from ommatid.intensity import channel_count, full_scale, to_planes

UNLABELLED = -1


def value_keys(target: np.ndarray) -> np.ndarray:
    """One number for each pixel's value or colour. A grey value and its three equal colours get the same."""
    if channel_count(target) == 1:
        return target.reshape(target.shape[:2])
    first = target[..., 0].astype(np.float64)
    return first + (target[..., 1] - first) * 2.0**17 + (target[..., 2] - first) * 2.0**34


def foreground(target: np.ndarray) -> np.ndarray:
    """Where a mask's brightest colour is above half its maximum."""
    grey = np.atleast_3d(target).max(axis=2)
    return grey > max(0, grey.max() / 2)


@dataclass(frozen=True)
class Classes:
    """A class for each pixel.

    ``values`` has each class's stored value, as one grey level or three colours. ``rule`` says how
    a target is read: by ``"value"``; as ``"scribbles"``, which is by value with 0 for unlabelled;
    as ``"nonzero"`` against zero; or by ``"tone"``, bright against dark.
    Scores leave out the class ``background``.
    """

    kind: str
    dtype: str
    values: Sequence[Sequence[float]]
    background: int
    rule: str = "value"

    @property
    def outputs(self) -> int:
        return len(self.values)

    def _table(self) -> np.ndarray:
        return np.array(self.values, self.dtype)

    def labels(self, target: np.ndarray, name: str) -> np.ndarray:
        """Each pixel's class, as int8."""
        if self.rule in ("tone", "nonzero"):
            return (foreground(target) if self.rule == "tone" else np.atleast_3d(target != 0).max(axis=2)).astype(
                np.int8
            )
        keys = value_keys(target)
        labels = np.full(keys.shape, UNLABELLED, np.int8)
        for label, key in enumerate(value_keys(self._table()[None])[0]):
            labels[keys == key] = label
        unknown = (labels == UNLABELLED) & (keys != 0) if self.rule == "scribbles" else labels == UNLABELLED
        if unknown.any():
            # The same mask in other values, as when 0/1 stands for 0/255.
            if (self.kind, self.rule) == ("mask", "value") and not any(self.values[0]):
                return foreground(target).astype(np.int8)
            raise InputError(
                f"{name} has the value {target[unknown][0].tolist()}, which is not one of the model's "
                f"classes ({self.describe_values()}); save it with those values, in a lossless format"
            )
        return labels

    def describe_values(self) -> str:
        return ", ".join(str(value[0] if len(value) == 1 else tuple(value)) for value in self.values)

    def describe(self) -> str:
        """What the targets were taken for, in words."""
        if self.kind == "objects":
            return "numbered objects, learned as foreground against background"
        return f"{'a mask' if self.kind == 'mask' else f'{self.outputs} classes'} with values {self.describe_values()}"

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """The likeliest class's stored value, (rows, columns, channels)."""
        # argmax along the first axis takes several times as long.
        labels, best = (outputs[1] > outputs[0]).view(np.uint8), outputs[0]
        for label in range(2, self.outputs):
            best = np.maximum(best, outputs[label - 1])
            labels[outputs[label] > best] = label
        return self._table().take(labels, axis=0)

    def loss(
        self, outputs: np.ndarray, planes: np.ndarray, labels: np.ndarray, used: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Cross-entropy plus soft Dice over a batch's ``used`` pixels, and its derivative by the outputs."""
        chances = softmax(outputs, axis=1) * used
        true = (labels == np.arange(self.outputs, dtype=np.int8)[:, None, None]) & used
        count, hits = max(1, int(used.sum())), chances * true
        cross_entropy = -np.log(hits.sum(axis=1, keepdims=True) + ~used).sum(dtype=np.float64) / count
        sizes = (chances + true).sum(axis=(0, 2, 3), keepdims=True) + 1
        dice = (2 * hits.sum(axis=(0, 2, 3), keepdims=True) + 1) / sizes
        shares = (np.arange(self.outputs) != self.background).astype(np.float32)[:, None, None] / (self.outputs - 1)
        by_chance = shares / sizes * (dice * chances - 2 * hits)
        errors = (chances - true) / count + by_chance - chances * by_chance.sum(axis=1, keepdims=True)
        return float(cross_entropy + (shares * (1 - dice)).sum()), errors

    def wanted_outputs(self, planes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Outputs that would give these labels with a probability near 0.95."""
        return np.where(labels == np.arange(self.outputs)[:, None, None], np.float32(1.5), np.float32(-1.5))

    def tally(self, result: np.ndarray, target: np.ndarray, where: np.ndarray | slice, name: str) -> np.ndarray:
        """Counts that add up over parts of images, for `scores`."""
        found, true = self.labels(result, name)[where], self.labels(target, name)[where]
        return metrics.confusion(found[true != UNLABELLED], true[true != UNLABELLED], self.outputs)

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        """Mean Dice of the classes other than the background, and the share of pixels right, in percent."""
        dice = np.delete(metrics.dice(tally), self.background)
        mean = 100.0 if np.isnan(dice).all() else float(np.nanmean(dice))
        return {"dice": mean, "accuracy": float(100 * tally.trace() / max(1, tally.sum()))}


def softmax(outputs: np.ndarray, axis: int) -> np.ndarray:
    """Class probabilities. None is below e^-25 of the largest, which keeps denormals out of the backward pass."""
    powers = np.exp(np.maximum(outputs - outputs.max(axis=axis, keepdims=True), -25))
    return powers / powers.sum(axis=axis, keepdims=True)


@dataclass(frozen=True)
class Tones:
    """An image for each image: ``linear @ [planes, 1] + spread * outputs``, on the 0..1 scale.

    The linear part is the best pixel-by-pixel guess, so the network learns only what is left.
    ``peak`` is the range of values, for the PSNR.
    """

    dtype: str
    linear: Sequence[Sequence[float]]
    spread: float
    peak: float
    kind: str = "image"

    @property
    def outputs(self) -> int:
        return len(self.linear)

    def describe(self) -> str:
        """What the targets were taken for, in words."""
        return f"{ {1: 'a grey', 3: 'a colour'}.get(self.outputs, f'a {self.outputs}-channel') } image of {self.dtype}"

    def _tones(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        linear = np.array(self.linear, np.float32)[..., None, None]
        tones = np.float32(self.spread) * outputs + linear[:, -1]
        for plane in range(planes.shape[-3]):
            tones += linear[:, plane] * planes[..., plane : plane + 1, :, :]
        return tones

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Stored values, (rows, columns, channels). Integers are rounded and clipped to their type."""
        tones = self._tones(outputs, planes) * np.float32(full_scale(self.dtype))
        dtype = np.dtype(self.dtype)
        if dtype.kind in "iu":
            tones = np.rint(tones, dtype=np.float64 if dtype.itemsize > 2 else None)
            tones = tones.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.moveaxis(tones, 0, 2).astype(dtype)

    def loss(
        self, outputs: np.ndarray, planes: np.ndarray, tones: np.ndarray, used: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Mean squared error over a batch's ``used`` pixels, in units of ``spread``, and its derivative."""
        residuals = (self._tones(outputs, planes) - tones) / np.float32(self.spread) * used
        count = max(1, int(used.sum()) * self.outputs)
        return float(np.square(residuals).sum(dtype=np.float64) / count), residuals * np.float32(2 / count)

    def wanted_outputs(self, planes: np.ndarray, tones: np.ndarray) -> np.ndarray:
        """Outputs that would give these tones."""
        return (tones - self._tones(np.zeros_like(tones), planes)) / np.float32(self.spread)

    def tally(self, result: np.ndarray, target: np.ndarray, where: np.ndarray | slice, name: str) -> np.ndarray:
        """Sums that add up over parts of images, for `scores`."""
        if channel_count(target) not in (self.outputs, 1):
            raise InputError(f"{name} has {channel_count(target)} channels but the model gives {self.outputs}")
        errors = (to_planes(result, self.outputs) - to_planes(target, self.outputs))[:, where]
        return np.array([np.square(errors).sum(dtype=np.float64), errors.size])

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        """The PSNR in dB, and the root mean squared error in stored values."""
        error = float(tally[0] / tally[1])
        return {"psnr": metrics.psnr(error, self.peak), "rmse": error**0.5 * full_scale(self.dtype)}


Coding = Classes | Tones
