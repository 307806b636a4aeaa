"""Random crops of the training pairs, and the training problem that they make."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid import imaging
from ommatid.intensity import to_planes
from ommatid.operators.examples import Examples
from ommatid.operators.model import Operator
from ommatid.operators.noise import WhiteNoise
from ommatid.operators.recipes import Recipe
from ommatid.threads import Map
from ommatid.tiles import with_halo
from ommatid.trainers.regression import Measurements, split_measurements

ALL_TURNS = tuple(range(8))
# The deviation of the log contrast.
_CONTRAST = 0.3
# Deviations of the brightness, one of which a crop draws. Several classes lean more on their grey levels.
_BRIGHTNESS_FOR_MASKS, _BRIGHTNESS_FOR_CLASSES = (0.1, 0.1, 0.1, 0.4, 0.4), (0.12,)
# The share of crops that are blurred, and of those given noise; the most blur, in pixels; the most noise.
_DEGRADED, _BLUR, _NOISE = 1 / 3, 1.2, 0.35
# The share of crops that show a blank image, and its most noise.
_BLANK, _BLANK_NOISE = 1 / 40, 0.6
# The largest log zoom.
_ZOOM = 0.4


class Batch(NamedTuple):
    """Crops (batch, planes, rows, columns) of the inputs, the answers, and which pixels count."""

    planes: np.ndarray
    answers: np.ndarray
    used: np.ndarray


def turned(planes: np.ndarray, turn: int) -> np.ndarray:
    """One of the square's eight symmetries. The bits of ``turn`` flip columns, flip rows and transpose."""
    planes = planes[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return planes.swapaxes(-1, -2) if turn & 4 else planes


class CropProblem:
    """The loss of ``model``'s network on one batch of crops after another."""

    batched = True

    def __init__(
        self,
        examples: Examples,
        model: Operator,
        recipe: Recipe,
        turns: Sequence[int],
        rng: np.random.Generator,
        each: Map,
        *,
        jitter: bool = True,
    ) -> None:
        self._examples = examples
        self._model = model
        self._recipe = recipe
        self._turns = turns
        self._rng = rng
        self.layout, self.streams = model.network.layout, recipe.batch
        standard, step = model.standardisation, max(model.network.spacings)
        self._constants = [standard.constants(moments) for moments in examples.moments(standard.channels)]
        longest = max(max(used.shape) for used in examples.used)
        self._side = -(-min(recipe.crop, longest) // step) * step
        # Between a share for each image and a share for each pixel.
        self._shares = np.cumsum([np.count_nonzero(used) ** 0.5 for used in examples.used])
        self._jitter = jitter and standard.relative
        self._sparse = examples.classes is not None and examples.classes.rule == "scribbles"
        self._blank = _usual_class(examples) if self._jitter else None
        self._noise = examples.noise if standard.channels == examples.channels else None
        self._tape = model.network.tape((recipe.batch, standard.channels, self._side, self._side), each=each)

    def next_batch(self) -> None:
        crops = [self._crop(seek=i % 4 == 0 or self._sparse) for i in range(self._recipe.batch)]
        self.batch = Batch(*map(np.stack, zip(*crops, strict=True)))

    def loss(self, weights: np.ndarray, turn: int = 0) -> float:
        batch = Batch(*(turned(part, turn) for part in self.batch))
        return self._model.coding.loss(self._tape.forward(weights, batch.planes), *batch)[0]

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, errors = self._model.coding.loss(self._tape.forward(weights, self.batch.planes), *self.batch)
        return loss, self._tape.backward(errors)

    def blocks(self, stream: int | None = None) -> Iterator[Measurements]:
        """The Kalman filters fit the outputs by least squares."""
        planes, answers, used = (part if stream is None else part[stream : stream + 1] for part in self.batch)
        wanted = self._model.coding.wanted_outputs(planes, answers)
        return split_measurements(
            Measurements(self._model.network, planes, wanted, np.broadcast_to(used, wanted.shape))
        )

    def _place(self, seek: bool) -> tuple[int, tuple[slice, ...]]:
        rng, side, spots = self._rng, self._side, self._examples.spots
        if seek and spots:
            among = spots[rng.integers(len(spots))]
            index, *spot = among[rng.integers(len(among))]
            corner = spot - rng.integers(side // 8, side - side // 8, 2)
        else:
            index = np.searchsorted(self._shares, rng.random() * self._shares[-1])
            # Reaching past the border, and then moving inside, shows the border pixels often enough.
            corner = rng.random(2) * np.subtract(self._examples.used[index].shape, side / 2) - side / 4
        starts = [
            max(0, min(int(at), size - side)) for at, size in zip(corner, self._examples.used[index].shape, strict=True)
        ]
        return index, tuple(slice(start, start + side) for start in starts)

    def _crop(self, seek: bool) -> list[np.ndarray]:
        index, tile = self._place(seek)
        parts = self._with_fresh_noise(self._noise, index, tile) if self._noise else self._cut(index, tile)
        turn = self._turns[int(self._rng.integers(len(self._turns)))]
        return [turned(part, turn) for part in parts]

    def _cut(self, index: int, tile: tuple[slice, ...]) -> Batch:
        examples, model, rng = self._examples, self._model, self._rng
        planes = model.standardisation.apply(examples.pairs[index].input[tile], self._constants[index])
        answer, used = examples.answers[index][tile], examples.used[index][tile][None]
        answer = answer[None] if examples.classes else to_planes(answer, model.coding.outputs)
        if planes.shape[1:] != (self._side, self._side):
            margin = [(0, 0), *((0, self._side - size) for size in planes.shape[1:])]
            planes = np.pad(planes, margin, "symmetric")
            answer = np.pad(answer, margin)
            used = np.pad(used, margin)
        if self._blank is not None and rng.random() < _BLANK:
            planes = np.float32(_BLANK_NOISE * rng.random()) * rng.standard_normal(planes.shape, np.float32)
            answer = np.full_like(answer, self._blank)
        elif self._jitter:
            planes = _jitter(
                planes, rng, _BRIGHTNESS_FOR_MASKS if model.coding.outputs == 2 else _BRIGHTNESS_FOR_CLASSES
            )
        return Batch(planes, answer, used)

    def _with_fresh_noise(self, noise: WhiteNoise, index: int, tile: tuple[slice, ...]) -> Batch:
        """Any view of a target then makes a pair, so half are zoomed and, if direction does not matter, rotated."""
        rng, shape, used = self._rng, (self._side, self._side), self._examples.used[index]
        zoom, angle = np.exp(rng.uniform(-_ZOOM, _ZOOM)), rng.uniform(0, 2 * np.pi) * (len(self._turns) == 8)
        outer, inner = with_halo((tile[0], tile[1]), self._side, used.shape)
        centre = imaging.centre_of(shape)
        target = centre + np.array([inner[1].start, inner[0].start])
        plain = rng.random() < 0.5
        matrix = imaging.similarity(1 if plain else zoom, 0 if plain else angle, centre, target)[None]
        source = to_planes(self._examples.answers[index][outer], self._model.coding.outputs)
        clean = np.concatenate([imaging.warp(plane, matrix, shape, imaging.CUBIC)[0] for plane in source])
        clean = clean.clip(source.min(), source.max())
        trained, inside = imaging.warp(used[outer], matrix, shape, imaging.NEAREST)
        mean, deviation = self._constants[index]
        return Batch((noise.added(clean, rng) - mean) / deviation, clean, inside & (trained > 0))


def _usual_class(examples: Examples) -> int | None:
    """A mask's background, if it covers most pixels. A blank image is then background too.

    Standardised by itself, a blank image is unlike any crop, so it has to be shown.
    """
    classes = examples.classes
    if classes is None or classes.outputs != 2 or classes.rule == "scribbles":
        return None
    share = np.mean([np.mean(labels == classes.background) for labels in examples.answers])
    return classes.background if share > 0.7 else None


def _jitter(planes: np.ndarray, rng: np.random.Generator, deviations: Sequence[float]) -> np.ndarray:
    """Change a standardised crop as another exposure, focus or sensor would."""
    brightness = deviations[int(rng.integers(len(deviations)))] * rng.normal()
    planes = planes * np.float32(np.exp(_CONTRAST * rng.normal())) + np.float32(brightness)
    if rng.random() < _DEGRADED:
        planes = ndimage.gaussian_filter(planes, _BLUR * rng.random(), axes=(1, 2))
    if rng.random() < _DEGRADED:
        planes += np.float32(_NOISE * rng.random()) * rng.standard_normal(planes.shape, np.float32)
    return planes
