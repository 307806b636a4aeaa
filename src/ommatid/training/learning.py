"""The one way into training, for `ommatid.train`, the denoiser, the commands and live painting alike."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from ommatid.operators.engine import Views
from ommatid.operators.inputs import Examples
from ommatid.operators.model import Operator, gives_objects
from ommatid.threads import Progress, one_blas_thread
from ommatid.training.axes_trial import try_three_axes, views_without_trial
from ommatid.training.base import Options, Status
from ommatid.training.choice import begin_training, choose_training
from ommatid.training.coverage import labelled_pairs
from ommatid.training.strokes.training import StrokeTraining


class Learning:
    """The way from examples to a finished model: the training that suits them, and then any trial of three axes.

    Attributes
    ----------
    training : Training
        The one that has been chosen for the examples as they are now.
    """

    def __init__(self, examples: Examples, options: Options) -> None:
        self._examples = examples
        self._options = options
        self.training = begin_training(labelled_pairs(examples.pairs, options), options)
        self._forget_trial()

    def _forget_trial(self) -> None:
        self._trial: Generator[None, None, Views] | None = None
        self._tried_views: Views | None = None
        self._is_trial_due: bool | None = None

    def set_examples(self, examples: Examples) -> None:
        """Go on with other labels or more images. If they are refused, nothing changes."""
        options = self._options
        pairs = labelled_pairs(examples.pairs, options)
        chosen = choose_training(pairs, options)
        # Only the training on strokes can take back what it has learned from one that is erased.
        is_repainted = options.labelling == "strokes" and not options.corrects and chosen is not StrokeTraining
        if is_repainted or not isinstance(self.training, chosen):
            self.training = begin_training(pairs, options)
        else:
            self.training.set_pairs(pairs)
        self._examples = examples
        self._forget_trial()

    @property
    def status(self) -> Status:
        """That of the training, except that it does not stop before any trial has ended."""
        status = self.training.status
        if status.stop not in ("budget", "diverged"):
            return status
        if self._is_trial_due is None:
            may_need_trial = any(pair.volume for pair in self.training.pairs) and not self.training.target.is_geometric
            self._is_trial_due = may_need_trial and views_without_trial(self.training.snapshot(), self.training)[1]
        return status._replace(stop=None) if self._is_trial_due else status

    def step(self, count: int = 1) -> Status:
        """Take so many steps, unless it comes to a stop. After any exception it goes on from the model so far."""
        for _ in range(count):
            if self.status.stop:
                break
            if self.training.status.stop is None:
                self.training.step()
            else:
                self._advance_trial()
        return self.status

    def _advance_trial(self) -> None:
        # An exception ends the generator that it passes through, so the trial is only kept if there was none.
        trial, self._trial = self._trial, None
        if trial is None:
            model = self.training.snapshot()
            safe, _ = views_without_trial(model, self.training)
            assert safe is not None
            trial = try_three_axes(model, self.training, safe)
        try:
            next(trial)
            self._trial = trial
        except StopIteration as end:
            self._tried_views, self._is_trial_due = end.value, False

    def snapshot(self, *, scored: bool = False) -> Operator:
        """Return the model so far, with the channels and the palette of what it learned from."""
        model = self.training.snapshot(scored=scored)
        start = self._options.start
        # A model that gives the same as before shows it the same, whatever colours its strokes had.
        palette = start.palette if start and start.target == model.target else self._examples.palette
        return replace(
            model,
            summary=replace(model.summary, stop=self.status.stop or "interrupted"),
            views=self._tried_views or views_without_trial(model, self.training)[0],
            channels=self._examples.channels,
            palette=None if gives_objects(model) else palette,
        )

    def finish(self, progress: Progress | None = None) -> Operator:
        """Step until it stops or the user presses Ctrl-C, and return the scored model."""
        # Each step would otherwise set and lift the limit on BLAS by itself.
        with one_blas_thread(), suppress(KeyboardInterrupt):
            reported = 0
            while self.status.stop is None:
                status = self.step()
                if progress and status.steps > reported:
                    reported = status.steps
                    progress(status.steps, status.planned)
        return self.snapshot(scored=True)
