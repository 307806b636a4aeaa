"""Training a denoiser: a first result by shrinkage, and two rounds on the result so far with fresh noise."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice
from ommatid.images.channels import Channels, Wanted
from ommatid.images.image import Image
from ommatid.images.tiles import spread_over
from ommatid.intensity.planes import channel_count, full_scale, to_planes
from ommatid.intensity.standardisation import LEAST_LIMIT, Measurement, Standardisation
from ommatid.intensity.survey import survey
from ommatid.operators.arrays import AxisOptions, Images, is_list
from ommatid.operators.inputs import Intake
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.summary import Summary
from ommatid.operators.targets import ImageTarget
from ommatid.threads import Map, Progress, one_blas_thread, thread_count, thread_map
from ommatid.trainers.loop import Run
from ommatid.training.base import learning_curve
from ommatid.training.denoising.brightness import as_bright
from ommatid.training.denoising.noise import Noise
from ommatid.training.denoising.patches import MOST_IMAGES, SMALLEST_SIDE, Patch, cut_patches
from ommatid.training.denoising.problem import BATCH, RenoisedProblem
from ommatid.training.denoising.shrinkage import shrunk, term_variances
from ommatid.training.recipes import EFFORTS, FOR_NOISE, Recipe

_ROUNDS = 2
# Rounding to integers alone leaves a deviation of 0.29. Of floats, noise counts from this share of the contrast.
_LEAST_STEPS = 0.35
_LEAST_SHARE = 1e-3


class Form(NamedTuple):
    """What all of one denoiser's images have in common."""

    dtype: str
    channels: Channels
    is_rgb: bool

    @classmethod
    def of(cls, image: Image, channel: Wanted | None, name: str) -> "Form":
        """With the channels that the user wants."""
        return cls(image.pixels.dtype.name, Channels.choose(image, channel, name), "C" not in image.axes)

    def suits(self, other: "Form") -> bool:
        """Whether one denoiser serves both."""
        return str(self) == str(other)

    def __str__(self) -> str:
        count = len(self.channels.numbers)
        if count == 3 and self.is_rgb:
            return f"{self.dtype} in RGB"
        return f"{self.dtype} with {count} channel{'s' * (count > 1)}"


