"""Short rival trainings that settle what a task depends on: colour, absolute brightness and direction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ommatid.intensity import to_planes
from ommatid.operators.crops import ALL_TURNS, CropProblem
from ommatid.operators.examples import Examples
from ommatid.operators.model import Operator
from ommatid.operators.recipes import Recipe
from ommatid.threads import Map
from ommatid.trainers import fit

# A choice that risks failing on new images has to cut the loss to this share of the safer one's,
_COLOUR_WINS, _ABSOLUTE_WINS, _UPRIGHT_WINS, _UPRIGHT_WINS_FOR_IMAGES = 0.88, 0.6, 0.8, 0.93
# and, for classes, by this much more, since losses near zero cannot be ranked.
_NEGLIGIBLE = 0.02
# A turn that raises the loss by more than this factor changes the task.
_TURN_HURTS = 1.1
_CHECK_BATCHES = 6


@dataclass(frozen=True)
class Run:
    """A model in training, its losses so far, and why it last stopped."""

    model: Operator
    losses: list[float] = field(default_factory=list)
    stop: str = "budget"


@dataclass
class Trials:
    """Trains rivals on the same crops. ``latest`` is what Ctrl-C leaves."""

    examples: Examples
    recipe: Recipe
    seed: int
    each: Map
    on_step: Callable[[np.ndarray], None]
    latest: Run

    def advance(self, run: Run, recipe: Recipe, turns: Sequence[int]) -> Run:
        """Train on from ``run``."""
        self.latest, rng = run, np.random.default_rng([self.seed, 1 + len(run.losses)])
        problem = CropProblem(self.examples, run.model, recipe, turns, rng, self.each)
        result = fit(problem, recipe.trainer, run.model.weights, steps=recipe.steps, rng=rng, on_step=self.on_step)
        self.latest = Run(replace(run.model, weights=result.weights), [*run.losses, *result.losses], result.stop)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        return self.latest

    def choose_inputs(self, candidates: Sequence[Operator]) -> Run:
        """The first, and safest, candidate that no later one clearly beats."""
        recipe = self.recipe.for_trial(self.recipe.trial_steps)
        best = self.advance(Run(candidates[0]), recipe, [0])
        for candidate in candidates[1:]:
            rival = self.advance(Run(candidate), recipe, [0])
            colour = candidate.standardisation.relative
            # An absolute model trains without jitter, so only plain crops compare it fairly.
            loss, best_loss = (self._losses(run, [0], jitter=colour)[0] for run in (rival, best))
            best = rival if loss < (_COLOUR_WINS if colour else _ABSOLUTE_WINS) * best_loss - _NEGLIGIBLE else best
        return best

    def choose_turns(self, start: Run, steps: int) -> tuple[Run, list[int]]:
        """All turns, unless the task is learned clearly better without. Then those that do not hurt."""
        turned, upright = (self.advance(start, self.recipe.for_trial(steps), turns) for turns in (ALL_TURNS, [0]))
        loss = self._losses(turned, [0])[0]
        if self._losses(upright, [0])[0] >= (
            _UPRIGHT_WINS * loss - _NEGLIGIBLE if self.examples.classes else _UPRIGHT_WINS_FOR_IMAGES * loss
        ):
            return turned, list(ALL_TURNS)
        losses = self._losses(upright, ALL_TURNS)
        return upright, [turn for turn in ALL_TURNS if turn == 0 or losses[turn] <= _TURN_HURTS * losses[0]]

    def _losses(self, run: Run, turns: Sequence[int], *, jitter: bool = True) -> np.ndarray:
        """The mean loss under each of ``turns``, on crops that are always the same."""
        rng, plain = np.random.default_rng([self.seed, 0]), replace(self.recipe, varied=False)
        problem = CropProblem(self.examples, run.model, plain, [0], rng, self.each, jitter=jitter)
        losses = []
        for _ in range(_CHECK_BATCHES):
            problem.next_batch()
            losses.append([problem.loss(run.model.weights, turn) for turn in turns])
        return np.mean(losses, axis=0)


def is_threshold(examples: Examples, classes: int) -> bool:
    """Whether the class changes abruptly at fixed values of one channel, in all images alike.

    That settles the question of absolute brightness more surely than a trial, which learns a sharp edge slowly.
    """
    samples, labels = [], []
    for pair, answer, used in zip(examples.pairs, examples.answers, examples.used, strict=True):
        part = np.s_[:: 1 + used.shape[0] // 256, :: 1 + used.shape[1] // 256]
        planes = [
            to_planes(pair.input[part], channels)
            for channels in {examples.channels, 1 if examples.channels == 3 else examples.channels}
        ]
        samples.append(np.concatenate(planes)[:, used[part]])
        labels.append(answer[part][used[part]])
    for values in np.hstack(samples) if sum(map(len, labels)) else []:
        levels = (255.5 * (values - values.min()) / (np.ptp(values) or 1)).astype(int)
        counts = np.bincount(levels * classes + np.concatenate(labels), minlength=256 * classes).reshape(256, classes)
        taken = np.flatnonzero(counts.any(axis=1))
        changes = taken[1:][(np.diff(counts[taken].argmax(axis=1)) != 0) & (np.diff(taken) <= 4)]
        near = counts[(np.abs(np.arange(256)[:, None] + 0.5 - changes) < 4).any(axis=1)].sum()
        if near >= 40 and counts.sum() - counts.max(axis=1).sum() <= 0.1 * near:
            return True
    return False
