"""Training a denoiser: a first result by shrinkage, and two rounds on the result so far with fresh noise."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np

from ommatid.images.frame import frame_of_array
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.planes import channel_count, full_scale, to_planes
from ommatid.intensity.standardisation import LEAST_LIMIT, Standardisation
from ommatid.intensity.survey import survey
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.pairs import Pair
from ommatid.operators.predict import predict_plane
from ommatid.operators.summary import Summary
from ommatid.operators.targets import ImageTarget
from ommatid.threads import Map, one_blas_thread, thread_count, thread_map
from ommatid.trainers.loop import Run
from ommatid.training.base import Options, Status, Training, learning_curve
from ommatid.training.denoising.brightness import as_bright
from ommatid.training.denoising.noise import Noise
from ommatid.training.denoising.problem import BATCH, RenoisedProblem
from ommatid.training.denoising.shrinkage import shrunk, term_variances
from ommatid.training.recipes import FOR_NOISE
from ommatid.training.start import random_model

_ROUNDS = 2
# Rounding to integers alone leaves a standard deviation of 0.29 steps, so noise counts from a little more than that.
# In floats, it counts from a share of the contrast.
_LEAST_STEPS = 0.35
_LEAST_SHARE = 1e-3
# Noise of under so many steps leaves an error that is no larger than that of rounding. That matters where the noise is
# at least this share of the image's deviation, as with a few photons a pixel, and not in an all but clean photograph.
_FEW_STEPS_OF_NOISE = 2.5
_VISIBLE_NOISE = 0.2


class DenoiserTraining(Training):
    """Its pairs are patches of noisy images, which are their own truths. Making it measures their noise."""

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        self._options = options
        self._threads = min(thread_count(options.threads), BATCH)
        self._steps: Generator[None, None, None] | None = None
        self.set_pairs(pairs)

    def set_pairs(self, pairs: Sequence[Pair]) -> None:
        """Measure the noise of other patches, and start afresh."""
        first = pairs[0]
        channels = channel_count(first.image)
        measurements = [Measurement.of(survey(pair.frame, channels), LEAST_LIMIT) for pair in pairs]
        self._abandon_run()
        self._pairs = list(pairs)
        self._dtype = first.image.dtype
        self._planes = [to_planes(pair.image, channels) for pair in pairs]
        kind, deviation = self._options.noise
        self._noise = Noise.of(self._planes, kind, deviation and deviation / full_scale(self._dtype))
        self._standardisation = Standardisation.fit(
            measurements, {self._dtype.name}, relative=False, limit=LEAST_LIMIT, colour=first.image_is_rgb
        )
        self._target = self._idle_target()
        self._recipe = FOR_NOISE[self._options.effort if self.has_noise else "instant"]
        self._model = random_model(self._recipe, self._standardisation, self._target, self._options.seed)
        self._rng = np.random.default_rng(self._options.seed)
        self._losses: list[float] = []
        self._rounds_done = 0
        self._stop = None if self.has_noise else "budget"

    def _idle_target(self) -> ImageTarget:
        """Return a target whose baseline undoes the standardisation, and whose outputs count in units of the noise."""
        deviation = np.array(self._standardisation.deviation)
        spreads = np.sqrt((self._noise.deviations**2).mean(axis=0)).clip(1e-6 * deviation)
        return replace(
            ImageTarget.for_truths([pair.image for pair in self._pairs], [pair.image_name for pair in self._pairs]),
            baseline=np.column_stack([np.diag(deviation), self._standardisation.mean]).tolist(),
            spread=spreads.tolist(),
            is_rgb=self._pairs[0].image_is_rgb,
        )

    @property
    def has_noise(self) -> bool:
        """Whether there is enough noise to remove."""
        deviation = np.array(self._standardisation.deviation)
        least = _LEAST_SHARE * deviation
        if self._dtype.kind != "f":
            # Counts of a tenth of a photon are nothing but noise, though their deviation is under a third of a step.
            least = least.clip(np.minimum(_LEAST_STEPS / full_scale(self._dtype), deviation / 2))
        return bool((self._noise.deviations > least).any())

    @property
    def result_dtype(self) -> str:
        """The type of the results, which is float32 if rounding them to the images' integers would undo the gain."""
        if self._options.dtype != "auto":
            return self._options.dtype
        noise = np.median(self._noise.deviations, axis=0) * full_scale(self._dtype)
        contrast = np.array(self._standardisation.deviation) * full_scale(self._dtype)
        is_coarse = (noise < _FEW_STEPS_OF_NOISE) & (noise > _VISIBLE_NOISE * contrast)
        return "float32" if self._dtype.kind != "f" and self.has_noise and is_coarse.any() else self._target.dtype

    @property
    def found(self) -> str:
        """The noise, in words."""
        return self._noise.describe(full_scale(self._dtype)) if self.has_noise else "no noise"

    @property
    def method(self) -> str:
        """What it does about that noise, in a sentence."""
        if not self.has_noise:
            return "The images stay as they are."
        source = "made with that correlation" if any(self._noise.correlations) else "drawn from the images' own"
        floats = " The results are floats, since rounding would undo the gain (--dtype overrules this)."
        is_chosen = self._options.dtype == "auto" and self.result_dtype != self._target.dtype
        return f"It learns to remove fresh noise, {source}, from a first estimate.{floats * is_chosen}"

    @property
    def target(self) -> ImageTarget:
        return self._target

    @property
    def status(self) -> Status:
        planned = 0 if self._stop and not self._losses else self._recipe.steps // _ROUNDS * _ROUNDS
        return Status(len(self._losses), planned, self._losses[-1] if self._losses else float("nan"), self._stop)

    def snapshot(self, *, scored: bool = False) -> Operator:
        """There is no clean image to score it on. Before the first step, it is a model that changes nothing."""
        summary = Summary(
            effort=self._options.effort,
            seed=int(self._options.seed),
            pairs=len({pair.image_name for pair in self._pairs}),
            steps=len(self._losses),
            stop=self._stop or "interrupted",
            symmetries=list(range(8)),
            noise=self.found,
        )
        model = replace(self._model, weights=self._model.weights.astype(np.float32), summary=summary)
        if not self._losses:
            return replace(
                model, weights=np.zeros_like(model.weights), target=self._target.stored_as(self.result_dtype)
            )
        with thread_map(self._threads) as parallel_map, one_blas_thread():
            results = self._results(model, parallel_map)
        target = as_bright(self._target, self._planes, results).stored_as(self.result_dtype)
        return replace(model, target=target, losses=learning_curve(self._losses))

    def _abandon_run(self) -> None:
        if self._steps:
            self._steps.close()
        self._steps = None

    def _take_step(self) -> None:
        self._steps = self._steps or self._all_steps()
        next(self._steps)
        if self._stop:
            self._abandon_run()  # This lets its threads go.

    def _all_steps(self) -> Generator[None, None, None]:
        """Yield after each step of each round that is left. One that was broken off gets the steps that it lacks."""
        steps_a_round = self._recipe.steps // _ROUNDS
        with thread_map(self._threads) as parallel_map:
            for number in range(self._rounds_done, _ROUNDS):
                results = self._results(self._model, parallel_map) if number else self._first_results(parallel_map)
                problem = RenoisedProblem(self._model, self._planes, results, self._noise, self._rng, parallel_map)
                steps = max(1, (number + 1) * steps_a_round - len(self._losses))
                run = Run(problem, self._recipe.trainer, self._model.weights, steps=steps, rng=self._rng)
                while run.stop is None:
                    run.step()
                    self._model = replace(self._model, weights=run.weights)
                    self._losses += run.losses[-1:]
                    self._rounds_done += run.stop is not None
                    if run.stop == "diverged" or self._rounds_done == _ROUNDS:
                        self._stop = "diverged" if run.stop == "diverged" else "budget"
                    yield

    def _first_results(self, parallel_map: Map) -> list[np.ndarray]:
        """Return each patch after a shrinkage of its cosine transform."""
        of_terms = [term_variances(self._noise.gaussian(n, 64, self._rng)) for n in range(len(self._planes[0]))]

        def shrink(number: int) -> np.ndarray:
            channels = zip(self._planes[number], self._noise.variances[number], of_terms, strict=True)
            return np.stack([shrunk(*channel) for channel in channels])

        return list(parallel_map(shrink, range(len(self._planes))))

    def _results(self, model: Operator, parallel_map: Map) -> list[np.ndarray]:
        """Return the model's result for each patch, as planes on the 0..1 scale that are not rounded."""
        engine = make_engine(replace(model, target=replace(self._target, dtype="float32")))

        def result(pair: Pair) -> np.ndarray:
            return to_planes(predict_plane(engine, frame_of_array(pair.image)), engine.decoder.channels)

        return list(parallel_map(result, self._pairs))