def train_denoiser(
    images: Images,
    *,
    effort: str = "standard",
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Operator:
    """Learn to denoise from noisy images alone. Their noise is measured, whether it is white or correlated.

    Parameters
    ----------
    images : array_like, or list of array_like
        An image or a stack, or a list of them, of one type and from one instrument. Of many, a sample is used.
    effort : {"instant", "quick", "standard", "thorough"}
        A fixed number of steps: about 2, 10, 60 or 600 CPU-seconds.
    channel, channel_axis, axes, seed, threads, progress : optional
        As for `ommatid.train`.

    Returns
    -------
    Operator
        Its results keep the images' type, scale and mean. Its ``summary.noise`` says what was found.

    Raises
    ------
    InputError
        If the images differ in type or channels, hold NaN, or all have a side under 24 pixels.

    Examples
    --------
    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(0.5, 0.1, (96, 96))
    >>> model = train_denoiser(noisy, effort="instant")
    >>> model.summary.noise[:11], bool(model.apply(noisy).std() < 0.03)
    ('white noise', True)
    """
    named = {f"image {n}": image for n, image in enumerate(images)} if is_list(images) else {"the image": images}
    if not named:
        raise InputError("there are no images; give at least one")
    chosen = spread_over(list(named), MOST_IMAGES)
    first: Form | None = None
    patches = []
    for name in chosen:
        image, _, _ = AxisOptions(channel_axis, axes).image(named[name], name)
        form = Form.of(image, channel, name)
        first = first or form
        if not first.suits(form):
            raise InputError(f"{name} is {form} but {chosen[0]} is {first}; train a denoiser for each")
        patches += cut_patches(Intake(channel).take(image, name).planes(), name, len(chosen))
    assert first is not None
    return Denoising(patches, first, chosen[0]).train(effort, seed, threads, progress)


class Denoising:
    """Making it measures the noise of the patches, and `train` does the long work."""

    def __init__(self, patches: Sequence[Patch], form: Form, name: object) -> None:
        if not patches:
            raise InputError(f"{name} is too small to measure its noise; give at least {SMALLEST_SIDE} pixels a side")
        self._patches = patches
        self._form = form
        channels = channel_count(patches[0].pixels)
        measurements = [Measurement.of(survey(pixels, channels, own), LEAST_LIMIT) for pixels, own in patches]
        self._standardisation = Standardisation.fit(
            measurements, {form.dtype}, relative=False, limit=LEAST_LIMIT, colour=form.is_rgb
        )
        self._planes = [to_planes(patch.pixels, channels) for patch in patches]
        self._noise = Noise.of(self._planes)

    @property
    def has_noise(self) -> bool:
        """Whether there is enough to remove."""
        least = _LEAST_SHARE * np.array(self._standardisation.deviation)
        if np.dtype(self._form.dtype).kind != "f":
            least = least.clip(_LEAST_STEPS / full_scale(self._form.dtype))
        return bool((self._noise.deviations > least).any())

    @property
    def found(self) -> str:
        """The noise in words."""
        return self._noise.describe(full_scale(self._form.dtype)) if self.has_noise else "no noise"

    @property
    def method(self) -> str:
        """What it does about that, in a sentence."""
        if not self.has_noise:
            return "The images stay as they are."
        source = "made with that correlation" if self._noise.correlation else "drawn from the images' own"
        return f"It learns to remove fresh noise, {source}, from a first estimate."

    def train(self, effort: str, seed: int, threads: int | None, progress: Progress | None = None) -> Operator:
        """After Ctrl-C, the model so far."""
        check_choice("effort", effort, EFFORTS)
        check_at_least("seed", seed, 0)
        model = self.idle_model(effort, seed)
        if not self.has_noise:
            return model

        recipe = FOR_NOISE[effort]
        planned = recipe.steps // _ROUNDS * _ROUNDS
        losses: list[float] = []
        stop = "interrupted"
        with thread_map(min(thread_count(threads), BATCH)) as parallel_map, one_blas_thread():
            with suppress(KeyboardInterrupt):
                for run in self._steps(model, recipe, seed, parallel_map):
                    model = replace(model, weights=run.weights.astype(np.float32))
                    losses += run.losses[-1:]
                    if progress:
                        progress(len(losses), planned)
                stop = "diverged" if run.stop == "diverged" else "budget"
            assert isinstance(model.target, ImageTarget)
            target = as_bright(model.target, self._planes, self._results(model, parallel_map))
        summary = replace(model.summary, steps=len(losses), stop=stop)
        return replace(model, target=target, summary=summary, losses=learning_curve(losses))

    def _steps(self, model: Operator, recipe: Recipe, seed: int, parallel_map: Map) -> Iterator[Run]:
        """Yield the run after each step of each round."""
        rng = np.random.default_rng(seed)
        weights = model.network.initial_weights(seed)
        for number in range(_ROUNDS):
            if number == 0:
                results = self._first_results(rng, parallel_map)
            else:
                results = self._results(replace(model, weights=weights), parallel_map)
            problem = RenoisedProblem(model, self._planes, results, self._noise, rng, parallel_map)
            run = Run(problem, recipe.trainer, weights, steps=recipe.steps // _ROUNDS, rng=rng)
            while run.stop is None:
                run.step()
                yield run
            if run.stop == "diverged":
                return
            weights = run.weights

    def idle_model(self, effort: str, seed: int) -> Operator:
        """One that changes nothing. Its baseline undoes the standardisation, and its outputs count in noise."""
        standardisation = self._standardisation
        deviation = np.array(standardisation.deviation)
        spreads = np.sqrt((self._noise.deviations**2).mean(axis=0)).clip(1e-6 * deviation)
        target = replace(
            ImageTarget.for_truths(*zip(*self._patches, strict=True)),
            baseline=np.column_stack([np.diag(deviation), standardisation.mean]).tolist(),
            spread=spreads.tolist(),
            is_rgb=self._form.is_rgb,
        )
        network = FOR_NOISE[effort if self.has_noise else "instant"].network(len(deviation), len(deviation))
        images = len({patch.name for patch in self._patches})
        summary = Summary(effort, int(seed), images, symmetries=list(range(8)), noise=self.found)
        weights = np.zeros(network.layout.size, np.float32)
        return Operator(network, weights, standardisation, target, summary, channels=self._form.channels)

    def _first_results(self, rng: np.random.Generator, parallel_map: Map) -> list[np.ndarray]:
        of_terms = term_variances(self._noise.gaussian(64, rng))

        def shrink(number: int) -> np.ndarray:
            channels = zip(self._planes[number], self._noise.variances[number], strict=True)
            return np.stack([shrunk(plane, variance, of_terms) for plane, variance in channels])

        return list(parallel_map(shrink, range(len(self._planes))))

    def _results(self, model: Operator, parallel_map: Map) -> list[np.ndarray]:
        """For each patch, as planes on the 0..1 scale, and not rounded."""
        assert isinstance(model.target, ImageTarget)
        engine = make_engine(replace(model, target=replace(model.target, dtype="float32")))

        def result(patch: Patch) -> np.ndarray:
            return to_planes(engine.apply(patch.pixels, patch.name, 1), engine.decoder.channels)

        return list(parallel_map(result, self._patches))
