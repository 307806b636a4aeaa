"""A training that can be paused, looked at and given new labels."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.operators.model import Operator, Summary
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target, guess_target
from ommatid.operators.training.augment import UPRIGHT
from ommatid.operators.training.candidates import fresh_models, resumed_model, with_target
from ommatid.operators.training.corrections import as_corrections
from ommatid.operators.training.dataset import Dataset
from ommatid.operators.training.recipes import Design, find_recipe
from ommatid.operators.training.scoring import score_held_out
from ommatid.operators.training.selection import Checkpoint, Schedule, Stage
from ommatid.threads import thread_count

_CURVE_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of `ommatid.train`, and one more.

    An ``endless`` session is for labels that keep changing. It may start with fewer than two classes,
    and its main run has no budget, so that the learning rate never falls.
    """

    effort: str = "standard"
    kind: str = "auto"
    seed: int = 0
    threads: int | None = None
    start: Operator | None = None
    design: Design = field(default_factory=Design)
    endless: bool = False

    @property
    def corrects(self) -> bool:
        """Whether the truths are strokes over the results of a model that has not learned from strokes."""
        return self.kind == "scribbles" and self.start is not None and not self.start.target.sparse

    @property
    def truth_kind(self) -> str:
        """How to read the truths. A model that is trained further keeps its way, unless another is named."""
        return self.start.target.kind_option if self.kind == "auto" and self.start else self.kind


class Status(NamedTuple):
    """How far a session has come.

    Attributes
    ----------
    steps : int
        Taken so far, trials included.
    planned : int
        What ``steps`` will be when the budget is spent. An endless session goes past it.
    loss : float
        At the last step. It is NaN before the first.
    stop : {"waiting", "budget", "diverged"} or None
        Why a further step would do nothing. A session waits while its labels have fewer than two classes.
    """

    steps: int
    planned: int
    loss: float
    stop: str | None


