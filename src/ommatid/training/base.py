"""What all trainings have in common: their options, and a loop of steps that the caller advances."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from ommatid.errors import InputError, check_at_least, check_choice
from ommatid.intensity.standardisation import RULES
from ommatid.operators.model import Operator
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Target, Value
from ommatid.operators.targets.guess import KINDS
from ommatid.training.recipes import EFFORTS, Design
from ommatid.training.stated_noise import StatedNoise

_CURVE_POINTS = 200
_MOST_REDUCTION = 32
# The images are labelled all over, by strokes, by the outlines of only some objects, or not at all.
Labelling = Literal["full", "strokes", "partial", "none"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of `ommatid.train`. The ``kind`` is what to predict, and ``labelling`` how that is shown."""

    effort: str = "standard"
    kind: str = "auto"
    labelling: Labelling = "full"
    seed: int = 0
    threads: int | None = None
    start: Operator | None = None
    design: Design = field(default_factory=Design)
    brightness: str = "auto"
    background: Value | None = None
    reduction: float | None = None
    noise: StatedNoise = field(default_factory=StatedNoise)
    dtype: str = "auto"

    def __post_init__(self) -> None:
        check_choice("effort", self.effort, EFFORTS)
        check_choice("kind", self.kind, KINDS)
        check_at_least("seed", self.seed, 0)
        check_choice("dtype", self.dtype, ("auto", "uint8", "uint16", "float32"))
        check_choice("brightness", self.brightness, ("auto", *RULES))
        if self.start and self.brightness != "auto":
            raise InputError("the model to go on from keeps its rule for brightness; leave that out, or start afresh")
        if self.reduction is not None and not 1 <= self.reduction <= _MOST_REDUCTION:
            raise InputError(f"reduction is {self.reduction}; give a factor from 1 to {_MOST_REDUCTION}")
        if self.start and self.reduction is not None:
            raise InputError("the model to go on from keeps its size; leave out the reduction, or start afresh")

    def labelled_by(self, *, scribbles: bool = False, partial: bool = False) -> "Options":
        """Return the options with the labelling that the user's flags, the kind "scribbles" or the start imply."""
        scribbles = scribbles or self.kind == "scribbles"
        if scribbles and partial:
            raise InputError("partial is for outlined objects, but the targets are scribbles; leave out one of the two")
        if partial:
            return replace(self, labelling="partial")
        goes_on_from_strokes = self.kind == "auto" and self.start is not None and self.start.target.sparse
        if scribbles or goes_on_from_strokes:
            return replace(self, kind="auto" if self.kind == "scribbles" else self.kind, labelling="strokes")
        return self

    @property
    def corrects(self) -> bool:
        """Whether the truths are strokes over the results of a model that has not learned from strokes."""
        return self.labelling == "strokes" and self.start is not None and not self.start.target.sparse

    @property
    def truth_kind(self) -> str:
        """How to read the truths. A model that is trained further keeps its way, unless another is named."""
        if self.labelling != "full":
            return {"strokes": "scribbles", "partial": "objects", "none": "image"}[self.labelling]
        return self.start.target.kind_option if self.kind == "auto" and self.start else self.kind


class Status(NamedTuple):
    """How far a training has come.

    Attributes
    ----------
    steps : int
        Taken so far, trials included.
    planned : int
        What ``steps`` will be when the budget is spent.
    loss : float
        At the last step. It is NaN before the first.
    stop : {"waiting", "budget", "diverged"} or None
        Why a further step would do nothing. It waits while the labels have fewer than two classes.
    """

    steps: int
    planned: int
    loss: float
    stop: str | None


class Training(ABC):
    """One training. Making it checks the pairs and tells what their truths are; `step` does the long work."""

    _pairs: list[Pair]
    _options: Options

    @abstractmethod
    def __init__(self, pairs: Sequence[Pair], options: Options) -> None: ...

    @property
    def pairs(self) -> Sequence[Pair]:
        """The pairs as it was given them."""
        return self._pairs

    @property
    def options(self) -> Options:
        """The options as it was given them."""
        return self._options

    @property
    @abstractmethod
    def target(self) -> Target:
        """What the truths are taken for."""

    @property
    @abstractmethod
    def status(self) -> Status:
        """How far it has come."""

    @abstractmethod
    def set_pairs(self, pairs: Sequence[Pair]) -> None:
        """Go on with other truths or more pairs. An image keeps its name, and an unchanged pair is the same object.

        If they are refused, nothing changes.
        """

    @abstractmethod
    def snapshot(self, *, scored: bool = False) -> Operator:
        """Return the model so far, which further steps do not change. Scoring it on held-out pixels takes a second."""

    @abstractmethod
    def _take_step(self) -> None: ...

    @abstractmethod
    def _abandon_run(self) -> None:
        """Keep the model so far, and leave it to the next step to plan anew."""

    def step(self, count: int = 1) -> Status:
        """Take so many steps, unless it comes to a stop. After any exception it goes on from the model so far."""
        try:
            for _ in range(count):
                if self.status.stop:
                    break
                self._take_step()
        except BaseException:
            # An exception ends the generators that it passes through.
            self._abandon_run()
            raise
        return self.status

    def check_learnable(self) -> None:
        """Refuse truths that leave it waiting."""
        if self.status.stop != "waiting":
            return
        names = [pair.truth_name for pair in self._pairs] or ["there are no images yet"]
        culprit = names[0] if len(names) == 1 else f"every target ({names[0]}, ...)"
        cause = f"{culprit} has only one class" if self._pairs else culprit
        raise InputError(f"{cause}, so there is nothing to learn; mark at least two")


def learning_curve(losses: Sequence[float]) -> np.ndarray:
    """Return the losses, averaged down to a few points."""
    parts = np.array_split(losses, min(_CURVE_POINTS, len(losses))) if losses else []
    return np.array([part.mean() for part in parts], np.float32)
