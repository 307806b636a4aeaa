"""Training on strokes that may change at any time."""

import logging
from collections import deque
from collections.abc import Sequence

import numpy as np

from ommatid.operators.model import Operator
from ommatid.operators.pairs import Pair
from ommatid.operators.summary import Summary
from ommatid.operators.targets import Target
from ommatid.threads import one_blas_thread
from ommatid.training.base import Options, Status, Training, learning_curve
from ommatid.training.recipes import STEPS_FOR_STROKES
from ommatid.training.start import check_keeps_outputs
from ommatid.training.strokes.course import Course
from ommatid.training.strokes.draft import Draft
from ommatid.training.strokes.painted import Strokes
from ommatid.training.strokes.painting import ImageCache, Painting, Spot

_log = logging.getLogger(__name__)

_REMEMBERED_DRAFTS = 50
# A course is shown in place of the preview after this many steps, or at its end.
_STEPS_OF_PREVIEW = 100


class StrokeTraining(Training):
    """Each change of the strokes begins a new `Course`, so the settled model does not depend on their history.

    Until that has caught up, snapshots are a preview: an earlier model with a read-out that follows the new strokes.
    """

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        self._options = options
        self._pairs = []
        self._found: dict[str, Strokes] = {}
        self._painting = Painting([], {}, ImageCache())
        self._course: Course | None = None
        self._preview: Draft | None = None
        self._earlier_drafts: deque[Draft] = deque(maxlen=_REMEMBERED_DRAFTS)
        self._earlier_steps = 0
        self._loss = float("nan")
        self.set_pairs(pairs)
        if options.start and self.status.stop is None:
            check_keeps_outputs(options.start, self.target)

    @property
    def target(self) -> Target:
        return self._painting.target

    @property
    def slips(self) -> list[Spot]:
        """Where the strokes are that training has left out, since the others contradict them."""
        return self._course.slips if self._course else []

    @property
    def _losses(self) -> list[float]:
        return self._course.losses if self._course else []

    @property
    def status(self) -> Status:
        steps, budget = len(self._losses), STEPS_FOR_STROKES[self._options.effort]
        stop = "diverged" if self._course and self._course.has_diverged else "budget" if steps >= budget else None
        stop = stop if self.target.class_count > 1 else "waiting"
        return Status(self._earlier_steps + steps, self._earlier_steps + budget, self._loss, stop)

    def set_pairs(self, pairs: Sequence[Pair]) -> None:
        unchanged = set(map(id, self._pairs))
        found = {}
        for pair in pairs:
            name = pair.image_name
            found[name] = self._found[name] if id(pair) in unchanged else Strokes.of(pair)
            if self._options.start and name not in self._found:
                self._options.start.standardisation.measure(pair.frame)
        painting = Painting.of(pairs, found, self._painting.cache)
        painting.check()

        is_same = painting.includes(self._painting.strokes) and self._painting.includes(painting.strokes)
        if not is_same:
            if shown := self._shown_draft():
                self._earlier_drafts.append(shown)
            self._earlier_steps += len(self._losses)
            self._course = self._preview = None
        self._pairs, self._found, self._painting = list(pairs), found, painting

    def snapshot(self, *, scored: bool = False) -> Operator:
        """Return the model so far. Strokes are too few to hold any out, so it has no score."""
        self.check_learnable()
        if self._preview is None and not self._has_caught_up:
            self._preview = self._make_preview()
        draft = self._shown_draft() or self._begun_course().draft
        network, weights = draft.student.unmixed()
        summary = Summary(
            effort=self._options.effort,
            seed=int(self._options.seed),
            pairs=len(self._painting.pairs),
            steps=len(self._losses),
            stop=self.status.stop or "interrupted",
            symmetries=list(draft.symmetries),
        )
        background = self._options.background
        return Operator(
            network,
            weights.astype(np.float32),
            draft.standardisation,
            draft.target if background is None else draft.target.with_background(background),
            summary,
            learning_curve(self._losses),
            magnification=draft.painting.magnification,
        )

    @property
    def _has_caught_up(self) -> bool:
        return len(self._losses) >= _STEPS_OF_PREVIEW or self.status.stop is not None

    def _shown_draft(self) -> Draft | None:
        if self._preview and not self._has_caught_up:
            return self._preview
        return self._course.draft if self._course else None

    def _make_preview(self) -> Draft | None:
        """Refit the latest model that has learned no stroke that is now gone, if it suits the images and classes."""
        painting = self._painting
        unregretted = (draft for draft in reversed(self._earlier_drafts) if painting.includes(draft.painting.strokes))
        earlier = next(unregretted, None)
        if earlier is None or not earlier.has_classes_of(painting) or not painting.has_inputs_of(earlier.painting):
            return None
        with one_blas_thread():
            return earlier.refitted(painting, self._options.seed)

    def _begun_course(self) -> Course:
        if self._course is None:
            self._course = Course(self._painting, self._options)
            for slip in self._course.slips:
                _log.warning(describe_slip(slip))
        return self._course

    def _abandon_run(self) -> None:
        if self._course:
            self._course.abandon_run()

    def _take_step(self) -> None:
        course = self._begun_course()
        course.step()
        self._loss = course.losses[-1] if course.losses else self._loss


def describe_slip(slip: Spot) -> str:
    """Return the note that tells the user of a stroke that was left out."""
    return (
        f"The stroke at x {slip.column}, y {slip.row} of {slip.image} looks just like another class's strokes, so it "
        "is left out. If it is right, paint a second one on something like it."
    )