class Session:
    """One training, which its caller advances. Use it from one thread at a time.

    Making it checks the pairs and tells what their truths are; `step` does the long work.

    Parameters
    ----------
    pairs : sequence of Pair
        The images and their truths.
    options : Options
        How to train.

    Raises
    ------
    InputError
        If an option is wrong, the pairs do not suit each other, or there is nothing to learn.
    """

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        check_at_least("seed", options.seed, 0)
        self._options = options
        self._threads = thread_count(options.threads)
        self._rng = np.random.default_rng(options.seed)
        self._corrected = options.start if options.corrects else None
        if self._corrected:
            pairs = as_corrections(pairs, self._corrected, self._threads, self._rng)
        # An earlier model may have been trained on any of these pixels, so none of them could test it.
        self._dataset = Dataset(pairs, self._guess_target(pairs), self._rng, hold_out=options.start is None)
        self._steps = 0
        self._planned = 0
        self._loss = float("nan")
        # The stages to come and the one under way; or, between two schedules, where the next will start.
        self._stages: Generator[Stage, None, None] | None = None
        self._stage: Stage | None = None
        self._start: Checkpoint | None = None
        if self._dataset.is_learnable:
            self._plan()
        elif not options.endless:
            raise self._nothing_to_learn()

    @property
    def target(self) -> Target:
        """What the truths are taken for."""
        return self._dataset.target

    @property
    def status(self) -> Status:
        """How far it has come."""
        stop: str | None = None
        if not self._dataset.is_learnable:
            stop = "waiting"
        elif self._stage and self._stage.is_main:
            stop = self._stage.run.stop
        return Status(self._steps, self._planned, self._loss, stop)

    def step(self, count: int = 1) -> Status:
        """Train on. How the steps are divided among calls does not change the model.

        After Ctrl-C, or any other exception, the session goes on from the model so far.

        Parameters
        ----------
        count : int
            How many steps to take, unless it comes to a stop first.

        Returns
        -------
        Status
            After those steps.
        """
        try:
            for _ in range(count):
                if self.status.stop:
                    break
                self._take_step()
        except BaseException:
            # An exception ends the generators that it passes through.
            self._abandon_schedule()
            raise
        return self.status

    def set_labels(self, index: int, labels: np.ndarray) -> None:
        """Replace one image's truth. From then on, all of it is trained on and none is held out.

        The optimiser keeps its state, unless there is a new class, which gets a row in the read-out.
        That, or new labels after training has stopped, starts a new budget.

        Parameters
        ----------
        index : int
            The pair's number, from 0.
        labels : array_like
            Of the image's size. It is copied, so the caller may go on painting in it.

        Raises
        ------
        InputError
            If there is no such pair, or the labels do not fit it. The session is then unchanged.
        """
        pairs = list(self._dataset.pairs)
        if not 0 <= index < len(pairs):
            raise InputError(f"index is {index}; give the number of a pair, from 0 to {len(pairs) - 1}")
        pairs[index] = replace(pairs[index], truth=np.array(labels), known=None)
        if self._corrected:
            (pairs[index],) = as_corrections([pairs[index]], self._corrected, self._threads, self._rng)

        target = self.target
        if self.status.stop == "waiting" or not target.covers(pairs[index].truth):
            target = self._guess_target(pairs)
        has_ended = self._stage is not None and self._stage.is_main and self._stage.run.stop is not None
        if target != self.target or has_ended:
            self._abandon_schedule()
        self._dataset.replace_pair(index, pairs[index], target)

    def snapshot(self, *, scored: bool = False) -> Operator:
        """Give the model so far. Further steps do not change it, so another thread may use it.

        Parameters
        ----------
        scored : bool
            Put its scores on the held-out pixels into its summary, which takes up to a second or so.

        Returns
        -------
        Operator
            Its ``summary.stop`` is "interrupted" while training could go on.

        Raises
        ------
        InputError
            If the labels have never had two classes.
        """
        if self._stages is None and self._dataset.is_learnable:
            self._plan()
        checkpoint = self._checkpoint()
        if checkpoint is None:
            raise self._nothing_to_learn()

        model = replace(checkpoint.model, weights=checkpoint.model.weights.astype(np.float32))
        stop = self.status.stop
        summary = Summary(
            effort=self._options.effort,
            seed=int(self._options.seed),
            pairs=len(self._dataset.pairs),
            steps=self._steps,
            stop="interrupted" if stop is None or stop == "waiting" else stop,
            symmetries=list(checkpoint.symmetries or UPRIGHT),
            held_out=score_held_out(model, self._dataset, self._threads) if scored and stop != "waiting" else {},
        )
        return replace(model, summary=summary, losses=_learning_curve(checkpoint.losses))

    def _guess_target(self, pairs: Sequence[Pair]) -> Target:
        if self._corrected:
            return self._corrected.target
        truths = [pair.truth for pair in pairs]
        names = [pair.truth_name for pair in pairs]
        return guess_target(truths, names, self._options.truth_kind, is_rgb=all(pair.truth_is_rgb for pair in pairs))

    def _nothing_to_learn(self) -> InputError:
        pairs = self._dataset.pairs
        culprit = pairs[0].truth_name if len(pairs) == 1 else f"every target ({pairs[0].truth_name}, ...)"
        return InputError(f"{culprit} has only one class, so there is nothing to learn; mark at least two")

    def _checkpoint(self) -> Checkpoint | None:
        return self._stage.checkpoint() if self._stage else self._start

    def _abandon_schedule(self) -> None:
        """Keep the model so far, and leave it to the next step to plan anew."""
        if self._stages:
            self._stages.close()
        self._start = self._checkpoint()
        self._stages = None
        self._stage = None

    def _plan(self) -> Generator[Stage, None, None]:
        """Lay out the stages from here to a trained model."""
        options = self._options
        recipe = find_recipe(options.effort, self.target, options.design)
        if self._corrected:
            recipe = recipe.for_correction()
        earlier = self._start
        # Unfinished trials are run again, as is everything if the truths have become something else.
        if earlier and earlier.symmetries is not None and self.target.inherit(earlier.model.target)[1]:
            candidates = [replace(earlier, model=with_target(earlier.model, self.target))]
        elif options.start:
            # A few strokes could not tell whether direction matters, and the earlier model knows.
            symmetries = (self._corrected.summary.symmetries or None) if self._corrected else None
            candidates = [Checkpoint(resumed_model(options.start, self._dataset, recipe), symmetries=symmetries)]
        else:
            candidates = [Checkpoint(model) for model in fresh_models(self._dataset, recipe, options.seed)]

        schedule = Schedule(self._dataset, recipe, candidates, options.seed, self._threads, options.endless)
        self._start = candidates[0]
        self._planned = self._steps + schedule.steps
        self._stages = schedule.stages()
        return self._stages

    def _take_step(self) -> None:
        stages = self._stages or self._plan()
        if self._stage is None or self._stage.run.stop:
            self._stage = next(stages)
        run = self._stage.run
        if run.step():
            self._steps += 1
            self._loss = run.losses[-1]
        if run.stop and self._stage.is_main:
            stages.close()  # This lets its threads go.


def _learning_curve(losses: Sequence[float]) -> np.ndarray:
    """The losses, averaged down to a few points."""
    parts = np.array_split(losses, min(_CURVE_POINTS, len(losses))) if losses else []
    return np.array([part.mean() for part in parts], np.float32)
