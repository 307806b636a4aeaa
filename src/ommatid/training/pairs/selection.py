"""The stages of a training: short rival runs that choose colour, brightness and symmetries, then the main run."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ommatid.operators.model import Operator
from ommatid.threads import Map, thread_map
from ommatid.trainers.loop import Run
from ommatid.training.augment import ALL_SYMMETRIES, UPRIGHT, turned
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.pairs.problem import CropProblem
from ommatid.training.pairs.sampler import CropSampler
from ommatid.training.recipes import Recipe

# A choice that risks failing on new images has to cut the loss to this share of the safer one's,
_COLOUR_WINS = 0.88
_ABSOLUTE_WINS = 0.6
_UPRIGHT_WINS = 0.8
_UPRIGHT_WINS_FOR_IMAGES = 0.93
# and, for classes, by this much more, since losses near zero cannot be ranked.
_NEGLIGIBLE = 0.02
# A symmetry that raises the loss by more than this factor changes the task.
_SYMMETRY_HURTS = 1.1
_TRIAL_STEPS_A_JUDGED_BATCH = 8


@dataclass(frozen=True)
class Checkpoint:
    """A model in training and its losses so far. ``symmetries`` is None until all choices are made."""

    model: Operator
    losses: Sequence[float] = ()
    symmetries: Sequence[int] | None = None


@dataclass(frozen=True)
class Stage:
    """One ``run`` of the trainer, which goes on from the checkpoint ``start``."""

    start: Checkpoint
    run: Run

    @property
    def is_main(self) -> bool:
        """Whether this is the last stage, and no trial."""
        return self.start.symmetries is not None

    def checkpoint(self) -> Checkpoint:
        """Return the state that the training has reached."""
        model = replace(self.start.model, weights=self.run.weights)
        return replace(self.start, model=model, losses=[*self.start.losses, *self.run.losses])


@dataclass(frozen=True)
class Schedule:
    """The way from some ``candidates`` to a trained model."""

    dataset: Dataset
    recipe: Recipe
    candidates: Sequence[Checkpoint]
    seed: int
    threads: int

    @property
    def steps(self) -> int:
        """Of all stages together, by the recipe."""
        steps = self.recipe.steps
        if len(self.candidates) > 1:
            steps += len(self.candidates) * self.recipe.trial_steps
        if self.candidates[0].symmetries is None:
            steps += 2 * self.recipe.symmetry_trial_steps
        return steps

    def stages(self) -> Generator[Stage, None, None]:
        """Yield the stages. The caller steps each to its end before asking for the next, which depends on it."""
        with thread_map(min(self.threads, self.recipe.batch)) as parallel_map:
            trials = _Trials(self.dataset, self.recipe, self.seed, parallel_map)
            chosen = self.candidates[0]
            if len(self.candidates) > 1:
                chosen = yield from trials.choose_inputs(self.candidates)
            symmetries = chosen.symmetries
            if symmetries is None:
                chosen, symmetries = yield from trials.choose_symmetries(chosen)
            yield trials.stage(replace(chosen, symmetries=symmetries), self.recipe, symmetries, self.recipe.steps)


@dataclass(frozen=True)
class _Trials:
    """Trains rivals on the same crops, and judges them on the same."""

    dataset: Dataset
    recipe: Recipe
    seed: int
    parallel_map: Map

    def stage(self, start: Checkpoint, recipe: Recipe, symmetries: Sequence[int], steps: int) -> Stage:
        # Rivals have come equally far, and so get the same seed.
        rng = np.random.default_rng([self.seed, 1 + len(start.losses)])
        sampler = CropSampler(self.dataset, start.model, recipe, symmetries, rng)
        problem = CropProblem(sampler, start.model, self.parallel_map)
        return Stage(start, Run(problem, recipe.trainer, start.model.weights, steps=steps, rng=rng))

    def _try(self, start: Checkpoint, symmetries: Sequence[int], steps: int) -> Generator[Stage, None, Checkpoint]:
        stage = self.stage(start, self.recipe.for_trial(), symmetries, steps)
        yield stage
        return stage.checkpoint()

    def choose_inputs(self, candidates: Sequence[Checkpoint]) -> Generator[Stage, None, Checkpoint]:
        """Choose the first, and safest, candidate that no later one clearly beats."""
        best = yield from self._try(candidates[0], UPRIGHT, self.recipe.trial_steps)
        for candidate in candidates[1:]:
            rival = yield from self._try(candidate, UPRIGHT, self.recipe.trial_steps)
            relative = rival.model.standardisation.relative
            # An absolute model trains without jitter, so only plain crops compare it fairly.
            (rival_loss,) = self._losses(rival, UPRIGHT, jitter=relative)
            (best_loss,) = self._losses(best, UPRIGHT, jitter=relative)
            share = _COLOUR_WINS if relative else _ABSOLUTE_WINS
            if rival_loss < share * best_loss - _NEGLIGIBLE:
                best = rival
        return best

    def choose_symmetries(self, start: Checkpoint) -> Generator[Stage, None, tuple[Checkpoint, Sequence[int]]]:
        """Choose all symmetries, unless the task is learned clearly better without.

        Then keep those that do not hurt.
        """
        symmetric = yield from self._try(start, ALL_SYMMETRIES, self.recipe.symmetry_trial_steps)
        upright = yield from self._try(start, UPRIGHT, self.recipe.symmetry_trial_steps)
        (symmetric_loss,) = self._losses(symmetric, UPRIGHT)
        (upright_loss,) = self._losses(upright, UPRIGHT)
        if self.dataset.target.class_count:
            to_beat = _UPRIGHT_WINS * symmetric_loss - _NEGLIGIBLE
        else:
            to_beat = _UPRIGHT_WINS_FOR_IMAGES * symmetric_loss
        if upright_loss >= to_beat:
            return symmetric, ALL_SYMMETRIES

        losses = self._losses(upright, ALL_SYMMETRIES)
        harmless = [symmetry for symmetry in ALL_SYMMETRIES[1:] if losses[symmetry] <= _SYMMETRY_HURTS * losses[0]]
        return upright, (*UPRIGHT, *harmless)

    def _losses(self, checkpoint: Checkpoint, symmetries: Sequence[int], *, jitter: bool = True) -> np.ndarray:
        """Return the mean loss under each of the symmetries, on crops that are always the same."""
        model = checkpoint.model
        rng = np.random.default_rng([self.seed, 0])
        plain = replace(self.recipe, varied=False, mishaps=False)
        sampler = CropSampler(self.dataset, model, plain, UPRIGHT, rng, jitter=jitter)
        problem = CropProblem(sampler, model, self.parallel_map)
        batches = math.ceil(self.recipe.trial_steps / _TRIAL_STEPS_A_JUDGED_BATCH)
        losses = np.zeros((batches, len(symmetries)))
        for row in losses:
            batch = sampler.draw()
            for column, symmetry in enumerate(symmetries):
                problem.batch = turned(batch, symmetry, model.target)
                row[column] = problem.loss(model.weights)
        return losses.mean(axis=0)
