"""An image for each image: a linear baseline, plus what the network adds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ommatid import metrics
from ommatid.backends.onnx import OnnxGraph
from ommatid.errors import InputError
from ommatid.intensity.planes import channel_count, check_one_scale, common_channels, full_scale, to_planes
from ommatid.intensity.viewing import viewable
from ommatid.operators.targets.base import Batch, Decoder, Illustration, Piece, Target
from ommatid.threads import one_blas_thread


def _bayer_matrix(side: int) -> np.ndarray:
    """Return the numbers below ``side`` squared, laid out so that any range of them is evenly spread."""
    if side == 1:
        return np.zeros((1, 1), int)
    quarter = 4 * _bayer_matrix(side // 2)
    return np.block([[quarter, quarter + 2], [quarter + 3, quarter + 1]])


_DITHER = ((_bayer_matrix(8) + 0.5) / 64 - 0.5).astype(np.float32)


@dataclass(frozen=True)
class ImageTarget(Target):
    """On the 0..1 scale, the result is ``baseline @ [planes, 1] + spread * outputs``. Truths stay as they are stored.

    Attributes
    ----------
    dtype : str
        In which the truths were stored.
    baseline : list of list of float
        The best pixel-by-pixel linear guess, with a row for each channel. The network learns only what is left.
    spread : float, or list of float
        The deviation of what is left, in all channels or in each, so that the network's outputs are about 1 in size.
    peak : float
        The range of the values, for the PSNR.
    is_rgb : bool
        See `Decoder`.
    dithers : bool
        Whether integers are rounded by a fixed pattern, which keeps the mean of an area.
    """

    dtype: str
    baseline: Sequence[Sequence[float]]
    spread: float | Sequence[float]
    peak: float
    is_rgb: bool = True
    kind: str = "image"
    dithers: bool = False

    @classmethod
    def for_truths(cls, truths: Sequence[np.ndarray], names: Sequence[str]) -> "ImageTarget":
        """Return a target of these truths' form, which is yet to be `fitted`."""
        channels = common_channels(truths, names)
        check_one_scale(truths, names)
        dtype = np.result_type(*truths, np.uint8)
        lowest = min(float(truth.min()) for truth in truths)
        highest = max(float(truth.max()) for truth in truths)
        on_unit_scale = full_scale(dtype) > 1 or 0 <= lowest <= highest <= 1
        peak = 1.0 if on_unit_scale or lowest == highest else highest - lowest
        return cls(dtype.name, [[] for _ in range(channels)], 1.0, peak)

    @property
    def outputs(self) -> int:
        return len(self.baseline)

    @property
    def channels(self) -> int:
        return len(self.baseline)

    @property
    def spreads(self) -> np.ndarray:
        """Of shape (channels, 1, 1)."""
        return np.broadcast_to(np.array(self.spread, np.float32), self.channels)[:, None, None]

    @property
    def period(self) -> int:
        return len(_DITHER) if self.dithers else 1

    def stored_as(self, dtype: str) -> "ImageTarget":
        """Return the target whose results have the same values in another type."""
        if dtype == self.dtype:
            return self
        factor = full_scale(self.dtype) / full_scale(dtype)
        return replace(
            self,
            dtype=dtype,
            baseline=(factor * np.array(self.baseline)).tolist(),
            spread=(factor * np.array(self.spread)).tolist(),
            peak=factor * self.peak,
            dithers=self.dithers and np.dtype(dtype).kind != "f",
        )

    def describe(self) -> str:
        what = {"YX": "grey", "YXS": "colour"}.get(self.axes, f"{self.channels}-channel")
        return f"a {what} image of {self.dtype}"

    def to_settings(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "dtype": self.dtype,
            "linear": self.baseline,
            "spread": self.spread,
            "peak": self.peak,
            "rgb": self.is_rgb,
            "dithers": self.dithers,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "ImageTarget":
        """Make a target from what `to_settings` has given."""
        target = cls(settings["dtype"], settings["linear"], settings["spread"], settings["peak"])
        return replace(target, is_rgb=settings["rgb"], dithers=settings["dithers"])

    def encode(self, truth: np.ndarray, name: str) -> np.ndarray:
        if not self.covers(truth):
            raise InputError(f"{name} has {channel_count(truth)} channels but the model gives {self.channels}")
        return truth

    def covers(self, truth: np.ndarray) -> bool:
        return channel_count(truth) in (self.channels, 1)

    def to_planes(self, encoded: np.ndarray) -> np.ndarray:
        return to_planes(encoded, self.channels)

    def warp(self, encoded: np.ndarray, resample: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return resample(self.to_planes(encoded))

    def fitted(self, planes: np.ndarray, truth: np.ndarray) -> Target:
        """Return the target with its least-squares baseline."""
        with_ones = np.vstack([planes, np.ones_like(planes[:1])]).T.astype(float)
        wanted = truth.T.astype(float)
        # Channels that all but repeat each other would otherwise get huge weights of opposite signs.
        with one_blas_thread():
            solution, *_ = np.linalg.lstsq(with_ones, wanted, rcond=1e-3)
            left_over = wanted - with_ones @ solution
        # Where the baseline is all but perfect, the network must not be asked to learn its rounding errors.
        spread = max(float(left_over.std()), 1e-3 * float(wanted.std())) or 1e-6
        return replace(self, baseline=solution.T.tolist(), spread=spread)

    def inherit(self, earlier: Target) -> tuple[Target, dict[int, int]]:
        if isinstance(earlier, ImageTarget) and earlier.channels == self.channels:
            # The network has learned what the earlier baseline leaves over, so that one must stay.
            return earlier, {channel: channel for channel in range(self.channels)}
        return self, {}

    def _image(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Return the result on the 0..1 scale, of the outputs' shape. There may be a batch axis."""
        baseline = np.array(self.baseline, np.float32)[..., None, None]
        image = self.spreads * outputs + baseline[:, -1]
        # A loop, since a matrix product's rounding would depend on the tile's size.
        for plane in range(planes.shape[-3]):
            image += baseline[:, plane] * planes[..., plane : plane + 1, :, :]
        return image

    def loss(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """Return the mean squared error, in units of ``spread``."""
        differences = self._image(outputs, batch.planes) - batch.truth
        residuals = differences / self.spreads * batch.counted
        count = max(1, int(batch.counted.sum()) * self.channels)
        loss = np.square(residuals).sum(dtype=np.float64) / count
        return float(loss), residuals * np.float32(2 / count)

    def ideal_outputs(self, batch: Batch) -> np.ndarray:
        baseline_alone = self._image(np.zeros_like(batch.truth), batch.planes)
        return (batch.truth - baseline_alone) / self.spreads

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Return the image. Integers are rounded, and clipped to their type."""
        dtype = np.dtype(self.dtype)
        values = self._image(outputs, planes) * np.float32(full_scale(dtype))
        if self.dithers:
            _, rows, columns = values.shape
            values += np.tile(_DITHER, (rows // len(_DITHER) + 1, columns // len(_DITHER) + 1))[:rows, :columns]
        if dtype.kind in "iu":
            # Float32 cannot hold the limits of wider integers.
            values = np.rint(values, dtype=np.float64 if dtype.itemsize > 2 else None)
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.moveaxis(values, 0, 2).astype(dtype)

    def probabilities(self) -> Decoder:
        raise InputError("this model gives images, not classes, so it has no probabilities; apply it without")

    def score(self, pieces: Iterable[Piece]) -> dict[str, float]:
        """Return the ``psnr`` in dB, and the root mean squared error ``rmse`` in stored values."""
        squared_error = 0.0
        count = 0
        for result, truth, counted in pieces:
            errors = self.to_planes(result) - self.to_planes(truth)
            if counted is not None:
                errors = errors[:, counted]
            squared_error += float(np.square(errors).sum(dtype=np.float64))
            count += errors.size
        mean = squared_error / count
        return {"psnr": metrics.psnr(mean, self.peak), "rmse": mean**0.5 * full_scale(self.dtype)}

    def illustrate(self, result: np.ndarray, encoded: np.ndarray) -> Illustration:
        from matplotlib import colormaps

        error = np.abs(self.to_planes(result) - self.to_planes(encoded)).mean(axis=0) / self.peak
        errors = colormaps["Reds"](error / 0.2)[..., :3]
        legend = "Errors (darkest: 20% of the range)"
        return Illustration(viewable(encoded), viewable(result, like=encoded), errors, legend)

    def overlay(self, result: np.ndarray, image: np.ndarray) -> np.ndarray:
        return np.hstack([viewable(image), viewable(result)])

    @property
    def about_export(self) -> str:
        return super().about_export + " They are rounded without dithering." * self.dithers

    def export(self, graph: OnnxGraph, outputs: str, planes: str) -> dict[str, int]:
        dtype = np.dtype(self.dtype)
        baseline = np.array(self.baseline) * full_scale(dtype)
        added = graph.add("Mul", outputs, self.spreads * full_scale(dtype))
        values = graph.add("Add", added, graph.mix(planes, baseline[:, :-1], baseline[:, -1]))
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            values = graph.add("Clip", graph.add("Round", values), float(limits.min), float(limits.max))
        graph.add("Identity", values, name="result")
        return {"result": self.channels}
