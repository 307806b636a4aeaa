"""Training on strokes that may change at any time."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import spread_over
from ommatid.intensity.standardisation import Standardisation
from ommatid.operators.magnification import Magnification
from ommatid.operators.model import Operator
from ommatid.operators.pairs import Pair
from ommatid.operators.summary import Summary
from ommatid.operators.targets import ClassTarget, Target
from ommatid.threads import one_blas_thread
from ommatid.trainers import BPTT
from ommatid.trainers.loop import Run
from ommatid.training.background import with_judged_background
from ommatid.training.base import Options, Status, Training, learning_curve
from ommatid.training.recipes import STEPS_FOR_STROKES
from ommatid.training.start import check_keeps_outputs, continued_model
from ommatid.training.strokes import first_picture
from ommatid.training.strokes.correction import corrected_readout
from ommatid.training.strokes.mixtures import is_still_best
from ommatid.training.strokes.painted import Patch, Strokes, choose_patches, has_all_classes
from ommatid.training.strokes.painting import ImageCache, Painting
from ommatid.training.strokes.problem import LessonProblem
from ommatid.training.strokes.reach import choose_zoom
from ommatid.training.strokes.student import Student
from ommatid.training.strokes.teacher import prepare_lesson

_TRAINER = BPTT(rate=0.005)
_STEPS_A_LESSON = 250
_PAINTED_PATCHES = 40
_TYPICAL_PATCHES = 16
# The model is a running average of the weights, which moves 1 / (1 + this times the steps) a step.
_AVERAGING = 0.2
_REMEMBERED_VERSIONS = 50
# Choices are made again when the painted pixels have grown by this factor.
_GROWTH = 1.5
# The user is waiting then, so they are made on a part of the patches.
_SHARE_FOR_CHOICES = 0.3
_PATCHES_FOR_THE_BACKGROUND = 8


@dataclass
class _Version:
    """The model for the strokes of one moment.

    Attributes
    ----------
    strokes, target, standardisation, magnification, student, symmetries
        What it has learned from, and what it is. Training replaces the ``student``.
    settled_at : float
        The painted pixels when its mixing was chosen. It is infinite for a user's model, which keeps its inputs.
    """

    strokes: dict[str, Strokes]
    target: Target
    standardisation: Standardisation
    magnification: Magnification
    student: Student
    symmetries: Sequence[int]
    settled_at: float


class StrokeTraining(Training):
    """New strokes correct the model at once, and get a budget of steps.

    A teacher hands on mistakes too. So after strokes are erased, it goes back to a version that never saw them.
    """

    def __init__(self, pairs: Sequence[Pair], options: Options) -> None:
        self._options = options
        self._pairs = []
        self._found: dict[str, Strokes] = {}
        self._painting = Painting([], {}, ImageCache())
        self._versions: deque[_Version] = deque(maxlen=_REMEMBERED_VERSIONS)
        self._current: _Version | None = None
        self._run: Run | None = None
        self._losses: list[float] = []
        self._began = 0
        self._has_diverged = False
        self.set_pairs(pairs)
        if options.start and self.status.stop is None:
            check_keeps_outputs(options.start, self.target)

    @property
    def target(self) -> Target:
        return self._painting.target

    @property
    def status(self) -> Status:
        steps = len(self._losses)
        planned = self._began + STEPS_FOR_STROKES[self._options.effort]
        stop = "diverged" if self._has_diverged else "budget" if steps >= planned else None
        loss = self._losses[-1] if steps else float("nan")
        return Status(steps, planned, loss, stop if self.target.class_count > 1 else "waiting")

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
        self._pairs, self._found, self._painting = list(pairs), found, painting
        if not is_same:
            self._current = self._run = None
            self._began = len(self._losses)
            self._has_diverged = False

    def snapshot(self, *, scored: bool = False) -> Operator:
        """Strokes are too few to hold any out, so there is no score."""
        self.check_learnable()
        version = self._current or self._catch_up()
        network, weights = version.student.unmixed()
        summary = Summary(
            effort=self._options.effort,
            seed=int(self._options.seed),
            pairs=len(self._painting.pairs),
            steps=len(self._losses),
            stop=self.status.stop or "interrupted",
            symmetries=list(version.symmetries),
        )
        background = self._options.background
        return Operator(
            network,
            weights.astype(np.float32),
            version.standardisation,
            version.target if background is None else version.target.with_background(background),
            summary,
            learning_curve(self._losses),
            magnification=version.magnification,
        )

    def _catch_up(self) -> _Version:
        """Make a version for the strokes as they are now."""
        painting = self._painting
        earlier = self._latest_without_regrets()
        self._earlier_strokes = earlier.strokes if earlier else None
        with one_blas_thread():
            version = self._corrected(earlier) if earlier else None
            self._current = version or self._afresh()
        self._current.strokes = painting.strokes
        self._teacher = self._current.student
        self._versions.append(self._current)
        return self._current

    def _latest_without_regrets(self) -> _Version | None:
        start = self._options.start
        if start and not self._versions:
            model = continued_model(start, start.target)
            student = Student(model.network, model.weights.astype(float), np.eye(start.standardisation.channels))
            symmetries = start.summary.symmetries or (0,)
            return _Version({}, start.target, start.standardisation, start.magnification, student, symmetries, np.inf)
        suitable = (version for version in reversed(self._versions) if self._painting.includes(version.strokes))
        return next(suitable, None)

    def _corrected(self, earlier: _Version) -> _Version | None:
        """The earlier version with a new read-out, unless it is better to start afresh."""
        painting = replace(self._painting, magnification=earlier.magnification)
        has_own_inputs = earlier.settled_at == np.inf
        _, kept_outputs = self.target.inherit(earlier.target)
        has_same_classes = len(kept_outputs) == earlier.target.outputs == self.target.outputs
        standardisation = earlier.standardisation
        if not has_own_inputs:
            standardisation = painting.standardisation(self._options.brightness, standardisation.limit)
            if not has_same_classes or standardisation.channels != earlier.standardisation.channels:
                return None
            if self._painting.magnification.pixel_size != earlier.magnification.pixel_size:
                return None

        patches = self._patches(painting, standardisation)
        student = earlier.student
        settled_at = earlier.settled_at
        # The first few strokes may have misled it about the channels, the size of things, or direction.
        if self._painted_pixels >= _GROWTH * settled_at:
            some = self._patches(painting, standardisation, _SHARE_FOR_CHOICES)
            if not is_still_best(student.mixing, some, standardisation, self.target.class_count):
                return None
            if self._choose_zoom() != earlier.magnification.zoom:
                return None
            settled_at = self._painted_pixels
            earlier = replace(earlier, symmetries=first_picture.harmless_symmetries(student, some))

        if has_same_classes:
            states = student.sample(patches, self.target.class_count)
            student = student.with_readout(corrected_readout(student.readout, states))
        else:
            student = first_picture.solved(student, patches, self.target.class_count)
        if has_same_classes and settled_at == earlier.settled_at:
            assert isinstance(earlier.target, ClassTarget)
            target = self.target.with_background(earlier.target.values[earlier.target.ground])
        else:
            target = self._with_background(student, patches)
        return replace(earlier, target=target, standardisation=standardisation, student=student, settled_at=settled_at)

    def _afresh(self) -> _Version:
        self._earlier_strokes = None
        painting = self._painting.at_zoom(self._choose_zoom())
        standardisation = painting.standardisation(self._options.brightness)
        patches = self._patches(painting, standardisation)
        student = first_picture.first_student(patches, standardisation, self.target.class_count)
        symmetries = first_picture.harmless_symmetries(student, patches)
        target = self._with_background(student, patches)
        return _Version({}, target, standardisation, painting.magnification, student, symmetries, self._painted_pixels)

    def _choose_zoom(self) -> float:
        reduction = self._options.reduction
        return 1 / reduction if reduction else choose_zoom(self._painting)

    def _with_background(self, student: Student, patches: Sequence[Patch]) -> Target:
        typical = spread_over([patch for patch in patches if patch.is_typical], _PATCHES_FOR_THE_BACKGROUND)
        return with_judged_background(self.target, (student.classes(patch.planes)[patch.square] for patch in typical))

    @property
    def _painted_pixels(self) -> int:
        return sum(len(own.places) for own in self._painting.strokes.values())

    def _patches(self, painting: Painting, standardisation: Standardisation, share: float = 1.0) -> list[Patch]:
        images = painting.images(standardisation, self._earlier_strokes)
        if not has_all_classes(images, self.target.class_count):
            raise InputError(
                f"{painting.pairs[0].truth_name} has a class whose strokes are lost at the reduced size at which the "
                "model works; paint more of each class, or give --reduction 1"
            )
        rng = np.random.default_rng([self._options.seed, len(self._losses), 0])
        return choose_patches(
            images, standardisation, round(share * _PAINTED_PATCHES), round(share * _TYPICAL_PATCHES), rng
        )

    def _abandon_run(self) -> None:
        self._run = None

    def _take_step(self) -> None:
        version = self._current or self._catch_up()
        student = version.student
        done = len(self._losses) - self._began
        needs_lesson = self._run is None or done % _STEPS_A_LESSON == 0
        if self._run is None:
            rng = np.random.default_rng([self._options.seed, len(self._losses), 1])
            self._problem = LessonProblem(student.network, version.symmetries, version.standardisation.rule, rng)
            self._run = Run(self._problem, _TRAINER, student.weights, steps=self.status.planned - len(self._losses))
        if needs_lesson:
            with one_blas_thread():
                patches = self._patches(
                    replace(self._painting, magnification=version.magnification), version.standardisation
                )
                self._problem.set_lesson(prepare_lesson(self._teacher, patches))

        if not self._run.step():
            self._has_diverged = True
            return
        average = student.weights + (self._run.weights - student.weights) / (1 + _AVERAGING * done)
        version.student = replace(student, weights=average)
        self._losses.append(self._run.losses[-1])
