"""Random crops of the training pairs, and the training problem that they make."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.intensity import to_planes
from ommatid.operators.examples import Examples
from ommatid.operators.model import Operator
from ommatid.operators.noise import WhiteNoise
from ommatid.operators.recipes import Recipe
from ommatid.operators.variations import View, blank, jitter, random_zoom, unevenly_lit
from ommatid.threads import Map
from ommatid.tiles import Tile
from ommatid.trainers.measurements import Measurements

ALL_TURNS = tuple(range(8))
# The share of crops that show a blank image.
_BLANK = 1 / 40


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
        self._tape = model.network.tape((recipe.batch, standard.channels, self._side, self._side), parallel_map=each)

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
        return Measurements(self._model.network, planes, wanted, np.broadcast_to(used, wanted.shape)).blocks(None)

    def _place(self, seek: bool) -> tuple[int, Tile]:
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
        return index, (slice(starts[0], starts[0] + side), slice(starts[1], starts[1] + side))

    def _crop(self, seek: bool) -> list[np.ndarray]:
        index, tile = self._place(seek)
        if self._noise:
            crop = self._with_fresh_noise(self._noise, index, tile)
        else:
            zoomed = self._jitter and self._recipe.varied and self._rng.random() < 0.5
            crop = self._zoomed(index, tile) if zoomed else self._cut(index, tile)
        crop = self._jittered(crop) if self._jitter else crop
        turn = self._turns[int(self._rng.integers(len(self._turns)))]
        return [turned(part, turn) for part in crop]

    def _cut(self, index: int, tile: Tile) -> Batch:
        examples, model = self._examples, self._model
        planes = model.standardisation.apply(examples.pairs[index].input[tile], self._constants[index])
        answer, used = examples.answers[index][tile], examples.used[index][tile][None]
        answer = answer[None] if examples.classes else to_planes(answer, model.coding.outputs)
        if planes.shape[1:] == (self._side, self._side):
            return Batch(planes, answer, used)
        margin = [(0, 0), *((0, self._side - size) for size in planes.shape[1:])]
        return Batch(np.pad(planes, margin, "symmetric"), np.pad(answer, margin), np.pad(used, margin))

    def _zoomed(self, index: int, tile: Tile) -> Batch:
        """For classes. Each is interpolated by itself, which keeps their outlines smooth."""
        examples = self._examples
        view = View(tile, examples.used[index].shape, self._side, random_zoom(self._rng))
        planes = self._model.standardisation.apply(examples.pairs[index].input[view.region], self._constants[index])
        shares = view.of(examples.answers[index][view.region] == np.arange(self._model.coding.outputs)[:, None, None])
        return Batch(view.of(planes), shares.argmax(axis=0)[None].astype(np.int8), view.kept(examples.used[index]))

    def _with_fresh_noise(self, noise: WhiteNoise, index: int, tile: Tile) -> Batch:
        """Any view of a target then makes a pair, so half are zoomed and, if direction does not matter, rotated."""
        rng, used = self._rng, self._examples.used[index]
        change = (random_zoom(rng), rng.uniform(0, 2 * np.pi) * (len(self._turns) == 8)) if rng.random() < 0.5 else ()
        view = View(tile, used.shape, self._side, *change)
        clean = view.of(to_planes(self._examples.answers[index][view.region], self._model.coding.outputs))
        mean, deviation = self._constants[index]
        return Batch((noise.added(clean, rng) - mean) / deviation, clean, view.kept(used))

    def _jittered(self, crop: Batch) -> Batch:
        rng = self._rng
        if self._blank is not None and rng.random() < _BLANK:
            return Batch(blank(crop.planes.shape, rng), np.full_like(crop.answers, self._blank), crop.used)
        planes = jitter(crop.planes, rng, self._model.coding.outputs)
        return crop._replace(planes=unevenly_lit(planes, rng) if self._recipe.varied and rng.random() < 0.5 else planes)


def _usual_class(examples: Examples) -> int | None:
    """A mask's background, if it covers most pixels. A blank image is then background too.

    Standardised by itself, a blank image is unlike any crop, so it has to be shown.
    """
    classes = examples.classes
    if classes is None or classes.outputs != 2 or classes.rule == "scribbles":
        return None
    share = np.mean([np.mean(labels == classes.background) for labels in examples.answers])
    return classes.background if share > 0.7 else None
